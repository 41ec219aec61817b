"""What is watched for one test, for a whole run, and of a cluster that somebody else drives."""

from collections.abc import Sequence
from dataclasses import dataclass

from agonize.cluster import resources
from agonize.cluster.kube import EVENTS, PODS
from agonize.history import events
from agonize.history.objects import GAME_SERVER_LABEL
from agonize.record.watch import Source

_OUR_GAMES = "agonize.dev/game-container"
_KINDS = {
    events.GameServerSeen.watch: resources.GAME_SERVERS,
    events.GameServerSetSeen.watch: resources.GAME_SERVER_SETS,
    events.FleetSeen.watch: resources.FLEETS,
    events.FleetAutoscalerSeen.watch: resources.FLEET_AUTOSCALERS,
    events.PodSeen.watch: PODS,
    events.KubernetesEventSeen.watch: EVENTS,
}


@dataclass(frozen=True)
class Narrowed(Source):
    """Watches every namespace and records some, because a watch for each would have no common order."""

    namespaces: frozenset[str] = frozenset()


def run_sources(home: resources.Home, whole_cluster: bool) -> list[Source]:
    """Host ports and Agones's own health are shared between tests. Other people's Pods stay out of the record."""
    selector = GAME_SERVER_LABEL if whole_cluster else f"{GAME_SERVER_LABEL},{_OUR_GAMES}"
    return [Source(events.PodSeen.watch, PODS.path(), selector), _agones_itself(home)]


def namespace_sources(namespace: str, home: resources.Home) -> list[Source]:
    return [*(Source(watch, kind.path(namespace)) for watch, kind in _KINDS.items()), _agones_itself(home)]


def cluster_sources(namespaces: Sequence[str], home: resources.Home) -> list[Source]:
    """Of these namespaces, or of all if none is named."""

    def source(watch: str, path: str) -> Source:
        selector = GAME_SERVER_LABEL if watch == events.PodSeen.watch else ""
        if namespaces:
            return Narrowed(watch, path, selector, namespaces=frozenset(namespaces))
        return Source(watch, path, selector)

    return [*(source(watch, kind.path()) for watch, kind in _KINDS.items()), _agones_itself(home)]


def _agones_itself(home: resources.Home) -> Source:
    return Source(events.SystemPodSeen.watch, PODS.path(home.namespace), home.selector)
