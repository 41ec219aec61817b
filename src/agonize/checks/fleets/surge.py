"""A rolling update adds no more servers at a time than its Fleet allows."""

from collections import deque
from dataclasses import dataclass, field

from agonize.checks.base import Check
from agonize.history.events import Event, FleetSeen, GameServerSetSeen, Gap, Invoked
from agonize.model.coverage import CUT_SHORT
from agonize.model.strategy import keeps_surge, max_surge, rolls

# How stale a view of its other sets the controller may have had when it created one.
_CACHE_LAG_SECONDS = 2


@dataclass(slots=True)
class _Member:
    """A set, and the least that its siblings have asked for, reported and held since this version of it.

    The controller's write to a set rests on the version before, so it saw the siblings at some moment since.
    """

    seen: GameServerSetSeen
    asked: int
    reported: int
    held: int


@dataclass(slots=True)
class _Trough:
    """The least that a Fleet's sets have held so lately that the controller may have seen nothing newer."""

    present: int = 0
    past: deque[tuple[int, float]] = field(default_factory=deque)  # rising figures, and when each ended

    def move(self, held: int, time: float) -> None:
        if held > self.present:
            self.past.append((self.present, time))
        while self.past and self.past[-1][0] >= held:
            self.past.pop()
        self.present = held

    def least(self, time: float) -> int:
        return next((held for held, ended in self.past if time - ended <= _CACHE_LAG_SECONDS), self.present)


@dataclass(slots=True)
class _Step:
    figure: int
    evidence: tuple[GameServerSetSeen, ...]


@dataclass(slots=True)
class _Rollouts:
    """A Fleet's worst steps, against its widest limits: no watch tells which version of it a step rested on."""

    fleet: FleetSeen | None = None  # the version with the highest ceiling
    surge: int = 0
    ceiling: int = 0
    always_rolls: bool = True
    gone: bool = False
    members: dict[str, _Member] = field(default_factory=dict)
    wanting_since: float | None = None  # since when its sets have asked for any server
    trough: _Trough = field(default_factory=_Trough)
    longest: _Step | None = None
    highest: _Step | None = None
    peak: int = 0


class SurgeBounded(Check):
    name = "surge-bounded"
    promise = "A rolling update grows the new set by at most maxSurge at a time, and not past replicas plus maxSurge."
    observes = (FleetSeen, GameServerSetSeen, Invoked, Gap)

    def __init__(self) -> None:
        self._fleets: dict[str, _Rollouts] = {}
        self._edited_sets: set[str] = set()

    def observe(self, event: Event) -> None:
        match event:
            case GameServerSetSeen():
                self._see_set(event)
            case FleetSeen():
                self._see_fleet(event)
            case Invoked() if event.target.kind == "GameServerSet":
                self._edited_sets.add(event.target.name)
            case Gap(watch=GameServerSetSeen.watch):
                for rollouts in self._fleets.values():
                    rollouts.members.clear()
                    rollouts.wanting_since, rollouts.trough = None, _Trough()

    def finish(self) -> None:
        for rollouts in self._fleets.values():
            self._judge(rollouts)

    def _see_fleet(self, event: FleetSeen) -> None:
        fleet = event.object
        rollouts = self._rollouts(fleet.metadata.uid)
        if rollouts.fleet is None or rollouts.fleet.object.metadata.generation != fleet.metadata.generation:
            surge = max_surge(fleet)
            rollouts.surge = max(rollouts.surge, surge)
            rollouts.always_rolls &= rolls(fleet)
            if fleet.spec.replicas + surge >= rollouts.ceiling:
                rollouts.fleet, rollouts.ceiling = event, fleet.spec.replicas + surge
        rollouts.gone = event.gone
        self._retire_if_over(fleet.metadata.uid)

    def _see_set(self, event: GameServerSetSeen) -> None:
        owner = event.object.owner("Fleet")
        if owner is None:
            return
        rollouts = self._rollouts(owner.uid)
        members = rollouts.members
        before = members.pop(event.object.metadata.uid, None)
        asked = sum(member.seen.object.spec.replicas for member in members.values())
        reported = sum(member.seen.object.status.replicas for member in members.values())
        held = sum(_held(member.seen) for member in members.values())
        if not event.gone:
            see_step = self._see_kept_surge if keeps_surge(self.coverage.header.gates) else self._see_growth
            see_step(rollouts, before, event)
            members[event.object.metadata.uid] = _Member(event, asked, reported, held)
            if asked and event.object.spec.replicas:
                rollouts.peak = max(rollouts.peak, reported + event.object.status.replicas)
            asked += event.object.spec.replicas
            reported += event.object.status.replicas
            held += _held(event)
        for member in members.values():
            member.asked = min(member.asked, asked - member.seen.object.spec.replicas)
            member.reported = min(member.reported, reported - member.seen.object.status.replicas)
            member.held = min(member.held, held - _held(member.seen))
        rollouts.trough.move(held, event.time)
        if not asked:
            rollouts.wanting_since = None
        elif rollouts.wanting_since is None:
            rollouts.wanting_since = event.time
        self._retire_if_over(owner.uid)

    def _see_growth(self, rollouts: _Rollouts, before: _Member | None, after: GameServerSetSeen) -> None:
        """Once no old set asks for a server, the new one may jump to its full size."""
        size = after.object.spec.replicas
        evidence: tuple[GameServerSetSeen, ...]
        if after.change == "added" and rollouts.wanting_since is not None:
            if not self.coverage.untimed and after.time - rollouts.wanting_since <= _CACHE_LAG_SECONDS:
                return
            growth, total, evidence = size, size, (after,)
        elif after.change == "modified" and before is not None and before.asked:
            growth, total = size - before.seen.object.spec.replicas, size + before.reported
            evidence = (before.seen, after)
        else:
            return
        self._note_step(rollouts, growth, total, evidence)

    def _see_kept_surge(self, rollouts: _Rollouts, before: _Member | None, after: GameServerSetSeen) -> None:
        """The new set may take at once all the room that the old ones leave, and no more while they hold a server."""
        size = after.object.spec.replicas
        if after.change == "added" and (held := rollouts.trough.least(after.time)):
            self._note_step(rollouts, size, size + held, (after,))
        elif after.change == "modified" and before is not None and before.held:
            self._note_step(rollouts, size - before.seen.object.spec.replicas, size + before.held, (before.seen, after))

    def _note_step(self, rollouts: _Rollouts, growth: int, total: int, evidence: tuple[GameServerSetSeen, ...]) -> None:
        if growth <= 0 or evidence[-1].object.metadata.name in self._edited_sets:
            return
        if rollouts.longest is None or growth > rollouts.longest.figure:
            rollouts.longest = _Step(growth, evidence)
        if rollouts.highest is None or total > rollouts.highest.figure:
            rollouts.highest = _Step(total, evidence)

    def _rollouts(self, uid: str) -> _Rollouts:
        return self._fleets.get(uid) or self._fleets.setdefault(uid, _Rollouts())

    def _retire_if_over(self, uid: str) -> None:
        rollouts = self._fleets[uid]
        if rollouts.gone and not rollouts.members and not self.coverage.untimed:
            self._judge(self._fleets.pop(uid))

    def _judge(self, rollouts: _Rollouts) -> None:
        fleet, longest, highest = rollouts.fleet, rollouts.longest, rollouts.highest
        if fleet is None or longest is None or highest is None or not rollouts.always_rolls:
            return
        self.judged()
        name = f"Fleet {fleet.object.ref}"
        if longest.figure > rollouts.surge and not keeps_surge(self.coverage.header.gates):
            step, finding = longest, f"{name} grew a set by {longest.figure}, with a maxSurge of {rollouts.surge}"
        elif highest.figure > rollouts.ceiling:
            step, finding = highest, f"{name} grew to {highest.figure}, past its limit of {rollouts.ceiling}"
        else:
            if rollouts.peak > rollouts.ceiling:
                self.noticed(f"{name} had {rollouts.peak} servers, where replicas plus maxSurge is {rollouts.ceiling}")
            return
        if self.coverage.observed:
            self.cannot_tell(f"{finding}, and an observed history does not show who resized the set")
        elif not self.coverage.unbroken(FleetSeen.watch):
            self.hidden_by_gap(f"{finding}, and a gap in the watch of Fleets may hide a wider limit")
        elif not (self.coverage.ended or rollouts.gone):
            self.cannot_tell(f"{finding}, and {CUT_SHORT}")
        else:
            self.violated(fleet.object.ref, f"{finding}.", fleet, *step.evidence)


def _held(event: GameServerSetSeen) -> int:
    """A set takes up room for servers that it has yet to create, and for those that it cannot remove."""
    return max(event.object.spec.replicas, event.object.status.replicas)
