"""Reads from their metrics what Agones's own programs do and hold."""

import threading
from collections import defaultdict
from contextlib import ExitStack

from agonize.cluster.kube import ApiError
from agonize.errors import Inconclusive
from agonize.history.events import SystemPodSeen
from agonize.history.objects import Pod
from agonize.measure.figures import STARTING_STATES, Figures
from agonize.measure.work import ProgramUsage, WorkMeter
from agonize.scenario.metrics import metrics_path
from agonize.scenario.workspace import Workspace

__tracebackhide__ = True

# Go collects when the heap has doubled, so half of that goal is what the last collection left.
_GROWTH = {
    "process_resident_memory_bytes": ("memory_growth", 1e-6),
    "go_memstats_next_gc_bytes": ("heap_growth", 0.5e-6),
    "go_goroutines": ("goroutine_growth", 1),
}
# Only for the peak of memory, which Go is slow to give back. Each reading costs the program some of its CPU time.
_READ_EVERY = 15.0
_PATIENCE = 5.0
_NOT_COUNTED = "the work of Agones's programs was not counted: one restarted, or its metrics could not be read"


class WorkCount:
    """From now until `figures` or `close`. Under a fault the programs are not asked, since they may not answer."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._held, self._over = workspace, ExitStack(), threading.Event()
        first, recorder = self._reading(), workspace.recorder
        with recorder.changed:
            new = (each for each in workspace.world.servers() if set(each.states) <= set(STARTING_STATES))
            self._meter = WorkMeter(first, (each.view.metadata.uid for each in new))
            self._held.enter_context(recorder.listening(self._meter.observe))
        self._held.callback(self._over.set)
        if first:
            recorder.in_background("Reading Agones's metrics", self._keep_reading)

    def figures(self) -> Figures:
        self.close()
        last = self._reading()
        with self._workspace.recorder.changed:
            self._meter.read(last)
            findings = self._workspace.findings
            if not (self._meter.is_whole or findings.faults or _NOT_COUNTED in findings.notices):
                findings.notices.append(_NOT_COUNTED)
            return self._meter.figures()

    def close(self) -> None:
        self._held.close()

    def _keep_reading(self) -> None:
        while not self._over.wait(_READ_EVERY):
            reading = self._reading()
            with self._workspace.recorder.changed:
                if not self._over.is_set():
                    self._meter.read(reading)

    def _reading(self) -> dict[str, ProgramUsage]:
        """Of all the programs, or of none."""
        found, kube = {}, self._workspace.kube
        for pod in [] if self._workspace.findings.faults else _programs(self._workspace):
            try:
                usage = ProgramUsage.of(pod.role, b"".join(kube.stream(metrics_path(pod), _PATIENCE)).decode())
            except ApiError:  # as where a firewall keeps the API server from that port
                return {}
            if not usage:
                return {}
            found[pod.metadata.uid] = usage
        return found


def footprint(workspace: Workspace) -> dict[str, float]:
    """Summed over each program's replicas, under the names of the figures that their growth gives."""
    found: defaultdict[str, float] = defaultdict(float)
    for pod in _programs(workspace):
        samples = (line.split() for line in _page(workspace, pod).splitlines() if line.partition(" ")[0] in _GROWTH)
        for name, value, *_ in samples:
            figure, scale = _GROWTH[name]
            found[f"{pod.role}.{figure}"] += float(value) * scale
    if not found:
        raise Inconclusive("Agones shows no Go metrics. Leave agones.metrics.prometheusEnabled on.")
    return dict(found)


def _programs(workspace: Workspace) -> list[Pod]:
    pods = workspace.read(lambda: [each.view for each in workspace.world.present(SystemPodSeen.watch, Pod)])
    return [pod for pod in pods if pod.role and not pod.terminating]


def _page(workspace: Workspace, pod: Pod) -> str:
    try:
        return workspace.kube.read("GET", metrics_path(pod)).decode()
    except ApiError as error:
        if error.status == 404:
            return ""
        raise Inconclusive(f"Cannot read the metrics of {pod.ref}: {error}") from None
