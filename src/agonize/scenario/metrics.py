"""Agones's metrics, as a scenario reads them."""

import re
import time
from collections.abc import Iterator
from typing import Self

from agonize.checks.servers.metrics import METRICS_PATIENCE
from agonize.cluster.kube import PODS, ApiError
from agonize.errors import Inconclusive, Unsupported
from agonize.history import events
from agonize.history.events import MetricsRead, Sample, SystemPodSeen
from agonize.history.objects import Pod
from agonize.model.metrics import NODES, REQUEST_DURATION, TrueMetrics
from agonize.scenario.workspace import WaitFailed, Workspace

__tracebackhide__ = True

_ROLES = ("controller", "extensions", "allocator")
_WATCHED = (events.GameServerSeen, events.FleetSeen, events.FleetAutoscalerSeen)
_LINE = re.compile(r"^(agones_\w+)(?:\{(.*)\})? (\S+)", re.MULTILINE)
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
# The controller counts servers only every 15 s, and each reading costs it tens of milliseconds.
_READ_EVERY = 2.0
# Long enough for the check to be sure.
_SETTLE_LIMIT = METRICS_PATIENCE + 25


class Metrics:
    """The latest reading. The allocating programs give no namespace, so their figures are known to be the test's
    only for a Fleet that is named after it: `agones.fleet(agones.namespace, ...)`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._readings: dict[str, MetricsRead] = {}
        self._names: dict[str, set[str]] = {}
        for role in _ROLES:
            self._read(role)

    def value(self, name: str, /, **labels: str) -> float:
        """The sum of the test's series that have this name and these labels."""
        samples = (each for reading in self._readings.values() for each in reading.samples)
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())

    def names(self, role: str) -> set[str]:
        """Of all that this program reports, about any namespace or none."""
        return set(self._names[role])

    def settled(self) -> Self:
        """Read again until all that the history can foretell is right, or has been reported as wrong."""
        deadline = time.monotonic() + _SETTLE_LIMIT
        while wrong := self._workspace.read(self._wrong):
            if time.monotonic() > deadline:
                seen = "\n".join(line for lines in wrong.values() for line in lines[:5])
                raise WaitFailed(f"Waited {_SETTLE_LIMIT:g} s for the metrics to be right.\nLast seen: {seen}")
            time.sleep(_READ_EVERY)
            self._workspace.recorder.raise_if_failed()
            for role in wrong:
                self._read(role)
        return self

    def _wrong(self) -> dict[str, list[str]]:
        model = self._workspace.recorder.judge.view[TrueMetrics]
        wrong: dict[str, list[str]] = {}
        for role, reading in self._readings.items():
            for figure in model.figures(reading):
                if not figure.expected.allows(figure.value) and figure.series not in model.reported.get(role, ()):
                    wrong.setdefault(role, []).append(str(figure))
        return wrong

    def _read(self, role: str) -> None:
        """Replicas are added up. A controller that is not the leader reports nothing about objects."""
        workspace = self._workspace
        pods = workspace.read(lambda: [each.view for each in workspace.world.present(SystemPodSeen.watch, Pod)])
        asked = workspace.recorder.now()
        pages = [self._page(pod) for pod in pods if pod.role == role and pod.ready and not pod.terminating]
        lines = [line for page in pages for line in _LINE.findall(page)]
        self._names[role] = {name for name, _, _ in lines}
        if pages:
            # So that the history holds all that the reading can have counted.
            workspace.recorder.catch_up(*_WATCHED)
            samples = _samples_about(workspace.namespace, lines, and_nodes=workspace.cluster.owned)
            self._readings[role] = MetricsRead(role, asked, list(samples))
            workspace.recorder.record(self._readings[role])

    def _page(self, pod: Pod) -> str:
        try:
            return self._workspace.kube.read("GET", metrics_path(pod)).decode()
        except ApiError as error:
            # A cloud's firewall often lets the API server reach only the ports of webhooks.
            if error.status in (403, 404) or not self._workspace.cluster.owned:
                raise Unsupported(f"it needs the metrics of {pod.ref}, which answers {error}") from None
            raise Inconclusive(f"Cannot read the metrics of {pod.ref}: {error}") from None


def metrics_path(pod: Pod) -> str:
    port = pod.metadata.annotations.get("prometheus.io/port", "8080")
    return PODS.path(pod.metadata.namespace, f"{pod.metadata.name}:{port}", "proxy", "metrics")


def _samples_about(namespace: str, lines: list[tuple[str, str, str]], *, and_nodes: bool) -> Iterator[Sample]:
    """Nothing that names another namespace's objects is kept, nor are the buckets of histograms."""
    for name, text, value in lines:
        if (namespace in text or (and_nodes and name == NODES)) and not name.endswith("_bucket"):
            labels = dict(_LABEL.findall(text))
            owner = labels.get("fleet_name" if name.startswith(REQUEST_DURATION) else "namespace")
            if owner == namespace or name == NODES:
                yield Sample(name, float(value), labels)
