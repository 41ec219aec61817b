"""The numbers in the status of a set or a Fleet, and what they should be."""

from collections import Counter
from collections.abc import Iterable

from agonize.history.objects import GameServer, ReplicaStatus
from agonize.model.fleets.families import SetFamily
from agonize.model.states import IN_SERVICE

# By their path in a status, such as "counters.rooms.count". A missing number is zero.
Figures = Counter[str]


def replicas_reported(status: ReplicaStatus) -> Figures:
    return Figures(
        replicas=status.replicas,
        readyReplicas=status.ready_replicas,
        reservedReplicas=status.reserved_replicas,
        allocatedReplicas=status.allocated_replicas,
        shutdownReplicas=status.shutdown_replicas,
    )


def replicas_in(family: SetFamily) -> Figures:
    return Figures(
        replicas=family.live,
        readyReplicas=family.states["Ready"],
        reservedReplicas=family.states["Reserved"],
        allocatedReplicas=family.states["Allocated"],
        shutdownReplicas=len(family.servers) - family.live,
    )


def holdings_reported(status: ReplicaStatus) -> Figures:
    figures = Figures()
    for group, sums in (("counters", status.counters), ("lists", status.lists)):
        for name, total in (sums or {}).items():
            figures[f"{group}.{name}.count"] = total.count
            figures[f"{group}.{name}.capacity"] = total.capacity
            figures[f"{group}.{name}.allocatedCount"] = total.allocated_count
            figures[f"{group}.{name}.allocatedCapacity"] = total.allocated_capacity
    if status.players:
        figures["players.count"], figures["players.capacity"] = status.players.count, status.players.capacity
    return figures


def holdings_of(servers: Iterable[GameServer]) -> Figures:
    figures = Figures()
    for status in (each.status for each in servers if each.live):
        holdings = [(f"counters.{name}", c.count, c.capacity) for name, c in (status.counters or {}).items()]
        holdings += [(f"lists.{name}", len(v.values or ()), v.capacity) for name, v in (status.lists or {}).items()]
        for path, count, capacity in holdings:
            figures[f"{path}.count"] += count
            figures[f"{path}.capacity"] += capacity
            if status.state == "Allocated":
                figures[f"{path}.allocatedCount"] += count
                figures[f"{path}.allocatedCapacity"] += capacity
        if status.players and status.state in IN_SERVICE:
            figures["players.count"] += status.players.count
            figures["players.capacity"] += status.players.capacity
    return figures
