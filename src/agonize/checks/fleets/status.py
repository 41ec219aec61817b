"""A status comes to describe what it sums up."""

from collections import Counter
from collections.abc import Iterable, Iterator

from agonize.checks.fleets.census import CensusCheck, FleetFamily, SetFamily
from agonize.checks.fleets.eventual import Finding, title
from agonize.history.events import FleetSeen, GameServerSeen, GameServerSetSeen
from agonize.history.objects import GameServer, ReplicaStatus

_LARGEST_SUM = 2**63 - 1  # where Agones stops adding
_BY_STATE = {"Ready": "readyReplicas", "Reserved": "reservedReplicas", "Allocated": "allocatedReplicas"}

# Numbers by their path in a status, such as "counters.rooms.count". A missing number is zero.
Figures = Counter[str]


class StatusConverges(CensusCheck):
    name = "status-converges"
    promise = "At rest, a GameServerSet's status sums up its GameServers, and a Fleet's status its sets."
    aspect = "status"

    def findings(self) -> Iterator[Finding]:
        sets = self.census.sets()
        yield from (self._of_set(family) for family in sets if family.answerable)
        yield from map(self._of_fleet, self.census.fleets(sets))

    def unawaited(self, finding: Finding) -> None:
        self.noticed(f"{title(finding.subject)} is held back by a quota, and its {'; '.join(finding.errors)}")

    def _of_set(self, family: SetFamily) -> Finding:
        errors = self._errors(family.seen.object.status, _count(family.servers))
        finding = Finding(family.seen, errors, family.last_change, (GameServerSetSeen, GameServerSeen))
        if errors and family.starved(bool(self.quotas)):
            finding.known_fault = "rollout-deletes-allocated"
            finding.awaited = not self.quotas
        return finding

    def _of_fleet(self, family: FleetFamily) -> Finding:
        actual = sum((_figures(member.seen.object.status) for member in family.sets), Figures())
        del actual["shutdownReplicas"]  # a Fleet has no such field
        errors = self._errors(family.seen.object.status, actual)
        fault = "rollout-freezes-fleet" if errors and family.frozen(self.keeps_surge) else None
        return Finding(family.seen, errors, family.last_change, (FleetSeen, GameServerSetSeen), fault)

    def _errors(self, status: ReplicaStatus, actual: Figures) -> list[str]:
        reported, sums_counters = _figures(status), self.coverage.gate_may_be_on("CountsAndLists")
        return [
            f"{path} is {reported[path]} and should be {wanted}"
            for path in dict.fromkeys([*reported, *actual])
            if reported[path] != (wanted := min(actual[path], _LARGEST_SUM)) and (sums_counters or "." not in path)
        ]


def _figures(status: ReplicaStatus) -> Figures:
    figures = Figures(
        replicas=status.replicas,
        readyReplicas=status.ready_replicas,
        reservedReplicas=status.reserved_replicas,
        allocatedReplicas=status.allocated_replicas,
        shutdownReplicas=status.shutdown_replicas,
    )
    for group, sums in (("counters", status.counters), ("lists", status.lists)):
        for name, total in (sums or {}).items():
            figures[f"{group}.{name}.count"] = total.count
            figures[f"{group}.{name}.capacity"] = total.capacity
            figures[f"{group}.{name}.allocatedCount"] = total.allocated_count
            figures[f"{group}.{name}.allocatedCapacity"] = total.allocated_capacity
    return figures


def _count(servers: Iterable[GameServer]) -> Figures:
    figures = Figures()
    for server in servers:
        if not server.live:
            figures["shutdownReplicas"] += 1
            continue
        status = server.status
        figures["replicas"] += 1
        if status.state in _BY_STATE:
            figures[_BY_STATE[status.state]] += 1
        holdings = [(f"counters.{name}", c.count, c.capacity) for name, c in (status.counters or {}).items()]
        holdings += [(f"lists.{name}", len(v.values or ()), v.capacity) for name, v in (status.lists or {}).items()]
        for path, count, capacity in holdings:
            figures[f"{path}.count"] += count
            figures[f"{path}.capacity"] += capacity
            if status.state == "Allocated":
                figures[f"{path}.allocatedCount"] += count
                figures[f"{path}.allocatedCapacity"] += capacity
    return figures
