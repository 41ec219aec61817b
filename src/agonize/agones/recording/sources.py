"""What is watched for one test, and for a whole run."""

from agonize.agones import resources
from agonize.agones.recording.watch import Source
from agonize.cluster.kube import EVENTS, PODS
from agonize.history import events
from agonize.history.objects import GAME_SERVER_LABEL

_AGONES_ITSELF = Source(events.SystemPodSeen.watch, PODS.path(resources.SYSTEM_NAMESPACE))

# Host ports and Agones's own health are shared between tests.
RUN_SOURCES = [Source(events.PodSeen.watch, PODS.path(), GAME_SERVER_LABEL), _AGONES_ITSELF]


def namespace_sources(namespace: str) -> list[Source]:
    kinds = {
        events.GameServerSeen.watch: resources.GAME_SERVERS,
        events.GameServerSetSeen.watch: resources.GAME_SERVER_SETS,
        events.FleetSeen.watch: resources.FLEETS,
        events.FleetAutoscalerSeen.watch: resources.FLEET_AUTOSCALERS,
        events.PodSeen.watch: PODS,
        events.KubernetesEventSeen.watch: EVENTS,
    }
    return [*(Source(watch, kind.path(namespace)) for watch, kind in kinds.items()), _AGONES_ITSELF]
