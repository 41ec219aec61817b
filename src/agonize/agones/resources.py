"""Agones's kinds in the Kubernetes API."""

from agonize.cluster.kube import Resource

SYSTEM_NAMESPACE = "agones-system"

GAME_SERVERS = Resource("agones.dev/v1", "GameServer", "gameservers")
GAME_SERVER_SETS = Resource("agones.dev/v1", "GameServerSet", "gameserversets")
FLEETS = Resource("agones.dev/v1", "Fleet", "fleets")
FLEET_AUTOSCALERS = Resource("autoscaling.agones.dev/v1", "FleetAutoscaler", "fleetautoscalers")
ALLOCATIONS = Resource("allocation.agones.dev/v1", "GameServerAllocation", "gameserverallocations")
ALLOCATION_POLICIES = Resource(
    "multicluster.agones.dev/v1", "GameServerAllocationPolicy", "gameserverallocationpolicies"
)
