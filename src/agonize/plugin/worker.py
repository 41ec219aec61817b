"""The part of the plugin in each process that runs tests. It puts an attempt around each of them."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import pytest

from agonize.cluster.kube import Kube
from agonize.errors import BadInput, Unsupported
from agonize.files import load_json
from agonize.history.concealed import CONCEALED
from agonize.load.options import servers_of
from agonize.plugin.allure import AllureAdditions
from agonize.plugin.markers import marked_number, requirements_of, tolerant_requirements_of
from agonize.plugin.redaction import Redaction
from agonize.plugin.reports import attach, without_pytest
from agonize.plugin.retries import ATTEMPT, Retries
from agonize.plugin.session import CONTEXT_FILE, address_of, own_checks_of
from agonize.plugin.time_limit import TimeLimit
from agonize.report.summary import broke_a_promise
from agonize.report.terminal import printable, progress_past_capture
from agonize.run.attempt import Attempt
from agonize.run.conclusion import Conclusion, conclude
from agonize.run.context import RunContext
from agonize.run.retries import RetryPolicy
from agonize.run.runner import NotBegun, Runner
from agonize.run.sharing import GateTurns
from agonize.scenario.agones import Agones
from agonize.scenario.workspace import SECONDS_PER_SERVER

__tracebackhide__ = True


class Worker:
    NAME = "agonize-worker"

    def __init__(self, config: pytest.Config, context: Callable[[], RunContext], shared: Path, name: str) -> None:
        """Under xdist the `context` is there only once the first test arrives. All workers have the same `shared`."""
        self._config = config
        self._get_context = context
        self.turns = GateTurns(shared, name)
        held = ExitStack()
        config.add_cleanup(held.close)
        self._progress = held.enter_context(progress_past_capture())
        # Of the test that is running.
        self.attempt: Attempt | None = None
        self._limit = TimeLimit(0)
        self._conclusion: Conclusion | None = None
        self._subtest_failed = False
        Redaction.register(config)
        retries = Retries(
            lambda: RetryPolicy(self._context.settings, self._context.quarantine, shared, self._context.baseline)
        )
        config.pluginmanager.register(retries, Retries.NAME)
        config.pluginmanager.register(self, self.NAME)
        config.pluginmanager.register(AllureAdditions(config, lambda: self._context.out), AllureAdditions.NAME)

    @classmethod
    def join(cls, config: pytest.Config, meeting_place: Path, name: str, replaces_another: bool) -> None:
        worker = cls(config, lambda: load_json(meeting_place / CONTEXT_FILE, RunContext), meeting_place, name)
        if replaces_another:  # xdist may keep it idle until the others have finished
            worker.turns.stand_aside()

    @cached_property
    def _context(self) -> RunContext:
        return self._get_context()

    @cached_property
    def _runner(self) -> Runner:
        return Runner(self._context, Kube(self._context.installation.cluster.kubeconfig), self.turns, self._progress)

    def provide(self, item: pytest.Item) -> Iterator[Agones]:
        # A Secret outlives its test in this process, so the names of later tests count too.
        CONCEALED.declare_public(" ".join(each.nodeid for each in item.session.items))
        with ExitStack() as held:
            with self._as_outcomes(item):
                asked, checks = requirements_of(item), own_checks_of(self._config)
                begun = self._runner.attempt(item.nodeid, asked, item.stash[ATTEMPT], checks, self._limit.suspended)
                self.attempt, self._subtest_failed = held.enter_context(begun), False
            held.callback(setattr, self, "attempt", None)
            self._limit.waiting_for = self.attempt.workspace.waiting_for
            yield self.attempt.agones

    @contextmanager
    def _as_outcomes(self, item: pytest.Item) -> Iterator[None]:
        try:
            yield
        except NotBegun as failure:
            self._accept(item, failure.conclusion, None)
        except BadInput as mistake:
            raise pytest.fail.Exception(str(mistake), pytrace=False) from None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self.turns.leave()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        self._limit, settings = TimeLimit(0), self._context.settings
        if not self._config.option.usepdb:
            # Enough for a few waits that each take all their time.
            grows = item.get_closest_marker("simulated") and "time-limit" not in settings.given
            usual = settings.time_limit + (3 * SECONDS_PER_SERVER * servers_of(settings) if grows else 0)
            with self._as_outcomes(item):
                self._limit = TimeLimit(marked_number(item, "time_limit", usual))
        with self._judging(item, only_on_failure=True), self._limit.running():
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        with self._judging(item), self._limit.running():
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        with self._limit.running():
            yield

    def pytest_enter_pdb(self) -> None:
        self._limit.lift()

    @pytest.hookimpl(specname="pytest_runtest_makereport")  # after unittest has put its error into the call
    def pytest_skip_what_is_unsupported(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and isinstance(reason := call.excinfo.value, Unsupported):
            skip = pytest.skip.Exception(str(reason), _use_item_location=True)
            call.excinfo = pytest.ExceptionInfo.from_exception(skip.with_traceback(reason.__traceback__))

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # outermost, to have the last word after xfail
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        conclusion, self._conclusion = self._conclusion, None
        self._subtest_failed |= report.failed and self.attempt is not None
        if conclusion:
            result = conclusion.result
            if result.went_wrong and not report.failed:  # under xfail, or skipped by unittest
                report.outcome = "failed"
                if vars(report).pop("wasxfail", None) is None:
                    report.longrepr = printable(conclusion.complaint)
            attach(report, "judged", result)
            if report.passed or broke_a_promise(result):
                attach(report, "fault_tried", tolerant_requirements_of(item).known_fault)
            if report.failed:
                report.sections.append(("agonize", printable(result.detail)))
        return report

    @contextmanager
    def _judging(self, item: pytest.Item, only_on_failure: bool = False) -> Iterator[None]:
        """End the attempt inside the phase, so that what the checks find fails the test itself."""
        try:
            yield
        except (KeyboardInterrupt, pytest.exit.Exception):
            raise
        except BaseException as error:
            self._conclude(item, error)
            raise
        if not only_on_failure:
            self._conclude(item, None)

    def _conclude(self, item: pytest.Item, error: BaseException | None) -> None:
        attempt, self.attempt = self.attempt, None
        if attempt:
            address, debugged = f"{address_of(item.path)}::{item.nodeid.partition('::')[2]}", self._config.option.usepdb
            conclusion = conclude(attempt, without_pytest(error), [address], self._subtest_failed, debugged)
            self._accept(item, conclusion, error)

    def _accept(self, item: pytest.Item, conclusion: Conclusion, error: BaseException | None) -> None:
        self._conclusion = conclusion
        if conclusion.unwritable:  # no later test could be recorded either
            item.session.shouldfail, error = conclusion.complaint, None
        if conclusion.complaint:
            raise pytest.fail.Exception(conclusion.complaint, pytrace=False) from error
