"""The part of the plugin in the process that owns the cluster. It gathers results and gives the verdict."""

import os
import shutil
import signal
import sys
from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import msgspec
import pytest

from agonize.cluster import registry
from agonize.cluster.errors import SetupError
from agonize.cluster.paths import replace_file
from agonize.cluster.signals import Terminated
from agonize.history.standin import title_of
from agonize.plugin.run import Run, checks_of, settings_of, start_run
from agonize.plugin.tally import Tally
from agonize.plugin.timing import timing_remarks
from agonize.report.flakes import flake_lines
from agonize.report.tables import measurement_tables
from agonize.report.text import explain_violations, shown_path

COULD_NOT_TELL = 3
BRIEFING_FILE = "briefing.json"


class Controller:
    NAME = "agonize-controller"

    def __init__(self, run: Run) -> None:
        self.run = run
        self.meeting_place: Path | None = None
        self._tally = Tally()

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
                controller = cls(resources.enter_context(start_run(settings_of(config), simulates)))
            except SetupError as error:
                print(f"\nagonize: {error}", file=sys.stderr)
                pytest.exit("agonize could not start", returncode=error.exit_status)
            config.pluginmanager.register(controller, cls.NAME)
        controller.meeting_place = meeting_place
        return controller

    def pytest_configure(self, config: pytest.Config) -> None:
        config.pluginmanager.register(self._tally, Tally.NAME)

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
        self.run.conclude(checks_of(session.config))
        if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            if summary.failed:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            elif summary.inconclusive:
                session.exitstatus = COULD_NOT_TELL

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # below pytest's list of failures
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield
        terminalreporter.section("agonize")
        for line in self._closing_lines():
            terminalreporter.line(line)

    def pytest_unconfigure(self) -> None:  # the only hook that comes after pytest's own last line
        if caveat := self.run.summary.caveat:
            print(caveat, flush=True)

    def _closing_lines(self) -> list[str]:
        summary, briefing = self.run.summary, self.run.briefing
        lines = measurement_tables(summary.tests) + timing_remarks(summary, briefing.budgets, briefing.baseline)
        lines += [f"Inconclusive: {test.id}\n{test.detail}" for test in summary.tests if test.outcome == "inconclusive"]
        lines += [f"Notice: {test.id}: {notice}" for test in summary.tests for notice in test.notices]
        lines += flake_lines(summary.tests)
        if known := sorted({test.known_fault or "" for test in summary.tests if test.outcome == "known-fault"}):
            lines.append(f"Known faults of Agones, reproduced: {', '.join(known)}")
        if summary.violations:
            lines += ["Violations across tests:", explain_violations(summary.violations)]
        lines += [f"Could not tell, across tests: {doubt}" for doubt in summary.doubts]
        verdicts = Counter(test.verdict for test in summary.tests if test.history)
        tally = ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items())) or "none"
        simulated = sum(test.nodes == "simulated" for test in summary.tests)
        nodes = f", {simulated} of the tests on simulated nodes" * bool(simulated)
        lines += [
            f"Tested {title_of(summary.system)} on the {summary.cluster} cluster{nodes}, with seed {summary.seed}.",
            f"Histories of tests: {tally}. Of the whole run: {summary.verdict}.",
        ]
        cluster = briefing.stage.cluster
        if briefing.keep_on_failure and summary.has_evidence:
            name = "" if cluster.folder.name == registry.DEFAULT_NAME else f" --name {cluster.folder.name}"
            lines += [
                f"The cluster is kept. Look: {briefing.program} exec{name} -- kubectl get gameservers,pods -A",
                f"Remove it: {briefing.program} down{name}",
            ]
        return [*lines, f"Results: {shown_path(self.run.out)}"]


def is_signal(interruption: BaseException) -> bool:
    """pytest and xdist also stop a run, after `-x` for one, with subclasses of KeyboardInterrupt."""
    return type(interruption) in (KeyboardInterrupt, Terminated)
