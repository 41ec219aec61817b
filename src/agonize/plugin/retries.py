"""Runs each test as often as the run asks, and hides no attempt. It takes the place of pytest's own protocol."""

import copy
import hashlib
from collections.abc import Callable, Generator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest
from _pytest.runner import runtestprotocol
from msgspec import Struct
from msgspec.structs import replace

from agonize.plugin.causes import cause_of
from agonize.plugin.quarantine import Quarantine
from agonize.plugin.reports import attach, result_of, telling_report
from agonize.report.attempts import blames_agones, combined, failure_rate, telling_attempt
from agonize.report.summary import Result

# With this many tests failing, something is broken, and retries would only cost time.
MANY_FAILING = 10
ATTEMPT = pytest.StashKey[int]()  # from 1

Reports = list[pytest.TestReport]


class RetryRules(Struct, frozen=True):
    retries: int = 0
    repeat: int | None = None
    fail_on_flaky: bool = False
    quarantine: Quarantine = Quarantine()


class Retries:
    NAME = "agonize-retries"

    def __init__(self, rules: Callable[[], RetryRules], shared: Path) -> None:
        """All processes that run tests have the same folder, `shared`."""
        self._get_rules = rules
        self._shared = shared
        # Of the test that is running: its earlier attempts, and what this one has reported.
        self._tried: list[Result] = []
        self._phases: Reports = []
        self._subtests: Reports = []

    @cached_property
    def _rules(self) -> RetryRules:
        return self._get_rules()

    @pytest.hookimpl(tryfirst=True)  # before any other plugin that would run a test again
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        tried = self._tried = []
        telling: Reports = []
        again = True
        while again:
            item.stash[ATTEMPT], self._phases, self._subtests = len(tried) + 1, [], []
            item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
            reports = runtestprotocol(item, log=False, nextitem=nextitem)
            tried.append(result_of([*self._subtests, *reports]))
            telling.append(telling_report(reports))
            result = self._result(item, tried)
            if again := self._goes_on(item, result):
                reports = [_neither_pass_nor_failure(telling[-1], "retried" if tried[-1].went_wrong else "repeated")]
                _forget_the_attempt(item)
            else:
                self._settle(reports, telling[telling_attempt(tried)], result)
            _attach_latest(reports[-1], result)
            for report in reports:
                item.ihook.pytest_runtest_logreport(report=report)
            item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        if call.excinfo:
            attach(report, "cause", cause_of(call.excinfo.value))
        self._phases.append(report)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        so_far, told = result_of(self._phases), telling_report(self._phases)
        if blames_agones(so_far):  # told at once, in case the process does not live through the teardown
            word = _neither_pass_nor_failure(copy.copy(told), "judged")
            _attach_latest(word, self._result(item, [*self._tried, so_far]))
            item.ihook.pytest_runtest_logreport(report=word)
        # pytest would replay a wider fixture's failure from its cache. Nor has it yet heard that it may have to stop.
        again = told.when == "setup" and (self._rules.retries or self._rules.repeat)
        if told.failed and (again or item.session.testsfailed + 1 == item.config.option.maxfail):
            item.session._setupstate.teardown_exact(None)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if isinstance(report, pytest.SubtestReport) and report.failed:
            self._subtests.append(report)

    def _result(self, item: pytest.Item, tried: list[Result]) -> Result:
        result = combined(tried)
        result.outcome = "failed" if self._subtests else result.outcome
        result.failure_rate = failure_rate(result.attempts) if self._rules.repeat else None
        if entry := self._rules.quarantine.entry_for(item.nodeid):
            if entry.expired:
                result.notices = [*result.notices, f"its quarantine ended on {entry.until}"]
            elif not self._subtests:
                result.quarantine = f"{entry.reason} (until {entry.until})"
        return result

    def _goes_on(self, item: pytest.Item, result: Result) -> bool:
        made, failing = len(result.attempts), self._count_failing(result)
        # pytest has already counted a failed subtest, and nothing can take that back.
        if self._subtests or item.session.shouldstop or item.session.shouldfail:
            return False
        if self._rules.repeat:
            return made < self._rules.repeat and result.outcome != "skipped"
        if made > self._rules.retries or not result.attempts[-1].went_wrong or blames_agones(result):
            return False
        if failing >= MANY_FAILING:
            result.notices = [*result.notices, f"not tried again, because {failing} tests are failing"]
        return failing < MANY_FAILING

    def _count_failing(self, result: Result) -> int:
        mark = self._shared / f"{hashlib.sha256(ascii(result.id).encode()).hexdigest()}.failing"
        if result.went_wrong and not result.excused:
            mark.touch()
        else:
            mark.unlink(missing_ok=True)
        return len(list(self._shared.glob("*.failing")))

    def _settle(self, reports: Reports, telling: pytest.TestReport, result: Result) -> None:
        """Have the last attempt's reports say what became of the test, since pytest goes by those alone."""
        last, flaky = telling_report(reports), result.outcome == "flaky"
        if result.outcome in ("flaky", "inconclusive", "known-fault"):
            attach(last, "status", result.outcome)
            reports[-1].user_properties = [*last.user_properties, ("outcome", result.outcome)]
        if self._subtests or not (result.went_wrong or flaky):
            return
        vars(last).pop("wasxfail", None)
        if not result.excused and (result.went_wrong or self._rules.fail_on_flaky):
            last.outcome, last.longrepr, last.sections = "failed", telling.longrepr, telling.sections
            return
        for report in reports:
            if report is last and not flaky:
                attach(last, "status", "quarantined")
                last.outcome, last.wasxfail = "skipped", f"quarantined: {result.quarantine}"
            else:
                report.outcome, report.longrepr = "passed", None


def _attach_latest(report: pytest.TestReport, result: Result) -> None:
    """Without the earlier attempts, which have been sent: pytest keeps every report."""
    attach(report, "earlier_attempts", len(result.attempts) - 1)
    attach(report, "result", replace(result, attempts=result.attempts[-1:]))


def _neither_pass_nor_failure(report: pytest.TestReport, status: str) -> pytest.TestReport:
    """So that pytest counts each test once, and `-x` lets the next attempt run."""
    attach(report, "status", status)
    report.outcome = "rerun"  # type: ignore[assignment]
    return report


def _forget_the_attempt(item: pytest.Item) -> None:
    """pytest keeps an item's output, and the instance of its class, from one run of it to the next."""
    item._report_sections.clear()
    if getattr(item, "instance", None) is not None:
        vars(item).pop("_instance", None)
        vars(item)["_obj"] = None
