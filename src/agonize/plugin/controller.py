"""The part of the plugin in the process that owns the cluster. It gathers results and gives the verdict."""

import os
import shutil
import signal
from collections.abc import Generator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import msgspec
import pytest

from agonize.cluster import registry
from agonize.cluster.errors import BadInput, CannotWrite, SetupError
from agonize.cluster.paths import replace_file
from agonize.cluster.signals import Terminated
from agonize.plugin.allure import tell_of_the_run
from agonize.plugin.pulse import Pulse
from agonize.plugin.redaction import Redaction
from agonize.plugin.reports import attached
from agonize.plugin.run import Run, address_of, checks_of, settings_of, start_run
from agonize.plugin.tally import Tally
from agonize.plugin.timing import timing_remarks
from agonize.report.closing import closing_lines
from agonize.report.files import PAGE_FILE
from agonize.report.flakes import flake_lines
from agonize.report.page import write_page
from agonize.report.progress import TerminalProgress
from agonize.report.summary import UNFINISHED_FILE
from agonize.report.tables import measurement_tables
from agonize.report.terminal import printable, say, say_aside
from agonize.report.text import explain_violations, shown_path

COULD_NOT_TELL = 3
BRIEFING_FILE = "briefing.json"

_ORDERLY_ENDS = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


class Controller:
    NAME = "agonize-controller"

    def __init__(self, run: Run) -> None:
        self.run = run
        self.meeting_place: Path | None = None
        self._tally = Tally()
        self._last_words: list[str] = []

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
                checks_of(config)
                controller = cls(resources.enter_context(start_run(settings_of(config), simulates)))
            except SetupError as error:
                say_aside(f"\nagonize: {error}")
                pytest.exit("agonize could not start", returncode=error.exit_status)
            config.pluginmanager.register(controller, cls.NAME)
        controller.meeting_place = meeting_place
        return controller

    @pytest.hookimpl(trylast=True)  # after pytest has made its terminal, and Allure its logger
    def pytest_configure(self, config: pytest.Config) -> None:
        Redaction.register(config)
        config.pluginmanager.register(self._tally, Tally.NAME)
        config.pluginmanager.register(Pulse(), Pulse.NAME)
        self.run.summary.repeat = self.run.briefing.repeating(_selection_of(config))
        self._note_so_far()

    @pytest.hookimpl(trylast=True)  # after the tally
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if attached(report, "result") and attached(report, "status") != "repeated":
            self._note_so_far()

    def _note_so_far(self) -> None:
        """For the report of a run that gets killed."""
        with suppress(OSError):  # the summary will say so
            msgspec.structs.replace(self.run.summary, tests=self._tally.results).write(self.run.out / UNFINISHED_FILE)

    def invite_workers(self) -> None:
        assert self.meeting_place
        replace_file(self.meeting_place / BRIEFING_FILE, msgspec.json.encode(self.run.briefing))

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
        summary = self.run.summary
        summary.tests = self._tally.results
        self.run.unproven_fixes -= self._tally.faults_tried
        if session.exitstatus not in _ORDERLY_ENDS and not (summary.failed or summary.interrupted):
            summary.doubts.append(f"pytest stopped before its end, with status {int(session.exitstatus)}")
        try:
            self.run.conclude(checks_of(session.config))
        except OSError as error:
            complaint = str(CannotWrite(self.run.out, error))
            summary.doubts.append(complaint)
            self._last_words = [f"{complaint} What was recorded is in {shown_path(self.run.out)}"]
        except BadInput as error:  # from a check in a conftest.py that was loaded late
            summary.doubts.append(str(error))
            self._last_words = [f"What was recorded is in {shown_path(self.run.out)}"]
        else:
            self._write_reports(session.config)
        if session.exitstatus in _ORDERLY_ENDS:
            if summary.failed:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            elif summary.inconclusive:
                session.exitstatus = COULD_NOT_TELL

    def _write_reports(self, config: pytest.Config) -> None:
        out = self.run.out
        (out / UNFINISHED_FILE).unlink(missing_ok=True)
        try:
            tell_of_the_run(config, self.run.summary)
            say_aside()  # pytest has not ended its line of dots
            with TerminalProgress().step("Drawing the report"):
                write_page(out)
            self._last_words = [f"Report: {shown_path(out / PAGE_FILE)}"]
        except Exception as error:  # no picture is worth the verdict
            self._last_words = [f"The report could not be written: {error!r}", f"Results: {shown_path(out)}"]

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # below pytest's list of failures
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield
        if lines := self._details():
            terminalreporter.section("agonize")
        for line in lines:
            terminalreporter.line(printable(line))

    def pytest_unconfigure(self) -> None:  # the only hook that comes after pytest's own last line
        if self._last_words:
            width = shutil.get_terminal_size((160, 24)).columns
            say("", *closing_lines(self.run.summary, self.last_words, width))

    @property
    def last_words(self) -> list[str]:
        """Where to look. There are none until the run has been concluded."""
        return [*self._about_the_cluster(), *self._last_words] if self._last_words else []

    def _details(self) -> list[str]:
        summary, briefing = self.run.summary, self.run.briefing
        lines = measurement_tables(summary.tests) + timing_remarks(summary, briefing.budgets, briefing.baseline)
        lines += [f"Inconclusive: {test.id}\n{test.detail}" for test in summary.tests if test.outcome == "inconclusive"]
        lines += [f"{test.id}: {' '.join(test.answers)}" for test in summary.tests if test.answers]
        lines += [f"Notice: {test.id}: {notice}" for test in summary.tests for notice in test.notices]
        lines += flake_lines(summary.tests)
        if summary.violations:
            lines += ["Violations across tests:", explain_violations(summary.violations)]
        return lines + [f"Could not tell, across tests: {doubt}" for doubt in summary.doubts]

    def _about_the_cluster(self) -> list[str]:
        briefing = self.run.briefing
        if not (briefing.keep_on_failure and self.run.summary.has_evidence):
            return []
        kept = briefing.stage.cluster.folder.name
        name = "" if kept == registry.DEFAULT_NAME else f" --name {kept}"
        return [
            f"The cluster is kept. Look: {briefing.program} exec{name} -- kubectl get gameservers,pods -A",
            f"Remove it: {briefing.program} down{name}",
        ]


def _selection_of(config: pytest.Config) -> list[str]:
    targets = (each.partition("::") for each in config.args)
    places = [address_of(config.invocation_params.dir / path) + colons + test for path, colons, test in targets]
    filters = {"-k": config.option.keyword, "-m": config.option.markexpr}
    return [*places, *(word for option, value in filters.items() if value for word in (option, value))]


def is_signal(interruption: BaseException) -> bool:
    """pytest and xdist also stop a run, after `-x` for one, with subclasses of KeyboardInterrupt."""
    return type(interruption) in (KeyboardInterrupt, Terminated)
