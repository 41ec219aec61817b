"""Adds to the results of allure-pytest, in a run that has `--alluredir`."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import allure
import pytest
from allure_commons import model2

from agonize.history.file import HistoryError, read_history
from agonize.history.storage import COMPACT_SUFFIX
from agonize.plugin.reports import attached, attached_result
from agonize.report.allure import AllureStep, message_of, result_of_the_run, status_of, steps_of, write_run_facts
from agonize.report.summary import AttemptResult, Result, Summary
from agonize.report.text import explain_violations

_LISTENER = "allure_listener"
_CRASHED = re.compile(r"worker \S+ crashed while running")  # as xdist says it
_MOST_LOGS = 40
_LARGEST_FILE = 20 * 2**20


class AllureAdditions:
    """allure-pytest keeps a result for each attempt, and holds it open until that has been reported."""

    NAME = "agonize-allure"

    def __init__(self, config: pytest.Config, out: Callable[[], Path]) -> None:
        self._listener: Any = config.pluginmanager.get_plugin(_LISTENER)
        self._out = out

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        result, status = attached_result(report, "result"), attached(report, "status")
        record = self._listener and self._listener.allure_logger.get_test(None)
        if not (record and result) or status == "judged":
            return
        attempt = result.attempts[-1]
        # Allure shows a test as its last attempt, which must therefore tell what became of them all.
        if status in ("retried", "repeated"):
            result = result.as_of(attempt)
        _mark(record, result)
        if not attempt.history:
            return
        history = self._out() / attempt.history
        try:
            with suppress(HistoryError, OSError):
                record.steps += map(_as_step, steps_of(read_history(history)))
            _attach_files(history, f"{attempt.detail} {explain_violations(attempt.violations)}")
            if attempt.went_wrong or attempt.violations or result.measurements:
                _attach_plots(history, result, attempt)
        except Exception as error:  # it would end pytest, and no picture is worth the other tests
            allure.attach(repr(error), "Why attachments are missing", allure.attachment_type.TEXT)


def tell_of_the_run(config: pytest.Config, summary: Summary) -> None:
    """What crosses tests has no result of its own, nor has a test whose worker died. Both would go unseen."""
    if not (listener := config.pluginmanager.get_plugin(_LISTENER)):
        return
    write_run_facts(summary, config.invocation_params.dir / config.option.allure_report_dir)
    crashed = [test for test in summary.tests if test.attempts and _CRASHED.match(test.attempts[-1].reason)]
    for result in (*crashed, *result_of_the_run(summary)):
        now, same_test = round(time.time() * 1000), f"{result.id} of {' '.join(config.args)}"
        record = model2.TestResult(result.id, uuid=str(uuid4()), historyId=same_test, start=now, stop=now)
        _mark(record, result)
        listener.allure_logger.schedule_test(record.uuid, record)
        listener.allure_logger.close_test(record.uuid)


def _mark(record: Any, result: Result) -> None:
    if result.outcome in ("passed", "skipped"):  # allure-pytest has said all
        return
    record.status = status_of(result)
    record.statusDetails = model2.StatusDetails(
        known=result.outcome == "known-fault" or result.excused,
        flaky=result.outcome == "flaky",
        message=message_of(result),
        trace=result.detail or explain_violations(result.violations),
    )
    if result.outcome in ("flaky", "known-fault", "inconclusive"):
        record.labels += [model2.Label("tag", tag) for tag in (result.outcome, result.known_fault) if tag]


def _as_step(step: AllureStep) -> Any:
    start, stop = round(step.start * 1000), round(step.stop * 1000)
    return model2.TestStepResult(step.name, step.status, steps=[*map(_as_step, step.parts)], start=start, stop=stop)


def _attach_files(history: Path, account: str) -> None:
    """The logs of the Pods that the account of its failure names come first."""
    folder, named = history.parent, set(re.findall(r"[\w-]+", account))
    logs = sorted(folder.glob("logs/*.log"), key=lambda log: (log.name.partition(".")[0] not in named, log))
    others = (folder / name for name in ("timeline.txt", "events.txt", "plan.json"))
    for file in (history, *others, *logs[:_MOST_LOGS]):
        size = file.stat().st_size if file.is_file() else 0
        if size > _LARGEST_FILE or (size and file.suffix == COMPACT_SUFFIX):
            allure.attach(f"Too large to attach. It is {file}", file.name, allure.attachment_type.TEXT)
        elif size:
            allure.attach.file(file, file.name, allure.attachment_type.TEXT)


def _attach_plots(history: Path, result: Result, attempt: AttemptResult) -> None:
    from agonize.report.page.drawings import draw

    drawings = draw(history, result, attempt.violations, attempt.detail if attempt.went_wrong else "")
    for plot in (*filter(None, (scene.wide for scene in drawings.scenes)), *drawings.plots):
        allure.attach(plot.alone(), plot.title, allure.attachment_type.SVG)
