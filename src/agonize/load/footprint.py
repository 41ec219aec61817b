"""What Agones's own programs hold, as their Prometheus metrics tell."""

from collections import defaultdict

from agonize.cluster.kube import PODS, ApiError
from agonize.errors import Inconclusive
from agonize.history.events import SystemPodSeen
from agonize.history.objects import Pod
from agonize.scenario.workspace import Workspace

_METRICS_PORT = 8080
_COMPONENTS = ("controller", "extensions", "allocator", "processor")
# Go collects when the heap has doubled, so half of that goal is what the last collection left.
_FIGURES = {
    "process_resident_memory_bytes": ("memory_growth", 1e-6),
    "go_memstats_next_gc_bytes": ("heap_growth", 0.5e-6),
    "go_goroutines": ("goroutine_growth", 1),
}


def footprint(workspace: Workspace) -> dict[str, float]:
    """Summed over each component's replicas, under the names of the figures that their growth gives."""
    found: defaultdict[str, float] = defaultdict(float)
    for pod in workspace.read(lambda: [each.view for each in workspace.world.present(SystemPodSeen.watch, Pod)]):
        component = next((each for each in _COMPONENTS if f"-{each}-" in pod.metadata.name), None)
        if component and not pod.terminating:
            for figure, value in _figures_in(_metrics(workspace, pod)).items():
                found[f"{component}.{figure}"] += value
    if not found:
        raise Inconclusive("Agones shows no Go metrics. Leave agones.metrics.prometheusEnabled on.")
    return dict(found)


def _metrics(workspace: Workspace, pod: Pod) -> str:
    path = PODS.path(pod.metadata.namespace, f"{pod.metadata.name}:{_METRICS_PORT}", "proxy", "metrics")
    try:
        return workspace.kube.read("GET", path).decode()
    except ApiError as error:
        if error.status == 404:
            return ""
        raise Inconclusive(f"Cannot read the metrics of {pod.ref}: {error}") from None


def _figures_in(metrics: str) -> dict[str, float]:
    samples = (line.split() for line in metrics.splitlines() if line.partition(" ")[0] in _FIGURES)
    return {_FIGURES[name][0]: float(value) * _FIGURES[name][1] for name, value, *_ in samples}
