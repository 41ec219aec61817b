"""A Fleet comes to have as many servers as it asks for, and a status that describes them."""

from collections import Counter
from collections.abc import Iterable, Iterator

from agonize.checks.fleets.census import IN_USE, CensusCheck, FleetFamily, SetFamily
from agonize.checks.fleets.eventual import Standing, latest
from agonize.history.describe import title
from agonize.history.events import FleetSeen, GameServerSeen, GameServerSetSeen
from agonize.history.objects import GameServer, ReplicaStatus
from agonize.model.strategy import is_current, rolls, surged_sizes

_LARGEST_SUM = 2**63 - 1  # where Agones stops adding
_BY_STATE = {"Ready": "readyReplicas", "Reserved": "reservedReplicas", "Allocated": "allocatedReplicas"}

# Numbers by their path in a status, such as "counters.rooms.count". A missing number is zero.
Figures = Counter[str]


class SizeConverges(CensusCheck):
    name = "size-converges"
    promise = "At rest, a Fleet has the servers that it asks for, and only those in use are of an old template."
    aspect = "size"

    def standings(self) -> Iterator[Standing]:
        sets = self.census.sets()
        for member in sets:
            if member.answerable and not member.starved(bool(self.quotas)):
                standing = Standing(
                    member.seen, _of_set(member), member.last_change, (GameServerSetSeen, GameServerSeen)
                )
                if self.coverage.observed and member.short:
                    standing.excuse = "an observed history does not show whether a quota holds it back"
                yield standing
        for family in self.census.fleets(sets):
            # A Fleet sizes its sets by what they report, so it answers only for sets that have done their part.
            if all(map(_sound, family.sets)) and (errors := _of_fleet(family, self.keeps_surge)) is not None:
                last = latest(family.last_change, *(member.last_change for member in family.sets))
                frozen = errors and family.frozen(self.keeps_surge)
                fault = "rollout-freezes-fleet" if frozen else None
                yield Standing(family.seen, errors, last, (FleetSeen, GameServerSetSeen, GameServerSeen), fault)


def _of_set(member: SetFamily) -> list[str]:
    errors = _miscount(len(member.live), member.seen.object.spec.replicas, member.count(*IN_USE))
    if unhealthy := member.count("Unhealthy"):
        errors.append(f"it has not replaced {unhealthy} Unhealthy")
    return errors


def _sound(member: SetFamily) -> bool:
    status = member.seen.object.status
    reported = status.replicas, status.allocated_replicas + status.reserved_replicas
    return member.answerable and not _of_set(member) and reported == (len(member.live), member.count(*IN_USE))


def _of_fleet(family: FleetFamily, surging: bool) -> list[str] | None:
    """None if a rollout is rightly on hold."""
    fleet = family.seen.object
    old = [member for member in family.sets if not is_current(member.seen.object, fleet)]
    if len(old) == len(family.sets):
        return ["it has no GameServerSet of its present template"]
    draining = [member for member in family.sets if member.seen.object.spec.replicas]
    surplus = 0
    if rolls(fleet) and (len(draining) > 1 or any(member.seen.object.spec.replicas for member in old)):
        if _on_hold(family, old):
            return None
        # Until every old set asks for none, a rollout leaves room for their Allocated servers but not for Reserved.
        surplus = sum(member.count("Reserved") for member in draining)
    live = sum(len(member.live) for member in family.sets)
    replicas, in_use = fleet.spec.replicas, sum(member.count(*IN_USE) for member in family.sets)
    if surging:
        current = [member.count(*IN_USE) for member in family.sets if is_current(member.seen.object, fleet)]
        sizes = surged_sizes(fleet, in_use, current)
        replicas, surplus = sizes[0], sizes[-1] - sizes[0]
    errors = _miscount(live, replicas, in_use, surplus)
    for member in old:
        if idle := len(member.live) - member.count(*IN_USE):
            errors.append(f"its old set {member.seen.object.metadata.name} has {idle} not in use")
    return errors


def _on_hold(family: FleetFamily, old: list[SetFamily]) -> bool:
    if any(len(member.live) > member.count("Ready", *IN_USE) for member in family.sets):
        return True
    # Old sets shrink one at a time, and one that cannot get down to its size keeps the others waiting.
    shrinking = [member for member in old if member.seen.object.spec.replicas]
    return len(shrinking) > 1 and any(len(member.live) > member.seen.object.spec.replicas for member in shrinking)


def _miscount(live: int, replicas: int, in_use: int, surplus: int = 0) -> list[str]:
    wanted = max(replicas, in_use)
    return [] if wanted <= live <= wanted + surplus else [f"live servers number {live} and should number {wanted}"]


class StatusConverges(CensusCheck):
    name = "status-converges"
    promise = "At rest, a GameServerSet's status sums up its GameServers, and a Fleet's status its sets."
    aspect = "status"

    def standings(self) -> Iterator[Standing]:
        sets = self.census.sets()
        yield from (self._of_set(family) for family in sets if family.answerable)
        yield from map(self._of_fleet, self.census.fleets(sets))

    def unawaited(self, standing: Standing) -> None:
        self.noticed(f"{title(standing.subject)} is held back by a quota, and its {'; '.join(standing.errors)}")

    def _of_set(self, family: SetFamily) -> Standing:
        errors = self._errors(family.seen.object.status, _count(family.servers))
        standing = Standing(family.seen, errors, family.last_change, (GameServerSetSeen, GameServerSeen))
        if errors and family.starved(bool(self.quotas)):
            standing.known_fault = "rollout-deletes-allocated"
            standing.awaited = not self.quotas
        return standing

    def _of_fleet(self, family: FleetFamily) -> Standing:
        actual = sum((_figures(member.seen.object.status) for member in family.sets), Figures())
        del actual["shutdownReplicas"]  # a Fleet has no such field
        errors = self._errors(family.seen.object.status, actual)
        fault = "rollout-freezes-fleet" if errors and family.frozen(self.keeps_surge) else None
        return Standing(family.seen, errors, family.last_change, (FleetSeen, GameServerSetSeen), fault)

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
