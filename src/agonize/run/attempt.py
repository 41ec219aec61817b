"""One attempt at one test: its namespace, its history, and the order in which it ends."""

import itertools
import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path

from agonize.checks.base import Check
from agonize.checks.judge import Judgement, judge
from agonize.cluster.kube import NAMESPACES, PODS, ApiError, Kube
from agonize.cluster.progress import Progress
from agonize.cluster.signals import uninterrupted
from agonize.faults.base import Site
from agonize.faults.chaos import Chaos
from agonize.history.concealed import CONCEALED
from agonize.history.events import FORMAT, Ended, Header, Settled, SystemPodSeen, Target
from agonize.history.file import read_history
from agonize.history.objects import Pod
from agonize.history.redact import redact_lines
from agonize.install import namespaces
from agonize.install.installation import Installation
from agonize.load.options import servers_of
from agonize.load.stress import Stress
from agonize.program.storm import play_storm
from agonize.program.storm_plan import drawn_plan
from agonize.record.pod_logs import PodLogs
from agonize.record.recorder import Recorder
from agonize.record.shared_logs import namespace_filter
from agonize.record.used_secrets import UsedSecrets
from agonize.record.watch import namespace_sources
from agonize.report.files import HISTORY_FILE
from agonize.run.causes import Throttling
from agonize.run.context import RunContext
from agonize.run.fault_feed import announce
from agonize.run.folder import attempt_folder
from agonize.run.requirements import Requirements
from agonize.scenario.agones import Agones
from agonize.scenario.server import account_of
from agonize.scenario.simulation import simulation
from agonize.scenario.workspace import Goal, WaitFailed, Workspace

__tracebackhide__ = True


def header_for(installation: Installation, test: str, namespace: str = "", simulated: bool = False) -> Header:
    rendering = installation.rendering
    facts = installation.system, installation.gates, rendering.port_ranges
    return Header(FORMAT, test, time.time(), namespace, *facts, simulated=simulated, list_limit=rendering.list_limit)


class Attempt:
    """A scenario uses `agones`, `stress` and `chaos`, which are pytest's fixtures of the same names."""

    def __init__(
        self,
        context: RunContext,
        installation: Installation,
        kube: Kube,
        test: str,
        requirements: Requirements,
        number: int,
        checks: Sequence[type[Check]],
        progress: Progress,
    ) -> None:
        self.context, self.installation, self.requirements = context, installation, requirements
        self.test, self.number, self.progress = test, number, progress
        self.folder = folder = attempt_folder(context.out, test, number)
        CONCEALED.declare_public(str(folder), test)
        self._function = test.partition("[")[0].rpartition("::")[2]
        self.namespace = namespaces.namespace_name(self._function)
        self.kept_objects = False  # when it ended
        self.keeps_namespace = False
        self.abandoned = False
        self.throttling = Throttling(kube)
        self._kube, self._checks = kube, checks
        simulated = servers_of(context.settings) if requirements.simulated else 0
        header = header_for(installation, test, self.namespace, requirements.simulated)
        self._started = header.started
        secrets = UsedSecrets(kube, self.namespace, installation.secrets_mark.touch)
        self._recorder = Recorder(
            kube, folder / HISTORY_FILE, header, checks, keeps_gone=not simulated, preview=secrets.conceal_those_in
        )
        self._logs = PodLogs(kube, self._recorder, folder / "logs")
        self._simulation = ExitStack()
        self.workspace = Workspace(
            installation.cluster, kube, self.namespace, self._recorder, simulated, installation.gates
        )
        self.workspace.outlook.expects_violations = requirements.known_fault is not None

    @property
    def history(self) -> Path:
        return self._recorder.path

    @cached_property
    def agones(self) -> Agones:
        return Agones(self.workspace, self.installation, f"{self.context.settings.seed} {self.test}", self.number)

    @cached_property
    def stress(self) -> Stress:
        settings, logs = self.context.settings, self.folder / "logs"
        return Stress(
            self.workspace, self.installation, settings, self.test, logs, self.progress, self.requirements.runs_alone
        )

    @cached_property
    def chaos(self) -> Chaos:
        settings, name = self.context.settings, self._function + "".join(self.test.partition("[")[1:])
        site = Site(self.workspace, self.installation)
        plan = self.context.storm_plan or drawn_plan(settings, f"{settings.seed} {name}")
        tell_the_run = partial(announce, site.cluster.folder, self.namespace)
        return Chaos(
            site, partial(play_storm, plan, self.folder, site, self.agones), tell_the_run, self.requirements.may_disturb
        )

    def begin(self) -> None:
        namespaces.create_namespace(self._kube, self.namespace, self.workspace.cluster, self.installation.rendering)
        for source in namespace_sources(self.namespace, self.installation.rendering.home, self.workspace.simulated):
            self._recorder.watch(source)
        if self.workspace.simulated:
            self._logs.stop(patience=0)  # nothing runs that could write one
            self._simulation.enter_context(simulation(self.workspace, self.folder / "logs/kwok.log", self.progress))

    def end(self, *, failed: bool, keep_failure: bool, linger: float = 0) -> None:
        """Catch up, let things settle, delete the test's objects unless they show a failure to keep, and `linger`."""
        recorder = self._recorder
        try:
            if "stress" in vars(self) and not failed:
                self.stress.wind_down()
            self.workspace.activities.close()
            for epilogue in self.workspace.epilogues:
                epilogue()
            recorder.catch_up()
            with recorder.changed:
                began = time.monotonic()
                self.workspace.settle(failed=failed)
                recorder.record(Settled(round(time.monotonic() - began, 3)))
            if keep_failure and (failed or self._fails_so_far()):
                self.kept_objects = True
                self._logs.stop(patience=0.5)
            else:
                try:
                    self._delete_objects()
                except WaitFailed:
                    self._logs.stop(patience=0)
                    recorder.end()  # only in a whole history can the checks say whose fault that is
                    raise
                self._logs.stop(patience=5)
                time.sleep(linger)
            recorder.end()
        finally:
            self._stop_recording()

    def abandon(self) -> None:
        """From any thread. The history stops here, and every wait raises. Only `judge` and `close` may follow."""
        self.abandoned = self._recorder.is_open or self.abandoned
        self._recorder.close()

    def _stop_recording(self) -> None:
        self.workspace.activities.close()
        self._logs.stop(patience=0)
        self._recorder.close()
        self._simulation.close()

    def judge(self) -> Judgement:
        return self._recorder.judgement()

    def save_agones_logs(self) -> None:
        """As far as they concern this test. Those of KWOK and Locust, which write their own, are redacted too."""
        for own in (*self.folder.glob("logs/kwok.log"), *self.folder.glob("logs/*-locust-*.log")):
            own.write_bytes(redact_lines(own.read_bytes()))
        log_filter = namespace_filter(self._kube, self.namespace, self.installation.rendering.home.namespace)
        since = int(time.time() - self._started) + 5
        for pod in self.workspace.read(lambda: self._recorder.world.present(SystemPodSeen.watch, Pod)):
            name = pod.view.metadata.name
            for status in pod.view.container_statuses:
                for previous in (False, True)[: 1 + bool(status.restart_count)]:
                    with suppress(ApiError):  # it may be the cluster that failed the test
                        path = PODS.path(pod.view.metadata.namespace, name, "log")
                        log = self._kube.read("GET", path, container=status.name, sinceSeconds=since, previous=previous)
                        ours = b"".join(log_filter.lines_of(log.splitlines(keepends=True)))
                        (self.folder / "logs" / f"{name}{'.previous' * previous}.log").write_bytes(ours)

    def discard_logs(self) -> None:
        shutil.rmtree(self.folder / "logs")

    def close(self) -> None:
        with uninterrupted():
            self._stop_recording()
            with suppress(ApiError):  # the next run deletes what this leaves
                if self.abandoned:
                    namespaces.delete_agones_objects(self._kube, self.namespace)
                if not self.keeps_namespace:
                    namespaces.delete_namespace(self._kube, self.namespace)

    def _fails_so_far(self) -> bool:
        """Whether the history would be invalid or unknown if it ended here."""
        with self._recorder.changed:
            events = itertools.chain(read_history(self.history), [Ended()])
            return judge(events, self._checks).verdict in ("invalid", "unknown")

    def _delete_objects(self) -> None:
        workspace, world = self.workspace, self.workspace.world
        with workspace.operations.perform("delete", Target(NAMESPACES.kind, self.namespace, self.namespace), {}):
            namespaces.delete_agones_objects(self._kube, self.namespace)

        def game_pods() -> list[str]:
            return [pod.view.metadata.name for pod in world.pods() if pod.view.owner("GameServer")]

        workspace.wait(
            Goal(
                "the test's servers to go after it deleted them",
                reached=lambda: not (world.servers() or game_pods()),
                seen=lambda: (
                    "\n".join(account_of(each, world) for each in world.servers()[:3]) or f"Pods {game_pods()}"
                ),
                last_state=lambda: next((each.states[-1] for each in world.servers()), None),
            )
        )
