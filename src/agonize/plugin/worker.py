"""The part of the plugin in each process that runs tests. It records and judges each of them."""

import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path

import msgspec
import pytest

from agonize.agones.attempt import Attempt
from agonize.agones.helm_settings import conceal_settings
from agonize.agones.install.gates import format_gates
from agonize.agones.scenario.agones import Agones
from agonize.agones.scenario.workspace import SECONDS_PER_SERVER
from agonize.agones.stage import Stage
from agonize.cluster.errors import BadInput, SetupError, as_unwritable
from agonize.cluster.kube import ApiError, Kube
from agonize.cluster.signals import uninterrupted
from agonize.cluster.simulated.capacity import require_memory
from agonize.cluster.simulated.program import find_kwok
from agonize.faults.chaos import Chaos
from agonize.faults.health import restore, undo_leftovers
from agonize.faults.site import Site
from agonize.history.concealed import CONCEALED
from agonize.load.stress import Stress
from agonize.plugin.allure import AllureAdditions
from agonize.plugin.budget import PodBudget
from agonize.plugin.conclusion import conclude
from agonize.plugin.controller import BRIEFING_FILE
from agonize.plugin.fault_feed import announce, announce_restored
from agonize.plugin.gate_turns import GateTurns
from agonize.plugin.needs import (
    gates_to_change,
    marked_fault,
    marked_number,
    may_disturb,
    require_capabilities,
    require_release,
    require_unspoiled,
    runs_alone,
)
from agonize.plugin.redaction import Redaction
from agonize.plugin.reports import attach
from agonize.plugin.retries import ATTEMPT, Retries
from agonize.plugin.run import Briefing, checks_of
from agonize.plugin.run_folder import attempt_folder
from agonize.plugin.time_limit import TimeLimit
from agonize.plugin.timing import marked_budgets
from agonize.rehearse.rehearsal import Rehearsal
from agonize.report.attempts import blames_agones
from agonize.report.environment import environment
from agonize.report.progress import TerminalProgress, progress_past_capture
from agonize.report.summary import Result
from agonize.report.terminal import printable

__tracebackhide__ = True

# What a test that is not marked `pods` is taken to have.
DEFAULT_PODS = 3
DEFAULT_TIME_LIMIT = 300


class Worker:
    NAME = "agonize-worker"

    def __init__(self, config: pytest.Config, briefing: Callable[[], Briefing], turns: GateTurns) -> None:
        self._config = config
        self._get_briefing = briefing
        self._turns = turns
        held = ExitStack()
        config.add_cleanup(held.close)
        self._progress = held.enter_context(progress_past_capture())
        # Of the test that is running.
        self._limit = TimeLimit(0)
        self._stage: Stage | None = None
        self._attempt: Attempt | None = None
        self._result: Result | None = None
        self._complaint = ""
        self._keep_objects = False
        self._subtest_failed = False

    @classmethod
    def join(cls, config: pytest.Config, meeting_place: Path, name: str, replaces_another: bool) -> None:
        """Under xdist, where the cluster is there only once the first test arrives."""

        def briefing() -> Briefing:
            return msgspec.json.decode((meeting_place / BRIEFING_FILE).read_bytes(), type=Briefing)

        turns = GateTurns(meeting_place, name)
        if replaces_another:  # xdist may keep it idle until the others have finished
            turns.stand_aside()
        cls(config, briefing, turns)._register(meeting_place)

    @classmethod
    def work_alone(cls, config: pytest.Config, briefing: Briefing) -> None:
        folder = tempfile.TemporaryDirectory(dir=briefing.stage.folder)
        config.add_cleanup(folder.cleanup)
        cls(config, lambda: briefing, GateTurns(Path(folder.name), "main"))._register(Path(folder.name))

    def _register(self, shared: Path) -> None:
        Redaction.register(self._config)
        self._config.pluginmanager.register(Retries(lambda: self._briefing.retrying, shared), Retries.NAME)
        self._config.pluginmanager.register(self, self.NAME)
        additions = AllureAdditions(self._config, lambda: Path(self._briefing.out))
        self._config.pluginmanager.register(additions, AllureAdditions.NAME)

    @cached_property
    def _briefing(self) -> Briefing:
        return self._get_briefing()

    @cached_property
    def _kube(self) -> Kube:
        return Kube(self._briefing.stage.cluster.kubeconfig)

    def provide(self, item: pytest.Item) -> Iterator[Agones]:
        briefing = self._briefing
        folder = attempt_folder(Path(briefing.out), item.nodeid, item.stash[ATTEMPT])
        # A Secret outlives its test in this process, so the names of later tests count too.
        CONCEALED.declare_public(str(folder), " ".join(each.nodeid for each in item.session.items))
        CONCEALED.declare_public(*briefing.repeat_options)
        conceal_settings(briefing.stage.build.set)
        budget = PodBudget(Path(briefing.stage.folder, "budget"), briefing.pod_budget)
        pods = budget.size if runs_alone(item) else int(marked_number(item, "pods", DEFAULT_PODS))
        require_capabilities(item, briefing.stage)
        require_release(item, briefing.stage)
        require_unspoiled(item, briefing.stage, briefing.expected_faults)
        marked_budgets(item)  # a mistake in one should not wait for the test's end
        simulated = self._simulated_servers(item)
        notices: list[str] = []
        with ExitStack() as held:
            with self._limit.suspended(), self._before_the_test(item):
                if simulated:
                    require_memory(simulated, briefing.stage.cluster.provider)
                    find_kwok(self._progress)
                stage = self._stage = self._stage_for(item, notices)
                held.enter_context(budget.claim(pods))
                stage.put_back(self._progress)
                restore(stage, self._kube, partial(announce_restored, stage.cluster.folder))
            with self._before_the_test(item):
                checks = checks_of(self._config)
                attempt = self._attempt = Attempt(stage, self._kube, item.nodeid, folder, checks, simulated)
            attempt.workspace.findings.notices += notices
            self._limit.waiting_for = attempt.workspace.waiting_for
            self._keep_objects = self._subtest_failed = False
            held.callback(self._release, attempt)
            with self._before_the_test(item):
                attempt.begin(self._progress)
            yield Agones(attempt.workspace, stage, f"{briefing.seed} {item.nodeid}", item.stash[ATTEMPT])

    def provide_stress(self, item: pytest.Item) -> Stress:
        assert self._attempt
        assert self._stage
        briefing, attempt = self._briefing, self._attempt
        seed, logs = f"{briefing.seed} {item.nodeid}", attempt.folder / "logs"
        return Stress(attempt.workspace, self._stage, briefing.stress, item.nodeid, seed, logs, self._progress)

    def provide_chaos(self, item: pytest.Item) -> Chaos:
        assert self._attempt
        assert self._stage
        briefing, attempt = self._briefing, self._attempt
        site, plan = Site(attempt.workspace, self._stage), briefing.storm.plan(f"{briefing.seed} {item.name}")
        tell_the_run = partial(announce, site.cluster.folder, attempt.namespace)
        return Chaos(site, plan, attempt.folder, tell_the_run, may_disturb(item))

    def provide_rehearsal(self, request: pytest.FixtureRequest, agones: Agones, stress: Stress) -> Rehearsal:
        assert self._attempt
        assert self._stage

        def chaos() -> Chaos:
            if not may_disturb(request.node):
                pytest.fail(
                    "An upgrade disturbs the whole cluster. Mark the test `disruptive` and `alone`.", pytrace=False
                )
            provided: Chaos = request.getfixturevalue("chaos")
            return provided

        workspace, logs, older = self._attempt.workspace, self._attempt.folder / "logs", self._briefing.upgrade_from
        return Rehearsal(workspace, self._stage, agones, stress, chaos, logs, self._progress, older)

    def _simulated_servers(self, item: pytest.Item) -> int:
        return self._briefing.stress.servers if item.get_closest_marker("simulated") else 0

    def _stage_for(self, item: pytest.Item, notices: list[str]) -> Stage:
        own = self._briefing.stage
        changes = gates_to_change(item, own)

        def install() -> Stage:
            notices.append(f"Agones was reinstalled with {format_gates(changes) or 'the gates of the run'}")
            undo_leftovers(own.cluster, self._kube)
            return own.with_gates(changes, TerminalProgress())

        return self._turns.wait_for(changes, install) or own

    @contextmanager
    def _before_the_test(self, item: pytest.Item) -> Iterator[None]:
        try:
            yield
        except (ApiError, SetupError, OSError) as error:
            if unwritable := as_unwritable(error, self._briefing.out):
                item.session.shouldfail = words = str(unwritable)
            else:
                words = (
                    str(error) if isinstance(error, BadInput) else f"The cluster failed before the test began: {error}"
                )
            cause = environment("equipment", str(unwritable or error))
            self._result = Result(id=item.nodeid, outcome="inconclusive", cause=cause)
            raise pytest.fail.Exception(words, pytrace=False) from None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._turns.leave()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        self._limit = TimeLimit(0)
        if not self._config.option.usepdb:
            # Enough for a few waits that each take all their time.
            usual = DEFAULT_TIME_LIMIT + 3 * SECONDS_PER_SERVER * self._simulated_servers(item)
            self._limit = TimeLimit(marked_number(item, "time_limit", self._briefing.time_limit or usual))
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

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # outermost, to have the last word after xfail
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        result, self._result = self._result, None
        self._subtest_failed |= report.failed and self._attempt is not None
        if result:
            if result.went_wrong and not report.failed:  # under xfail, or skipped by unittest
                report.outcome = "failed"
                if vars(report).pop("wasxfail", None) is None:
                    report.longrepr = printable(self._complaint)
            attach(report, "judged", result)
            if report.passed or blames_agones(result):
                attach(report, "fault_tried", marked_fault(item))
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
        attempt, self._attempt = self._attempt, None
        if attempt is None:
            return
        conclusion = conclude(item, attempt, self._briefing, error, self._subtest_failed)
        self._result, self._complaint = conclusion.result, conclusion.complaint
        self._keep_objects = conclusion.keep_objects
        if conclusion.unwritable:  # no later test could be recorded either
            item.session.shouldfail = conclusion.complaint
            raise pytest.fail.Exception(conclusion.complaint, pytrace=False) from None
        if conclusion.complaint:
            raise pytest.fail.Exception(conclusion.complaint, pytrace=False) from error

    def _release(self, attempt: Attempt) -> None:
        self._attempt = None
        with uninterrupted():
            attempt.stop_recording()
            if not self._keep_objects:
                attempt.delete_namespace()
