"""Starting a run. Every mistake in its settings shows before the cluster starts."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from agonize.checks.base import Check
from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.cluster.go_programs import KWOK
from agonize.cluster.kube import Kube
from agonize.cluster.machine import default_pod_budget
from agonize.cluster.signals import termination_interrupts
from agonize.cluster.simulated.nodes import delete_earlier_nodes, require_memory
from agonize.errors import BadInput
from agonize.history.concealed import CONCEALED
from agonize.history.standin import caveat_for
from agonize.install.installation import Installation, api_errors_explained
from agonize.install.namespaces import delete_earlier_namespaces
from agonize.load.options import prepare_perf_output, servers_of, stress_conditions
from agonize.program.storm_plan import replayed_plan
from agonize.record.pod_logs import PanicFinder
from agonize.record.recorder import Recorder
from agonize.record.watch import run_sources
from agonize.report.baseline import conditions_of
from agonize.report.files import HISTORY_FILE
from agonize.report.summary import Summary
from agonize.report.terminal import TerminalProgress
from agonize.run.attempt import header_for
from agonize.run.context import RunContext, program
from agonize.run.fault_feed import RunRecorder
from agonize.run.folder import RunFolder, new_folder_name
from agonize.run.owner import installation_for_run, planned_cluster
from agonize.run.retries import Quarantine
from agonize.run.run import Run
from agonize.run.runner import all_checks
from agonize.run.timing import read_baseline
from agonize.settings import Settings


@contextmanager
def start_run(settings: Settings, *, simulates: bool = False, checks: Sequence[type[Check]] = ()) -> Iterator[Run]:
    """A cluster with Agones for the length of the block, at whose end the run is judged and its reports are written.

    `checks` judge every history, along with the built-in ones. `simulates` prepares simulated nodes ahead.
    """
    all_checks(checks := tuple(checks))
    if unknown := set(settings.expect_fixed) - KNOWN_FAULTS.keys():
        raise BadInput(f"There is no known fault {min(unknown)!r}. Choose from: {', '.join(KNOWN_FAULTS)}.")
    conditions, baseline = stress_conditions(settings), read_baseline(settings)
    storm_plan, quarantine = replayed_plan(settings), Quarantine.read(settings.quarantine)
    if baseline:
        baseline.alike(conditions)  # as far as they are known
    prepare_perf_output(settings)
    folder, progress = RunFolder(Path(settings.out or new_folder_name()).absolute()), TerminalProgress()
    with termination_interrupts(), ExitStack() as held:
        if simulates and settings.cluster != "existing":  # so that no compiler competes with a test
            require_memory(servers_of(settings), planned_cluster(settings).provider)
            KWOK.obtain(progress)
        held.enter_context(folder.reserved())
        installation = held.enter_context(installation_for_run(settings, progress))
        held.enter_context(installation.gates_restored(progress))
        kube = held.enter_context(closing(Kube(installation.cluster.kubeconfig)))
        context = RunContext(
            settings=settings.over(Settings(seed=secrets.randbelow(1_000_000))).replace(out=str(folder.path)),
            installation=installation,
            pod_budget=settings.pod_budget or default_pod_budget(installation.cluster),
            program=program(),
            storm_plan=storm_plan,
            quarantine=quarantine,
        )
        CONCEALED.declare_public(str(folder.path), *context.repeat_options)
        summary = _first_summary(context, conditions)
        context.baseline = baseline and baseline.alike(conditions_of(summary))
        recorder = held.enter_context(_recording(installation, kube, folder))
        shared = held.enter_context(TemporaryDirectory(dir=installation.folder))
        run = Run(
            context, summary, kube, recorder, held.enter_context(closing(PanicFinder(kube, recorder))), Path(shared)
        )
        run.own_checks = checks
        run.save_so_far()
        try:
            yield run
        except KeyboardInterrupt:
            summary.interrupted = True
            raise
        except BaseException as error:
            summary.doubts += [f"the run stopped before its end: {error!r}"] * (not run.concluded)
            raise
        finally:
            run.conclude()


@contextmanager
def _recording(installation: Installation, kube: Kube, folder: RunFolder) -> Iterator[Recorder]:
    cluster = installation.cluster
    with api_errors_explained():
        delete_earlier_namespaces(kube, cluster)
        if cluster.owned:
            delete_earlier_nodes(kube)
    folder.begin()
    header = header_for(installation, "the run")
    with closing(RunRecorder(kube, folder.path / HISTORY_FILE, header, installation)) as recorder:
        with api_errors_explained():
            for source in run_sources(installation.rendering.home, whole_cluster=cluster.owned):
                recorder.watch(source)
        if recorder.unwritable:
            raise recorder.unwritable
        yield recorder


def _first_summary(context: RunContext, conditions: dict[str, int | str]) -> Summary:
    installation, cluster = context.installation, context.installation.cluster
    return Summary(
        seed=context.settings.seed,
        cluster=cluster.provider,
        system=installation.system,
        caveat=caveat_for(installation.system),
        gates=installation.gates,
        kubernetes=installation.kubernetes,
        tag=installation.rendering.tag,
        images=installation.images,
        fail_on_flaky=context.settings.fail_on_flaky,
        started=round(time.time(), 3),
        conditions={"context": cluster.settings.context or "", "nodes": len(cluster.nodes), **conditions},
    )
