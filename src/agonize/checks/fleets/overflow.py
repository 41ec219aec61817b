"""Allocated servers that a set no longer wants are marked, so that their games can wind down."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from agonize.checks.eventual import EventualCheck, Standing
from agonize.history.describe import title
from agonize.history.events import Event, FleetSeen, GameServerSeen, GameServerSetSeen
from agonize.history.objects import LAST_ALLOCATED_ANNOTATION, AllocationOverflow, GameServer
from agonize.model import states
from agonize.model.coverage import follows_directly
from agonize.model.fleets.families import Families, SetFamily, latest
from agonize.model.fleets.lag import WORST_SKEW
from agonize.model.strategy import is_current

_WATCHES = (GameServerSetSeen, GameServerSeen)


@dataclass(slots=True)
class _Excesses:
    """By how much a set's status has had more Allocated servers than it asks for, lately."""

    since: list[tuple[float, int]] = field(default_factory=list)
    listed_at: float = -math.inf  # what came before that is not known
    marking: GameServerSeen | None = None  # one that none of them allows
    marked: int = 0  # by then
    unmarking: GameServerSeen | None = None  # the last version to lose a mark, or to give one another value

    def note(self, time: float, excess: int) -> None:
        if not self.since or self.since[-1][1] != excess:
            self.since.append((time, excess))
        if self.marking and excess >= self.marked and time - self.marking.time <= WORST_SKEW:
            self.marking = None

    def most(self, horizon: float) -> int:
        while len(self.since) > 1 and self.since[1][0] < horizon:
            del self.since[0]
        return max(excess for _, excess in self.since)


class OverflowMarked(EventualCheck):
    name = "overflow-marked"
    promise = "Allocated GameServers beyond a set's replicas get its overflow labels and annotations, and keep them."
    observes = (GameServerSeen, GameServerSetSeen, FleetSeen)
    consults = (Families,)

    def __init__(self) -> None:
        super().__init__()
        self._excesses: dict[str, _Excesses] = {}  # of the sets that have marks

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            if (self._excesses or self.coverage.untimed) and (before := self.view.before(event)):
                old, new = before.object.metadata, event.object.metadata
                if old.labels != new.labels or old.annotations != new.annotations:
                    self._see_relabelling(before, event)
        elif isinstance(event, GameServerSetSeen):
            self._see_set(event)
        elif isinstance(event, FleetSeen) and (earlier := self.view.before(event)):
            self._see_fleet(earlier, event)

    def standings(self) -> Iterator[Standing]:
        for uid, excesses in self._excesses.items():
            seen, family = self.view.sets[uid], self.view[Families].by_set[uid]
            spec, marks = seen.object.spec, _marks_of(seen)
            # Agones goes by the status, and a wrong status is another check's business.
            excess = min(seen.object.status.allocated_replicas, family.states["Allocated"]) - spec.replicas
            if marks and excess > 0:
                marked = self._marked(family, marks)
                lapse = f"{title(seen)} has marked {len(marked)} servers and should mark {excess}"
                causes = latest(family.editions[-1], family.reported, family.moved, excesses.unmarking)
                yield Standing(seen, lapse if len(marked) < excess else "", causes, _WATCHES)
            if excesses.marking:
                lapse = f"{title(seen)} marked {excesses.marked} servers, which is more than were beyond its replicas"
                yield Standing(seen, lapse, (excesses.marking,), _WATCHES, topic="too many")

    def _see_set(self, event: GameServerSetSeen) -> None:
        server_set, uid = event.object, event.object.metadata.uid
        if event.gone or server_set.terminating or not _marks_of(event):
            self._excesses.pop(uid, None)
            return
        excesses = self._excesses.get(uid) or self._excesses.setdefault(uid, _Excesses())
        if event.change == "listed":
            excesses.listed_at, excesses.marking = event.time, None
        excesses.note(event.time, max(0, server_set.status.allocated_replicas - server_set.spec.replicas))
        excesses.most(self.view[Families].horizon(event.time))

    def _see_fleet(self, before: FleetSeen, after: FleetSeen) -> None:
        if before.object.spec.allocation_overflow != after.object.spec.allocation_overflow:
            members = self.view[Families].by_fleet[after.object.metadata.uid].members()
            if any(is_current(seen.object, after.object) for seen, _ in members):
                self.noticed(f"{title(after)} has a new allocationOverflow, which waits for its next template")

    def _see_relabelling(self, before: GameServerSeen, after: GameServerSeen) -> None:
        if (family := self.view[Families].of(before.object)) is None:
            return
        # A history with no times does not tell which marks the set had by then.
        for marks in filter(None, map(_marks_of, family.editions if self.coverage.untimed else family.editions[-1:])):
            if _bears(before.object, marks):
                if family.uid in self._excesses and not _bears(after.object, marks):
                    self._excesses[family.uid].unmarking = after
                if self._judge_kept(before, after, marks):
                    return
            elif family.uid in self._excesses and _bears(after.object, marks):
                self._judge_marking(before, after, family, marks)

    def _judge_kept(self, before: GameServerSeen, after: GameServerSeen, marks: AllocationOverflow) -> bool:
        """Whether one was lost. Only keys count: an allocation, the SDK or an edit may give a mark another value."""
        new = after.object.metadata
        lost = [("label", key) for key in marks.labels or () if key not in new.labels]
        lost += [("annotation", key) for key in marks.annotations or () if key not in new.annotations]
        for kind, key in lost:
            if self.view.intents.may_have_edited(new, "metadata", f"{kind}s", key):
                continue
            finding, writer = f"{title(after)} lost its overflow {kind} {key}", states.known_writer(before, after)
            if writer in states.AGONES or not (writer or self.coverage.observed):
                self.judged()
                self.violated(after.object.ref, f"{finding}.", before, after)
            elif not writer:
                self.cannot_tell(f"{finding}, and the writer is not known")
            return True
        return False

    def _judge_marking(
        self, before: GameServerSeen, after: GameServerSeen, family: SetFamily, marks: AllocationOverflow
    ) -> None:
        excesses, horizon = self._excesses[family.uid], self.view[Families].horizon(after.time)
        if excesses.marking or family.states["Allocated"] <= (most := excesses.most(horizon)):
            return
        if len(marked := self._marked(family, marks)) <= most:
            return
        # On a cache that lacks its own marks, Agones marks the same servers again only if their order is fixed.
        spec = family.editions[-1].object.spec
        nodes = {each.object.status.node_name for each in family.servers.values()}
        fixed_order = spec.scheduling == "Packed" and not spec.priorities and len(nodes) == 1
        known = [each for each in marked if each.object.version < before.object.version or each.time < horizon]
        if self._may_be_by_another(before, after, marks) or excesses.listed_at > horizon:
            self.not_judged("the history does not show why a server was marked")
        elif fixed_order or len(known) >= most:
            excesses.marking, excesses.marked = after, len(marked)
        else:
            self.not_judged("Agones may not have seen its own marks")

    def _may_be_by_another(self, before: GameServerSeen, after: GameServerSeen, marks: AllocationOverflow) -> bool:
        old, new = before.object.metadata, after.object.metadata
        return (
            self.coverage.observed
            or not follows_directly(after)
            or old.annotations.get(LAST_ALLOCATED_ANNOTATION) != new.annotations.get(LAST_ALLOCATED_ANNOTATION)
            or any(key.startswith("agones.dev/sdk-") for key in (marks.labels or {}) | (marks.annotations or {}))
            or self.view.intents.may_have_edited(new, "metadata")
        )

    def _marked(self, family: SetFamily, marks: AllocationOverflow) -> list[GameServerSeen]:
        """Like Agones, this counts a marked server that is being deleted."""
        servers = self.view[Families].servers(family)
        return [each for each in servers if each.object.status.state == "Allocated" and _bears(each.object, marks)]


def _marks_of(seen: GameServerSetSeen) -> AllocationOverflow | None:
    marks = seen.object.spec.allocation_overflow
    return marks if marks and (marks.labels or marks.annotations) else None


def _bears(server: GameServer, marks: AllocationOverflow) -> bool:
    labelled = (marks.labels or {}).items() <= server.metadata.labels.items()
    return labelled and (marks.annotations or {}).items() <= server.metadata.annotations.items()
