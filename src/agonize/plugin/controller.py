"""The part of the plugin in the process that owns the cluster. It ends the run, and gives pytest its verdict."""

import os
import shutil
import signal
import time
from collections.abc import Generator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, cast

import pytest
from msgspec.structs import replace

from agonize.cluster.signals import Terminated
from agonize.errors import SetupError, Unavailable
from agonize.files import save_json
from agonize.plugin.allure import tell_of_the_run
from agonize.plugin.redaction import Redaction
from agonize.plugin.reports import attached, attached_result, reason_of, result_of
from agonize.plugin.session import CONTEXT_FILE, address_of, own_checks_of, settings_of
from agonize.report.closing import closing_lines, flake_lines, measurement_tables
from agonize.report.summary import Result, blames_agones, combined, failure_rate
from agonize.report.terminal import every, printable, progress_past_capture, say, say_aside, warn
from agonize.report.text import explain_violations
from agonize.report.words import one_line
from agonize.run.conclusion import timing_remarks
from agonize.run.run import Run
from agonize.run.start import start_run

_EVERY = 30.0
_NAMED = 3
_LETTERS = {
    "inconclusive": "?",
    "known-fault": "k",
    "flaky": "f",
    "retried": "R",
    "repeated": ".",
    "quarantined": "q",
}
ORDERLY_ENDS = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


class Pulse:
    """A line now and then on which tests are running, since pytest says nothing until one ends."""

    NAME = "agonize-pulse"

    def __init__(self) -> None:
        self._running: dict[str, float] = {}
        self._done: set[str] = set()
        self._held = ExitStack()

    def pytest_configure(self, config: pytest.Config) -> None:
        config.add_cleanup(self._held.close)
        if not (config.option.usepdb or config.option.trace):
            progress = self._held.enter_context(progress_past_capture())

            def beat() -> None:
                if line := self._line(getattr(config.pluginmanager.get_plugin("session"), "testscollected", 0)):
                    progress.note(line)

            self._held.enter_context(every(_EVERY, beat))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._running[nodeid] = time.monotonic()
        self._done.discard(nodeid)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._running.pop(nodeid, None)
        self._done.add(nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._held.close()

    def _line(self, tests: int) -> str:
        running, now = list(self._running.items()), time.monotonic()
        named = [f"{one_line(test.rpartition('::')[2], 60)} ({now - since:.0f} s)" for test, since in running[:_NAMED]]
        more = f" and {len(running) - _NAMED} more" * (len(running) > _NAMED)
        return f"\n  {len(self._done)} of {tests} tests done. Under way: {', '.join(named)}{more}" if running else ""


class Tally:
    """Gathers the results of tests from whichever processes run them, and names their outcomes in the terminal."""

    NAME = "agonize-tally"

    def __init__(self, run: Run) -> None:
        self._run, self._results = run, run.results
        self._in_teardown: set[str] = set()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._results[report.nodeid] = Result(
                id=report.nodeid,
                outcome="failed",
                collected=False,
                reason="cannot be collected",
                detail=report.longreprtext,
            )
        elif report.skipped:
            self._results[report.nodeid] = Result(id=report.nodeid, outcome="skipped", reason=reason_of(report))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if fault := attached(report, "fault_tried"):
            self._run.faults_tried.add(str(fault))
        if result := attached_result(report, "result"):
            if earlier := self._results.get(report.nodeid):
                result.attempts[:0] = earlier.attempts[: cast(int, attached(report, "earlier_attempts"))]
            self._results[report.nodeid] = result
            mark = self._in_teardown.add if attached(report, "status") == "judged" else self._in_teardown.discard
            mark(report.nodeid)
            if attached(report, "status") != "repeated":
                self._run.save_so_far()
        elif report.when not in ("setup", "call", "teardown"):  # its worker crashed
            self._results[report.nodeid] = self._after_crash(combined([result_of([report])]))

    def _after_crash(self, crash: Result) -> Result:
        earlier = self._results.get(crash.id)
        if earlier is None:
            return crash
        if crash.id in self._in_teardown:
            return earlier
        attempts = [*earlier.attempts, *crash.attempts]
        rate = earlier.failure_rate and failure_rate(attempts)
        return replace(earlier if blames_agones(earlier) else crash, attempts=attempts, failure_rate=rate)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        status = str(attached(report, "status"))
        if status == "judged":
            return "", "", ""
        if status not in _LETTERS:
            return None
        # One that fails the run belongs in pytest's list of failures, whose details only this category gets.
        category = "failed" if status == "flaky" and report.failed else status
        return category, _LETTERS[status], (status.upper().replace("-", " "), {"yellow": status != "repeated"})


class Controller:
    NAME = "agonize-controller"

    def __init__(self, run: Run) -> None:
        self.run = run
        self.meeting_place: Path | None = None

    @classmethod
    def of(cls, config: pytest.Config, meeting_place: Path | None = None, simulates: bool = False) -> "Controller":
        """The one that `agonize run` brought, or else a new one with a cluster that lasts as long as pytest."""
        if meeting_place:
            config.add_cleanup(lambda: shutil.rmtree(meeting_place, ignore_errors=True))
        controller = next((each for each in config.pluginmanager.get_plugins() if isinstance(each, cls)), None)
        if controller is None:
            resources = ExitStack()
            config.add_cleanup(resources.close)
            try:
                starting = start_run(settings_of(config), simulates=simulates, checks=own_checks_of(config))
                controller = cls(resources.enter_context(starting))
            except SetupError as error:
                say_aside(f"\nagonize: {error}")
                pytest.exit("agonize could not start", returncode=error.exit_status)
            config.pluginmanager.register(controller, cls.NAME)
        controller.meeting_place = meeting_place
        if meeting_place:
            save_json(meeting_place / CONTEXT_FILE, controller.run.context)
        return controller

    @pytest.hookimpl(trylast=True)  # after pytest has made its terminal, and Allure its logger
    def pytest_configure(self, config: pytest.Config) -> None:
        Redaction.register(config)
        config.pluginmanager.register(Tally(self.run), Tally.NAME)
        config.pluginmanager.register(Pulse(), Pulse.NAME)
        self.run.summary.repeat = self.run.context.repeating(_selection_of(config))
        self.run.save_so_far()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if self.meeting_place:  # its process id may soon be somebody else's
            (self.meeting_place / f"{node.gateway.id}.pid").unlink(missing_ok=True)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if is_signal(excinfo.value):
            self.run.summary.interrupted = True
            # SIGTERM reaches only this process, and xdist would wait for the workers' tests to end.
            for worker in self.meeting_place.glob("*.pid") if self.meeting_place else ():
                with suppress(ProcessLookupError):
                    os.kill(int(worker.read_text()), signal.SIGINT)

    @pytest.hookimpl(trylast=True)  # after the fixtures and the workers have ended
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        run, summary = self.run, self.run.summary
        summary.tests, run.own_checks = list(run.results.values()), own_checks_of(session.config)
        if session.exitstatus not in ORDERLY_ENDS and not (summary.failed or summary.interrupted):
            summary.doubts.append(f"pytest stopped before its end, with status {int(session.exitstatus)}")
        say_aside()  # pytest has not ended its line of dots
        run.conclude()
        try:
            tell_of_the_run(session.config, summary)
        except Exception as error:  # no picture is worth the verdict
            warn(f"the results for Allure are not whole: {error!r}")
        if session.exitstatus in ORDERLY_ENDS:
            if summary.failed:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            elif summary.inconclusive:
                session.exitstatus = Unavailable.exit_status

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # below pytest's list of failures
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield
        if lines := self._details():
            terminalreporter.section("agonize")
        for line in lines:
            terminalreporter.line(printable(line))

    def pytest_unconfigure(self) -> None:  # the only hook that comes after pytest's own last line
        if self.run.last_words:
            width = shutil.get_terminal_size((160, 24)).columns
            say("", *closing_lines(self.run.summary, self.run.last_words, width))

    def _details(self) -> list[str]:
        summary = self.run.summary
        lines = measurement_tables(summary.tests) + timing_remarks(summary, self.run.context)
        lines += [f"Inconclusive: {test.id}\n{test.detail}" for test in summary.tests if test.outcome == "inconclusive"]
        lines += [f"{test.id}: {' '.join(test.answers)}" for test in summary.tests if test.answers]
        lines += [f"Notice: {test.id}: {notice}" for test in summary.tests for notice in test.notices]
        lines += flake_lines(summary.tests)
        if summary.violations:
            lines += ["Violations across tests:", explain_violations(summary.violations)]
        return lines + [f"Could not tell, across tests: {doubt}" for doubt in summary.doubts]


def is_signal(interruption: BaseException) -> bool:
    """pytest and xdist also stop a run, after `-x` for one, with subclasses of KeyboardInterrupt."""
    return type(interruption) in (KeyboardInterrupt, Terminated)


def _selection_of(config: pytest.Config) -> list[str]:
    targets = (each.partition("::") for each in config.args)
    places = [address_of(config.invocation_params.dir / path) + colons + test for path, colons, test in targets]
    filters = {"-k": config.option.keyword, "-m": config.option.markexpr}
    return [*places, *(word for option, value in filters.items() if value for word in (option, value))]
