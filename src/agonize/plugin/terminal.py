"""What pytest's terminal says of failures: a few lines on each as it happens, and no tracebacks unless asked for."""

from collections.abc import Generator

import pytest

from agonize.plugin.reports import attached, attached_result, result_of
from agonize.report.grouping import violation_behind
from agonize.report.summary import Result
from agonize.report.terminal import printable
from agonize.report.words import one_line
from agonize.run.conclusion import OBJECTS_KEPT

_MOST_SAID = 3
_WIDTH = 400
_ASK_FOR_TRACEBACKS = ("--tb", "--full-trace", "--show-capture", "--xfail-tb")


class FailureNews:
    NAME = "agonize-failure-news"

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._told: set[tuple[str, str]] = set()

    @pytest.hookimpl(trylast=True)  # after pytest has written the test's letter
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        failure = _failure_in(report)
        if not (terminal and failure):
            return
        # Under --repeat, a test may fail in the same way a thousand times.
        if (news := (failure.id, failure.as_attempt().cause_path)) in self._told:
            return
        self._told.add(news)
        terminal.ensure_newline()
        writer, (title, *lines) = self._config.get_terminal_writer(), _news_of(failure)
        if writer.width_of_current_line:
            writer.line()
        writer.line(printable(title), red=True)
        for line in lines:
            writer.line(f"  {one_line(printable(line), _WIDTH)}")
        writer.flush()


def _failure_in(report: pytest.TestReport) -> Result | None:
    """The attempt that this report ends, if it went wrong."""
    if report.when not in ("setup", "call", "teardown"):  # its worker crashed
        return result_of([report])
    result = attached_result(report, "result") if attached(report, "status") != "judged" else None
    return result.as_of(result.attempts[-1]) if result and result.attempts[-1].went_wrong else None


def _news_of(failure: Result) -> list[str]:
    origin, cause = failure.origin, failure.cause
    title = f"{failure.outcome.upper()} {failure.id}{' (quarantined)' * failure.excused}"
    lines = [title + (f" at {origin.file}:{origin.line}" if origin else "")]
    if origin and origin.code:
        lines.append(f"> {origin.code}")
    if violation := violation_behind(failure):
        lines.append(f"{violation.check}: {violation.message}")
    else:
        lines += origin.said[:_MOST_SAID] if origin and origin.said else [cause.evidence if cause else failure.reason]
    return lines + [line for line in failure.detail.splitlines() if line.startswith(OBJECTS_KEPT)]


class NoTracebacks:
    """For `agonize run`. Reports are made as ever, so the run's files have every traceback."""

    def __init__(self) -> None:
        self._arguments: list[str] = []

    def pytest_load_initial_conftests(self, args: list[str]) -> None:
        self._arguments = list(args)  # with those of `addopts` and PYTEST_ADDOPTS

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # around pytest's own
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        option = terminalreporter.config.option
        style, asked = option.tbstyle, any(word.startswith(_ASK_FOR_TRACEBACKS) for word in self._arguments)
        if not (asked or option.showlocals or terminalreporter.hasopt("P")):
            option.tbstyle = "no"
            if not any(word.startswith(("-r", "--report-chars")) for word in self._arguments):
                terminalreporter.reportchars = terminalreporter.reportchars.replace("f", "").replace("E", "")
        try:
            yield
        finally:
            option.tbstyle = style
