"""A status comes to describe what it sums up."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from agonize.checks.base import Check
from agonize.checks.coverage import Coverage, repeats
from agonize.history.events import Event, FleetSeen, GameServerSeen, GameServerSetSeen, Header, Seen, Settled
from agonize.history.objects import GameServer, ReplicaStatus

# Agones looks at everything again every 30 seconds, so by then even a missed change must show.
QUIET_SECONDS = 35

_LARGEST_SUM = 2**63 - 1  # where Agones stops adding
_BY_STATE = {"Ready": "readyReplicas", "Reserved": "reservedReplicas", "Allocated": "allocatedReplicas"}

# Numbers by their path in a status, such as "counters.rooms.count". A missing number is zero.
Figures = Counter[str]


@dataclass(slots=True)
class _Family:
    """A set and its servers, or a Fleet and its sets."""

    head: GameServerSetSeen | FleetSeen | None = None
    members: dict[str, Any] = field(default_factory=dict)
    last_change: Seen | None = None
    errors: list[str] | None = None  # worked out when needed, and forgotten at each change

    def touch(self, event: Seen) -> None:
        self.last_change = event
        self.errors = None


class StatusConverges(Check):
    name = "status-converges"
    promise = "At rest, a GameServerSet's status sums up its GameServers, and a Fleet's status its sets."
    observes = (Header, GameServerSeen, GameServerSetSeen, FleetSeen, Settled, *Coverage.EVENTS)

    def __init__(self) -> None:
        super().__init__()
        self._coverage = Coverage()
        self._families: dict[str, _Family] = {}
        self._owner_of: dict[str, str] = {}
        self._sums_counters = True
        self._settled = False
        self._reported: set[str] = set()

    def observe(self, event: Event) -> None:
        match event:
            case GameServerSeen():
                self._see_member(event, "GameServerSet")
            case GameServerSetSeen():
                self._see_head(event)
                self._see_member(event, "Fleet")
            case FleetSeen():
                self._see_head(event)
            case Settled():
                self._settled = True
                self._judge(event)
            case Header():
                self._sums_counters = event.gates.get("CountsAndLists", True)
            case _:
                self._coverage.observe(event)

    def awaited(self) -> list[str]:
        return [
            f"{_title(head)} to correct its status: {errors[0]}"
            for head, family in self._answerable()
            if (errors := self._errors(head, family))
        ]

    def finish(self) -> None:
        if not self._settled:
            self._judge(None)

    def _see_head(self, event: GameServerSetSeen | FleetSeen) -> None:
        uid = event.object.metadata.uid
        family = self._family(uid)
        if not repeats(event, family.head):
            family.head = None if event.gone else event
            family.touch(event)
            self._tidy(uid)

    def _see_member(self, event: Seen, owner_kind: str) -> None:
        uid = event.object.metadata.uid
        owner = None if event.gone else event.object.owner(owner_kind)
        former = self._owner_of.get(uid)
        if former is not None and (owner is None or owner.uid != former):
            del self._owner_of[uid], self._families[former].members[uid]
            self._families[former].touch(event)
            self._tidy(former)
        if owner is not None:
            family = self._family(owner.uid)
            if not repeats(event, family.members.get(uid)):
                self._owner_of[uid] = owner.uid
                family.members[uid] = event
                family.touch(event)

    def _family(self, uid: str) -> _Family:
        return self._families.get(uid) or self._families.setdefault(uid, _Family())

    def _tidy(self, uid: str) -> None:
        family = self._families[uid]
        if family.head is None and not family.members:
            del self._families[uid]

    def _answerable(self) -> Iterable[tuple[GameServerSetSeen | FleetSeen, _Family]]:
        for family in self._families.values():
            head = family.head
            if head is None or head.object.terminating:
                continue
            # A server that is being deleted does not wake its set, even at a resync, until it is gone.
            members = family.members.values()
            asleep = isinstance(head, GameServerSetSeen) and members and all(m.object.terminating for m in members)
            if not asleep:
                yield head, family

    def _errors(self, head: GameServerSetSeen | FleetSeen, family: _Family) -> list[str]:
        if family.errors is None:
            members = [member.object for member in family.members.values()]
            reported = _figures(head.object.status)
            if isinstance(head, FleetSeen):
                actual = sum((_figures(member.status) for member in members), Figures())
                del actual["shutdownReplicas"]  # a Fleet has no such field
            else:
                actual = _count(members)
            family.errors = [
                f"{path} is {reported[path]} and should be {wanted}"
                for path in dict.fromkeys([*reported, *actual])
                if reported[path] != (wanted := min(actual[path], _LARGEST_SUM))
                and (self._sums_counters or "." not in path)
            ]
        return family.errors

    def _judge(self, settled: Settled | None) -> None:
        for head, family in self._answerable():
            self.judged()
            title, errors = _title(head), "; ".join(self._errors(head, family))
            members = GameServerSetSeen if isinstance(head, FleetSeen) else GameServerSeen
            last = family.last_change or head
            if not (self._coverage.current(head.watch) and self._coverage.current(members.watch)):
                self.cannot_tell(f"a gap in a watch hides what the status of {title} should be")
            elif not errors:
                continue
            elif settled is None:
                self.cannot_tell(f"the history stops before {title} had time to settle: {errors}")
            elif (quiet := settled.time - last.time) <= QUIET_SECONDS:
                self.cannot_tell(f"{title} had only {quiet:.0f} s of quiet in which to settle: {errors}")
            elif head.object.metadata.uid not in self._reported:
                self._reported.add(head.object.metadata.uid)
                message = f"The status of {title} is still wrong after {quiet:.0f} s of quiet: {errors}."
                self.violated(head.object.ref, message, head, *([] if last is head else [last]), settled)


def _title(head: GameServerSetSeen | FleetSeen) -> str:
    return f"{type(head.object).__name__} {head.object.ref}"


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
