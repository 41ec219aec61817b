"""One attempt at one test: its namespace, its history, and the order in which it ends."""

import itertools
import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from agonize.agones import namespaces
from agonize.agones.recording.pod_logs import PodLogs
from agonize.agones.recording.recorder import Recorder
from agonize.agones.recording.sources import namespace_sources
from agonize.agones.recording.used_secrets import UsedSecrets
from agonize.agones.scenario.server import account_of
from agonize.agones.scenario.workspace import Goal, WaitFailed, Workspace
from agonize.agones.shared_logs import concern_for
from agonize.agones.simulation import simulation
from agonize.agones.stage import Stage
from agonize.agones.strain import Throttling
from agonize.checks.base import Check
from agonize.checks.judge import Judgement, judge
from agonize.cluster.kube import NAMESPACES, PODS, ApiError, Kube
from agonize.cluster.progress import Progress
from agonize.history.events import FORMAT, Ended, Header, Settled, SystemPodSeen, Target
from agonize.history.file import read_history
from agonize.history.objects import Pod
from agonize.history.redact import redact_lines

__tracebackhide__ = True

# Longer than the 30 s after which Agones looks at every object again.
SETTLE_LIMIT = 45.0
_SETTLE_LIMIT_AFTER_FAILURE = 3.0
# After a fault the checks first give a new controller time to take over.
_SETTLE_LIMIT_AFTER_FAULTS = SETTLE_LIMIT + 25


class Attempt:
    def __init__(
        self, stage: Stage, kube: Kube, test: str, folder: Path, checks: Sequence[type[Check]], simulated: int = 0
    ) -> None:
        """`simulated` is how many servers its simulated nodes are for, or 0 if its Pods are real."""
        self.folder = folder
        self.history = folder / "history.jsonl"
        self.namespace = namespaces.namespace_name(test.partition("[")[0].rpartition("::")[2])
        self.kept_objects = False
        self.throttling = Throttling(kube)
        self._stage = stage
        self._kube = kube
        self._checks = checks
        self._started = time.time()
        header = Header(
            FORMAT,
            test,
            self._started,
            self.namespace,
            stage.system,
            stage.gates,
            stage.rendering.port_ranges,
            simulated=bool(simulated),
            list_limit=stage.rendering.list_limit,
        )
        secrets = UsedSecrets(kube, self.namespace, stage.secrets_mark.touch)
        self._recorder = Recorder(
            kube, self.history, header, checks, keeps_gone=not simulated, preview=secrets.conceal_those_in
        )
        self._logs = PodLogs(kube, self._recorder, folder / "logs")
        self._simulation = ExitStack()
        self.workspace = Workspace(stage.cluster, kube, self.namespace, self._recorder, simulated, stage.gates)

    def begin(self, progress: Progress) -> None:
        namespaces.create_namespace(self._kube, self.namespace, self.workspace.cluster, self._stage.rendering)
        for source in namespace_sources(self.namespace, self._stage.rendering.home):
            self._recorder.watch(source)
        if self.workspace.simulated:
            self._logs.stop(patience=0)  # nothing runs that could write one
            self._simulation.enter_context(simulation(self.workspace, self.folder / "logs/kwok.log", progress))

    def end(self, *, failed: bool, keep_failure: bool) -> None:
        """Catch up, let things settle, and delete the test's objects unless they show a failure to keep."""
        recorder = self._recorder
        try:
            self.workspace.activities.close()
            for epilogue in self.workspace.epilogues:
                epilogue()
            recorder.catch_up()
            with recorder.changed:
                began = time.monotonic()
                usual = _SETTLE_LIMIT_AFTER_FAULTS if self.workspace.findings.faults else SETTLE_LIMIT
                limit = _SETTLE_LIMIT_AFTER_FAILURE if failed else usual
                recorder.wait_for(lambda: not recorder.judge.awaited(), limit)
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
            recorder.end()
        finally:
            self.stop_recording()

    def stop_recording(self) -> None:
        self.workspace.activities.close()
        self._logs.stop(patience=0)
        self._recorder.close()
        self._simulation.close()

    def judge(self) -> Judgement:
        """From the file, so that `agonize check` can only agree."""
        return judge(read_history(self.history, warn=lambda text: None), self._checks)

    def save_agones_logs(self) -> None:
        """As far as they concern this test. Those of KWOK and Locust, which write their own, are redacted too."""
        for own in (*self.folder.glob("logs/kwok.log"), *self.folder.glob("logs/*-locust-*.log")):
            own.write_bytes(redact_lines(own.read_bytes()))
        concern = concern_for(self._kube, self.namespace, self._stage.rendering.home.namespace)
        since = int(time.time() - self._started) + 5
        for pod in self.workspace.read(lambda: self._recorder.world.present(SystemPodSeen.watch, Pod)):
            name = pod.view.metadata.name
            for status in pod.view.container_statuses:
                for previous in (False, True)[: 1 + bool(status.restart_count)]:
                    with suppress(ApiError):  # it may be the cluster that failed the test
                        path = PODS.path(pod.view.metadata.namespace, name, "log")
                        log = self._kube.read("GET", path, container=status.name, sinceSeconds=since, previous=previous)
                        ours = b"".join(concern.lines_of(log.splitlines(keepends=True)))
                        (self.folder / "logs" / f"{name}{'.previous' * previous}.log").write_bytes(ours)

    def discard_logs(self) -> None:
        shutil.rmtree(self.folder / "logs")

    def delete_namespace(self) -> None:
        with suppress(ApiError):  # the next run deletes what this leaves
            namespaces.delete_namespace(self._kube, self.namespace)

    def _fails_so_far(self) -> bool:
        """Whether the history would be invalid or unknown if it ended here."""
        with self._recorder.changed:
            events = itertools.chain(read_history(self.history, warn=lambda text: None), [Ended()])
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
            )
        )
