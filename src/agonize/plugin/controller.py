"""The part of the plugin in the process that owns the cluster. It ends the run, and gives pytest its verdict."""

import os
import shutil
import signal
from collections.abc import Generator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import pytest

from agonize.cluster.signals import Terminated
from agonize.errors import SetupError, Unavailable
from agonize.files import save_json
from agonize.plugin.allure import tell_of_the_run
from agonize.plugin.pulse import Pulse
from agonize.plugin.redaction import Redaction
from agonize.plugin.session import CONTEXT_FILE, address_of, own_checks_of, settings_of
from agonize.plugin.tally import Tally
from agonize.plugin.terminal import FailureNews
from agonize.report.closing import closing_lines, flake_lines, measurement_tables
from agonize.report.terminal import printable, say, say_aside, warn
from agonize.run.run import Run
from agonize.run.start import start_run
from agonize.run.timing import timing_remarks

ORDERLY_ENDS = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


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
        config.pluginmanager.register(FailureNews(config), FailureNews.NAME)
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
        lines += [f"{test.id}: {' '.join(test.answers)}" for test in summary.tests if test.answers]
        lines += [f"Notice: {test.id}: {notice}" for test in summary.tests for notice in test.notices]
        return [*lines, *flake_lines(summary.tests)]


def is_signal(interruption: BaseException) -> bool:
    """pytest and xdist also stop a run, after `-x` for one, with subclasses of KeyboardInterrupt."""
    return type(interruption) in (KeyboardInterrupt, Terminated)


def _selection_of(config: pytest.Config) -> list[str]:
    targets = (each.partition("::") for each in config.args)
    places = [address_of(config.invocation_params.dir / path) + colons + test for path, colons, test in targets]
    filters = {"-k": config.option.keyword, "-m": config.option.markexpr}
    return [*places, *(word for option, value in filters.items() if value for word in (option, value))]
