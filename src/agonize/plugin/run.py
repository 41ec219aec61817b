"""A whole run: its cluster, its folder, and the history of what crosses tests."""

import random
import secrets
import shlex
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

import pytest
from msgspec import Struct

from agonize.agones.namespaces import delete_earlier_namespaces
from agonize.agones.recording.panics import PanicFinder
from agonize.agones.recording.recorder import Recorder, RecordingFailed
from agonize.agones.recording.sources import run_sources
from agonize.agones.settings import Settings, load_settings
from agonize.agones.shared_logs import save_cluster_logs
from agonize.agones.shipped import ROOT, SUITES
from agonize.agones.stage import Stage, api_errors_explained
from agonize.agones.staging import planned_cluster, stage_for_run
from agonize.checks.base import Check, flaw_of
from agonize.checks.catalog import CHECKS
from agonize.checks.judge import judge
from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.cluster.errors import BadInput, CannotWrite
from agonize.cluster.kube import ApiError, Kube
from agonize.cluster.signals import termination_interrupts
from agonize.cluster.simulated.capacity import require_memory
from agonize.cluster.simulated.nodes import delete_earlier_nodes
from agonize.cluster.simulated.program import find_kwok
from agonize.cluster.sizing import default_pod_budget
from agonize.faults.options import StormOptions
from agonize.history.concealed import CONCEALED
from agonize.history.events import FORMAT, Header
from agonize.history.file import read_history
from agonize.history.lines import HistoryError
from agonize.history.standin import caveat_for
from agonize.load.options import StressOptions
from agonize.plugin.fault_feed import RunRecorder
from agonize.plugin.faults import without_excused
from agonize.plugin.options import OPTIONS
from agonize.plugin.quarantine import Quarantine
from agonize.plugin.retries import RetryRules
from agonize.plugin.run_folder import CLUSTER_LOGS, RunFolder
from agonize.plugin.timing import read_timing_settings, require_alike
from agonize.report.baseline import Baseline, conditions_of
from agonize.report.files import HISTORY_FILE, JUNIT_FILE
from agonize.report.junit import write_junit
from agonize.report.progress import TerminalProgress
from agonize.report.summary import SUMMARY_FILE, Summary
from agonize.report.text import shown_path

# A command that repeats a failure should show it plainly.
_NOT_REPEATED = {"out", "keep-on-failure", "retries", "fail-on-flaky", "quarantine"}


class Briefing(Struct, frozen=True):
    """What the process that owns the cluster tells those that run tests."""

    stage: Stage
    out: str
    seed: int
    keep_on_failure: bool
    pod_budget: int
    time_limit: float | None  # None for the default
    expected_faults: list[str]
    program: str  # how the user calls agonize
    repeat_options: list[str]
    stress: StressOptions
    budgets: tuple[str, ...]
    baseline: Baseline | None
    storm: StormOptions
    retrying: RetryRules
    upgrade_from: str | None
    command: str = ""  # what repeats a run that `agonize run` did not begin

    def repeating(self, selection: Sequence[str]) -> str:
        return self.command or f"{self.program} run {shlex.join([*selection, *self.repeat_options])}"


class Run:
    def __init__(
        self, briefing: Briefing, summary: Summary, recorder: Recorder, panics: PanicFinder, expect_fixed: Sequence[str]
    ) -> None:
        self.briefing = briefing
        self.out = Path(briefing.out)
        self.summary = summary
        self.unproven_fixes = set(expect_fixed)
        self._recorder = recorder
        self._panics = panics
        self._started = time.monotonic()

    def conclude(self, checks: Sequence[type[Check]]) -> None:
        """Judge the run's own history, and write the reports."""
        summary = self.summary
        self._panics.close()
        try:
            if not summary.interrupted:
                self._recorder.end()
        except (RecordingFailed, ApiError, CannotWrite) as error:
            summary.doubts.append(f"the run's history is not whole: {error}")
        self._recorder.close()
        judgement = judge(read_history(self._recorder.path, warn=lambda text: None), checks)
        judgement = without_excused(judgement, self._recorder.path, summary.tests, self.out)
        summary.checks, summary.violations = judgement.checks, judgement.violations
        summary.doubts += judgement.doubts
        summary.doubts += [
            f"{name} should be fixed, but its scenario did not run to its end" for name in sorted(self.unproven_fixes)
        ]
        unsure = summary.doubts or summary.judged_nothing
        summary.verdict = "unknown" if unsure and not summary.violations else judgement.verdict
        summary.seconds = round(time.monotonic() - self._started, 3)
        summary.measurements = [
            {"test": test.id, "nodes": test.nodes} | each for test in summary.tests for each in test.measurements
        ]
        if summary.has_evidence and self.briefing.keep_on_failure:
            self.briefing.stage.keep()
        summary.write(self.out / SUMMARY_FILE)
        write_junit(summary, self.out / JUNIT_FILE)
        if summary.has_evidence and not self.briefing.stage.secrets_mark.exists():
            self._save_cluster_logs()

    def _save_cluster_logs(self) -> None:
        stage = self.briefing.stage
        histories = (read_history(each, warn=lambda text: None) for each in self.out.glob(f"attempts/*/{HISTORY_FILE}"))
        ours = [stage.rendering.home.namespace]
        for events in histories:
            with suppress(HistoryError):
                ours += (header.namespace for header in islice(events, 1) if isinstance(header, Header))
        with TerminalProgress().step("Saving the cluster's logs"):
            save_cluster_logs(stage.cluster, self.out / CLUSTER_LOGS, ours)


def settings_of(config: pytest.Config) -> Settings:
    return load_settings({name: config.getoption(f"--agonize-{name}") for name in OPTIONS})


def game_images_of(config: pytest.Config) -> list[str]:
    try:
        return list(settings_of(config).game_image)
    except BadInput:
        return []  # starting the run will say so


def checks_of(config: pytest.Config) -> list[type[Check]]:
    own = [check for checks in config.hook.pytest_agonize_checks() for check in checks]
    for check in own:
        if flaw := flaw_of(check):
            raise BadInput(f"The check {getattr(check, '__name__', check)} {flaw}.")
    return [*CHECKS, *own]


@contextmanager
def start_run(settings: Settings, simulates: bool = False) -> Iterator[Run]:
    if unknown := set(settings.expect_fixed) - KNOWN_FAULTS.keys():
        raise BadInput(f"There is no known fault {min(unknown)!r}. Choose from: {', '.join(KNOWN_FAULTS)}.")
    stress, baseline = StressOptions.of(settings), read_timing_settings(settings)
    storm = StormOptions.of(settings)
    retrying = RetryRules(
        settings.retries or 0, settings.repeat, settings.fail_on_flaky, Quarantine.read(settings.quarantine)
    )
    require_alike(baseline, stress.conditions())
    stress.prepare_folder()
    if simulates and settings.cluster != "existing":
        _prepare_simulation(settings, stress.servers)
    out = Path(settings.out or f"reports/{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}").absolute()
    folder = RunFolder(out)
    with (
        termination_interrupts(),
        folder.reserved(),
        stage_for_run(settings, TerminalProgress()) as stage,
        stage.gates_restored(TerminalProgress()),
        closing(Kube(stage.cluster.kubeconfig)) as kube,
    ):
        briefing = _briefing(settings, stage, out, stress, baseline, storm, retrying)
        CONCEALED.declare_public(str(out), *briefing.repeat_options)
        summary = _first_summary(briefing)
        require_alike(baseline, conditions_of(summary))
        with api_errors_explained():
            delete_earlier_namespaces(kube, stage.cluster)
            if stage.cluster.owned:
                delete_earlier_nodes(kube)
        header = Header(
            FORMAT,
            "the run",
            time.time(),
            system=stage.system,
            gates=stage.gates,
            port_ranges=stage.rendering.port_ranges,
            list_limit=stage.rendering.list_limit,
        )
        folder.begin()
        with closing(RunRecorder(kube, out / HISTORY_FILE, header, stage)) as recorder:
            with api_errors_explained():
                for source in run_sources(stage.rendering.home, whole_cluster=stage.cluster.owned):
                    recorder.watch(source)
            if recorder.unwritable:
                raise recorder.unwritable
            with closing(PanicFinder(kube, recorder)) as panics:
                yield Run(briefing, summary, recorder, panics, settings.expect_fixed)


def _first_summary(briefing: Briefing) -> Summary:
    stage = briefing.stage
    return Summary(
        seed=briefing.seed,
        cluster=stage.cluster.provider,
        system=stage.system,
        caveat=caveat_for(stage.system),
        gates=stage.gates,
        kubernetes=stage.kubernetes,
        tag=stage.rendering.tag,
        images=stage.images,
        fail_on_flaky=briefing.retrying.fail_on_flaky,
        started=round(time.time(), 3),
        conditions={
            "context": stage.cluster.wishes.context or "",
            "nodes": len(stage.cluster.nodes),
            **briefing.stress.conditions(),
        },
    )


def address_of(path: Path) -> str:
    """How `agonize run` finds this file or folder from the current one."""
    shipped = any(path.is_relative_to(ROOT / suite) for suite in SUITES)
    return path.relative_to(ROOT).as_posix() if shipped else shown_path(path)


def as_arguments(settings: Settings, prefix: str = "--") -> list[str]:
    arguments = []
    for name, value in settings.given().items():
        if value is True:
            arguments.append(prefix + name)
        else:
            arguments += [f"{prefix}{name}={each}" for each in (value if isinstance(value, tuple | list) else [value])]
    return arguments


def program() -> str:
    """A way to call this very agonize: under `make` it is not on the PATH."""
    script = Path(sys.executable).with_name("agonize")
    if not script.exists():
        return f"{shlex.quote(sys.executable)} -m agonize"
    return "agonize" if shutil.which("agonize") == str(script) else shlex.quote(shown_path(script))


def _prepare_simulation(settings: Settings, servers: int) -> None:
    """Before the cluster starts, so that a size is refused at once, and no compiler competes with a test."""
    require_memory(servers, planned_cluster(settings).provider)
    with termination_interrupts():
        find_kwok(TerminalProgress())


def _briefing(
    settings: Settings,
    stage: Stage,
    out: Path,
    stress: StressOptions,
    baseline: Baseline | None,
    storm: StormOptions,
    retrying: RetryRules,
) -> Briefing:
    seed = random.randrange(1_000_000) if settings.seed is None else settings.seed
    repeated = Settings(seed=seed).over(settings.only(*OPTIONS.keys() - _NOT_REPEATED)).over(stage.build)
    return Briefing(
        stage,
        str(out),
        seed,
        settings.keep_on_failure,
        settings.pod_budget or default_pod_budget(stage.cluster),
        settings.time_limit,
        [
            name
            for name, fault in KNOWN_FAULTS.items()
            if fault.expected_in(stage.system["version"]) and name not in settings.expect_fixed
        ],
        program(),
        as_arguments(repeated.without_secrets()),
        stress,
        settings.budget,
        baseline,
        storm,
        retrying,
        settings.upgrade_from,
    )
