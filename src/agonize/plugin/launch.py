"""`agonize run`: choose the tests, start what they need, and hand over to pytest."""

import io
from collections import Counter
from collections.abc import Generator
from contextlib import redirect_stderr, redirect_stdout, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest

from agonize.cluster.machine import MOST_WORKERS, workers_for
from agonize.cluster.processors import usable_cores
from agonize.errors import BadInput, Unavailable
from agonize.plugin.controller import ORDERLY_ENDS, Controller, is_signal
from agonize.plugin.entry import needs_cluster
from agonize.plugin.markers import tolerant_requirements_of
from agonize.plugin.reports import reason_of
from agonize.plugin.session import own_checks_of, settings_of
from agonize.plugin.terminal import NoTracebacks
from agonize.report.terminal import say, say_aside
from agonize.run.configuration import load_settings
from agonize.run.start import start_run
from agonize.shipped import ROOT, SUITES

_LISTING_OPTIONS = ("collectonly", "showfixtures", "show_fixtures_per_test", "setupplan", "help", "markers")


class _EarlyEnd:
    """pytest turns a signal, and a mistake in its arguments, into exit statuses that say too little."""

    cause: BaseException | None = None

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if is_signal(excinfo.value):
            self.cause = excinfo.value

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, Any, Any]:
        try:
            return (yield)
        except pytest.UsageError as error:
            raise BadInput("\n".join(map(str, error.args)).rpartition("error: ")[2].strip()) from None

    pytest_cmdline_main = pytest_cmdline_parse


class _Targets:
    """Has pytest parse arguments, and stops it there."""

    def __init__(self, arguments: list[str]) -> None:
        self.found = list(arguments)  # if it cannot, the next pass says why
        with suppress(BadInput), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            run_pytest(arguments, self)

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> int:
        self.found = config.option.file_or_dir
        return 0


class _Skips:
    """Where no controller sums up the run, since it has no cluster."""

    def __init__(self) -> None:
        self.reasons: Counter[str] = Counter()
        self.any_ran = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.any_ran |= report.when == "call" and (not report.skipped or hasattr(report, "wasxfail"))
        self.pytest_collectreport(report)

    def pytest_collectreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if report.skipped:
            self.reasons[reason_of(report)] += 1

    def nothing_judged(self) -> int:
        say("Could not tell: every test was skipped, so nothing was judged.")
        say(*(f"Skipped {count}: {reason}" for reason, count in self.reasons.most_common()))
        return Unavailable.exit_status


class _Selection:
    """Learns from a first, silent pass what the arguments select."""

    config: pytest.Config | None = None
    tests = 0
    lists_only = needs_cluster = may_add_workers = simulates = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        option = config.option
        self.config = config
        self.lists_only = any(getattr(option, name) for name in _LISTING_OPTIONS)
        interactive = option.usepdb or option.trace or option.capture == "no"
        self.may_add_workers = getattr(option, "numprocesses", 0) is None and not interactive
        option.collectonly = not option.setupplan

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.tests = len(session.items)
        self.needs_cluster = needs_cluster(session)
        self.simulates = any(item.get_closest_marker("simulated") for item in session.items)
        self.may_add_workers &= not all(tolerant_requirements_of(item).runs_alone for item in session.items)


def run_tests(words: list[str], options: dict[str, Any], default_suite: str = "e2e") -> int:
    arguments = [*load_settings(**options).as_arguments("--agonize-"), *_with_suites(words, default_suite)]
    selection, uncollected = _Selection(), _Skips()
    try:
        with redirect_stdout(io.StringIO()) as output:
            status = run_pytest(arguments, selection, uncollected)
    except BadInput:
        say(output.getvalue())  # such as why the file of the test that was named cannot be imported
        raise
    if status == pytest.ExitCode.NO_TESTS_COLLECTED and uncollected.reasons:
        return uncollected.nothing_judged()
    if status == pytest.ExitCode.NO_TESTS_COLLECTED:
        asked = [*words, *load_settings(**options).only("component").as_arguments()]
        raise BadInput(f"No test matches {' '.join(asked)!r}. List them with `agonize run -- --collect-only -q`.")
    if status != pytest.ExitCode.OK or selection.lists_only:
        say(output.getvalue().rstrip("\n"))
        return 0 if status == pytest.ExitCode.OK else BadInput.exit_status

    assert selection.config
    settings = settings_of(selection.config)
    if not selection.needs_cluster:
        if settings.expect_fixed:
            raise BadInput("--expect-fixed would prove nothing: no selected test asks for `agones`.")
        if options["retries"] or options["repeat"]:
            say_aside("agonize: no selected test asks for `agones`, so pytest runs each just once.")
        skips = _Skips()
        status = exit_status(run_pytest([*_worker_options(selection), *arguments], skips))
        return status if status or skips.any_ran else skips.nothing_judged()
    with start_run(settings, simulates=selection.simulates, checks=own_checks_of(selection.config)) as run:
        busy = _busy_workers(settings.pod_budget, run.context.pod_budget)
        status = run_pytest([*_worker_options(selection, busy), *arguments], Controller(run), NoTracebacks())
    return 1 if run.summary.failed else exit_status(status)


def _busy_workers(asked: int | None, pod_budget: int) -> int:
    """The default budget is what the nodes' machine can bear."""
    return asked or workers_for(pod_budget)


def _worker_options(selection: _Selection, most: int = MOST_WORKERS) -> list[str]:
    # Tests spend most of their time waiting, so a core serves several.
    workers = min(selection.tests, 4 * usable_cores(), most, MOST_WORKERS)
    return [f"--numprocesses={workers}", "--maxschedchunk=1"] if selection.may_add_workers and workers > 1 else []


def _with_suites(words: list[str], default: str) -> list[str]:
    """Point at the shipped files wherever a target names a suite or a part of one. With none, at `default`."""
    marked = {
        f"{word}::{place}": place
        for place, word in enumerate(words)
        if (path := word.partition("::")[0]).split("/")[0] in SUITES and (ROOT / path).exists()
    }
    if any(before.startswith("-") and "=" not in before and word[:1] != "-" for before, word in pairwise(words)):
        # Only pytest can tell a target from the value of one of its options.
        marks = {place: mark for mark, place in marked.items()}
        targets = _Targets([marks.get(place, word) for place, word in enumerate(words)]).found
    else:
        targets = [*(word for word in words if not word.startswith("-")), *marked]
    places = [marked[target] for target in targets if target in marked]
    if targets and not places:
        return words
    resolved = [str(ROOT / word) if place in places else word for place, word in enumerate(words)]
    # The root fixes test ids, so they are the same wherever agonize is installed.
    options = [f"--rootdir={ROOT}", f"--override-ini=cache_dir={Path.cwd() / '.pytest_cache'}"]
    return [*options, "-pagonize.plugin.namesakes", *([] if targets else [str(ROOT / default)]), *resolved]


def run_pytest(arguments: list[str], *plugins: object) -> int:
    early_end = _EarlyEnd()
    status = pytest.main(list(arguments), [early_end, *plugins])
    if early_end.cause:
        raise early_end.cause
    return status


def exit_status(pytest_status: int) -> int:
    return int(pytest_status) if pytest_status in ORDERLY_ENDS else Unavailable.exit_status
