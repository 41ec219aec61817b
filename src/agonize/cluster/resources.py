"""Agones's kinds in the Kubernetes API."""

from typing import NamedTuple

from agonize.cluster.kube import Resource

SYSTEM_NAMESPACE = "agones-system"


class Home(NamedTuple):
    """Where Agones's own Pods are. In somebody else's cluster they may share a namespace."""

    namespace: str = SYSTEM_NAMESPACE
    selector: str = ""


GAME_SERVERS = Resource("agones.dev/v1", "GameServer", "gameservers")
GAME_SERVER_SETS = Resource("agones.dev/v1", "GameServerSet", "gameserversets")
FLEETS = Resource("agones.dev/v1", "Fleet", "fleets")
FLEET_AUTOSCALERS = Resource("autoscaling.agones.dev/v1", "FleetAutoscaler", "fleetautoscalers")
ALLOCATIONS = Resource("allocation.agones.dev/v1", "GameServerAllocation", "gameserverallocations")
ALLOCATION_POLICIES = Resource(
    "multicluster.agones.dev/v1", "GameServerAllocationPolicy", "gameserverallocationpolicies"
)
