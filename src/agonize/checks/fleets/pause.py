"""A rolling update to a template that does not work stops before the Fleet is empty."""

from dataclasses import dataclass, field

from agonize.checks.base import Check
from agonize.history.events import Event, FleetSeen, GameServerSetSeen, Invoked
from agonize.history.objects import Fleet, ReplicaStatus
from agonize.model.coverage import CUT_SHORT
from agonize.model.strategy import is_current, max_surge, max_unavailable, rolls

# A further edit of the Fleet may explain a step, and its watch may show it this much later.
_LAG_SECONDS = 2


@dataclass(slots=True)
class _Emptying:
    edit: FleetSeen
    new_set: GameServerSetSeen
    before: GameServerSetSeen
    after: GameServerSetSeen


@dataclass(slots=True)
class _Rollout:
    fleet: Fleet | None = None
    # The last change to the Fleet's spec, if it began a rollout that can pause. With no times, earlier ones too.
    edits: list[FleetSeen] = field(default_factory=list)
    sets: dict[str, GameServerSetSeen] = field(default_factory=dict)
    unproven: set[str] = field(default_factory=set)  # sets that have never reported a working server
    emptying: _Emptying | None = None


class RolloutPauses(Check):
    name = "rollout-pauses"
    promise = "A rolling update does not give up a Fleet's last Ready GameServers before any new one is Ready."
    observes = (FleetSeen, GameServerSetSeen, Invoked)

    def __init__(self) -> None:
        self._rollouts: dict[str, _Rollout] = {}
        self._edited_sets: set[str] = set()

    def observe(self, event: Event) -> None:
        match event:
            case GameServerSetSeen():
                self._see_set(event)
            case FleetSeen():
                self._see_fleet(event)
            case Invoked() if event.target.kind == "GameServerSet":
                self._edited_sets.add(event.target.name)

    def finish(self) -> None:
        for rollout in self._rollouts.values():
            if rollout.emptying is not None:
                self._report(rollout.emptying)

    def _see_fleet(self, event: FleetSeen) -> None:
        fleet = event.object
        rollout = self._rollouts.setdefault(fleet.metadata.uid, _Rollout())
        before, rollout.fleet = rollout.fleet, fleet
        if before is not None and before.metadata.generation != fleet.metadata.generation:
            if not self.coverage.untimed or _may_explain_a_step(before, fleet):
                rollout.edits.clear()
            if _can_pause(before, fleet):
                rollout.edits.append(event)
            if rollout.emptying is not None and event.time - rollout.emptying.after.time <= _LAG_SECONDS:
                rollout.emptying = None
        if event.gone and not self.coverage.untimed:
            rollout.fleet, rollout.edits = None, []
            self._tidy(fleet.metadata.uid)

    def _see_set(self, event: GameServerSetSeen) -> None:
        server_set, uid = event.object, event.object.metadata.uid
        owner = server_set.owner("Fleet")
        if owner is None:
            return
        rollout = self._rollouts.setdefault(owner.uid, _Rollout())
        before = rollout.sets.pop(uid, None)
        if event.change == "added":
            rollout.unproven.add(uid)
        if event.gone or event.change == "listed" or _working(server_set.status):
            rollout.unproven.discard(uid)
        if event.gone:
            self._tidy(owner.uid)
            return
        rollout.sets[uid] = event
        if not rollout.edits or not rollout.unproven or len(rollout.sets) != 2:
            return
        self.judged()
        if before is not None and event.change == "modified" and _gives_up(before, event):
            [new_set] = (other for other in rollout.sets.values() if other is not event)
            edit = next((edit for edit in rollout.edits if is_current(new_set.object, edit.object)), None)
            if (
                edit is not None
                and rollout.emptying is None
                and new_set.object.metadata.uid in rollout.unproven
                and new_set.object.spec.replicas >= max_unavailable(edit.object)
                and server_set.metadata.name not in self._edited_sets
            ):
                rollout.emptying = _Emptying(edit, new_set, before, event)

    def _tidy(self, uid: str) -> None:
        rollout = self._rollouts[uid]
        if rollout.fleet is None and not rollout.sets and rollout.emptying is None:
            del self._rollouts[uid]

    def _report(self, emptying: _Emptying) -> None:
        ref = emptying.edit.object.ref
        finding = f"Fleet {ref} gave up its last Ready servers, though no server of its new template had been Ready"
        if self.coverage.observed:
            self.cannot_tell(f"{finding}, and an observed history does not show who resized the set")
        elif not self.coverage.unbroken(FleetSeen.watch):
            self.hidden_by_gap(f"{finding}, and a gap in the watch of Fleets may hide why")
        elif not self.coverage.ended:
            self.cannot_tell(f"{finding}, and {CUT_SHORT}")
        else:
            self.violated(ref, f"{finding}.", emptying.edit, emptying.new_set, emptying.before, emptying.after)


def _can_pause(before: Fleet, after: Fleet) -> bool:
    """Only the template changed, in a Fleet at rest with Ready servers to spare."""
    return (
        before.spec.template != after.spec.template
        and before.spec.replicas == after.spec.replicas == _working(after.status)
        and rolls(after)
        # The first step is taken on trust, and a rollout pauses once as many new servers are pending as may be lost.
        and max_unavailable(after) < after.status.ready_replicas
        and max_unavailable(after) <= max_surge(after)
    )


def _may_explain_a_step(before: Fleet, after: Fleet) -> bool:
    return after.spec.replicas < before.spec.replicas or after.spec.strategy != before.spec.strategy


def _working(status: ReplicaStatus) -> int:
    return status.ready_replicas + status.reserved_replicas + status.allocated_replicas


def _gives_up(before: GameServerSetSeen, after: GameServerSetSeen) -> bool:
    """The set had Ready servers, and now has room only for those in use."""
    status = after.object.status
    in_use = status.allocated_replicas + status.reserved_replicas
    return status.ready_replicas > 0 and after.object.spec.replicas <= in_use < before.object.spec.replicas
