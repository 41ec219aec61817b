"""What is watched for one test, for a whole run, and of a cluster that somebody else drives."""

from collections.abc import Sequence

from agonize.cluster.kube import EVENTS, FLEET_AUTOSCALERS, FLEETS, GAME_SERVER_SETS, GAME_SERVERS, PODS, Home
from agonize.history import events
from agonize.history.objects import GAME_SERVER_LABEL
from agonize.record.pod_logs import GAME_CONTAINER_LABEL
from agonize.record.watch import WatchSource

_KINDS = {
    events.GameServerSeen.watch: GAME_SERVERS,
    events.GameServerSetSeen.watch: GAME_SERVER_SETS,
    events.FleetSeen.watch: FLEETS,
    events.FleetAutoscalerSeen.watch: FLEET_AUTOSCALERS,
    events.PodSeen.watch: PODS,
    events.KubernetesEventSeen.watch: EVENTS,
}


def run_sources(home: Home, whole_cluster: bool) -> list[WatchSource]:
    """Host ports and Agones's own health are shared between tests. Other people's Pods stay out of the record."""
    selector = GAME_SERVER_LABEL if whole_cluster else f"{GAME_SERVER_LABEL},{GAME_CONTAINER_LABEL}"
    return [WatchSource(events.PodSeen.watch, PODS.path(), selector), _agones_itself(home)]


def namespace_sources(namespace: str, home: Home) -> list[WatchSource]:
    return [*(WatchSource(watch, kind.path(namespace)) for watch, kind in _KINDS.items()), _agones_itself(home)]


def cluster_sources(namespaces: Sequence[str], home: Home) -> list[WatchSource]:
    """Of these namespaces, or of all if none is named."""
    selectors = {events.PodSeen.watch: GAME_SERVER_LABEL}
    sources = [
        WatchSource(watch, kind.path(), selectors.get(watch, ""), namespaces=namespaces)
        for watch, kind in _KINDS.items()
    ]
    return [*sources, _agones_itself(home)]


def _agones_itself(home: Home) -> WatchSource:
    return WatchSource(events.SystemPodSeen.watch, PODS.path(home.namespace), home.selector)
