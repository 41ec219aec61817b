"""What is watched for one test, for a whole run, and of a cluster that somebody else drives."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from agonize.agones import resources
from agonize.agones.install.gates import parse_gates
from agonize.agones.recording.watch import Source
from agonize.cluster.kube import DEPLOYMENTS, EVENTS, PODS, Json, Kube
from agonize.history import events
from agonize.history.objects import GAME_SERVER_LABEL
from agonize.history.standin import STANDIN

_AGONES_ITSELF = Source(events.SystemPodSeen.watch, PODS.path(resources.SYSTEM_NAMESPACE))
_KINDS = {
    events.GameServerSeen.watch: resources.GAME_SERVERS,
    events.GameServerSetSeen.watch: resources.GAME_SERVER_SETS,
    events.FleetSeen.watch: resources.FLEETS,
    events.FleetAutoscalerSeen.watch: resources.FLEET_AUTOSCALERS,
    events.PodSeen.watch: PODS,
    events.KubernetesEventSeen.watch: EVENTS,
}

# Host ports and Agones's own health are shared between tests.
RUN_SOURCES = [Source(events.PodSeen.watch, PODS.path(), GAME_SERVER_LABEL), _AGONES_ITSELF]


@dataclass(frozen=True)
class Narrowed(Source):
    """Watches every namespace and records some, because a watch for each would have no common order."""

    namespaces: frozenset[str] = frozenset()


def namespace_sources(namespace: str) -> list[Source]:
    return [*(Source(watch, kind.path(namespace)) for watch, kind in _KINDS.items()), _AGONES_ITSELF]


def cluster_sources(namespaces: Sequence[str]) -> list[Source]:
    """Of these namespaces, or of all if none is named."""

    def source(watch: str, path: str) -> Source:
        selector = GAME_SERVER_LABEL if watch == events.PodSeen.watch else ""
        if namespaces:
            return Narrowed(watch, path, selector, namespaces=frozenset(namespaces))
        return Source(watch, path, selector)

    return [*(source(watch, kind.path()) for watch, kind in _KINDS.items()), _AGONES_ITSELF]


def observed_header(kube: Kube) -> events.Header:
    """With what the controller's Deployment tells of this Agones. The defaults of other gates are not there."""
    header = events.Header(events.FORMAT, "a watched cluster", time.time(), observed=True)
    for deployment in kube.items(DEPLOYMENTS.path(resources.SYSTEM_NAMESPACE)):
        for container in deployment["spec"]["template"]["spec"]["containers"]:
            environment = {each["name"]: each.get("value") or "" for each in container.get("env") or ()}
            if "SIDECAR_IMAGE" in environment:
                header.system = _system(deployment, container["image"])
                header.gates = parse_gates(environment.get("FEATURE_GATES", ""), known={})
                header.port_ranges = _port_ranges(environment)
    return header


def _system(deployment: Json, image: str) -> dict[str, str]:
    tag = image.partition("@")[0].rpartition("/")[2].partition(":")[2]
    chart: str = deployment["metadata"].get("labels", {}).get("chart", "")
    if chart.startswith(f"{STANDIN}-"):
        return {"name": STANDIN, "version": chart.partition("-")[2]}
    return {"name": "agones", "version": tag if tag[:1].isdigit() else chart.removeprefix("agones-") or tag}


def _port_ranges(environment: dict[str, str]) -> dict[str, tuple[int, int]]:
    try:
        named = msgspec.json.decode(environment.get("ADDITIONAL_PORT_RANGES") or "{}", type=dict[str, tuple[int, int]])
        return named | {"default": (int(environment["MIN_PORT"]), int(environment["MAX_PORT"]))}
    except (KeyError, ValueError, msgspec.DecodeError):
        return {}
