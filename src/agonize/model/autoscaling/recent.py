"""The versions of Fleets and autoscalers that the controller can still be acting on."""

import math
from collections import deque
from dataclasses import dataclass, field

from agonize.history.events import Event, FleetAutoscalerSeen, FleetSeen, GameServerSeen, Gap, Invoked, Reconnected
from agonize.history.objects import Fleet
from agonize.model.autoscaling.specs import FleetKey, able, fleet_key, key_of
from agonize.model.coverage import repeats
from agonize.model.fleets.lag import WORST_SKEW, Horizon
from agonize.model.intents import may_edit
from agonize.model.stamps import seconds
from agonize.model.view import Model, View

# How late a watch, a cache or a log can be, in seconds of quiet.
LATE = WORST_SKEW
# The controller's cache can be late, and then our watch of what it wrote.
MEMORY = 2 * LATE
_BUSY_MEMORY = 10 * MEMORY
_CLOCK_ERROR = 2.0
_UNMEASURED_CLOCK_ERROR = 60.0
_FLEET_VERSIONS = 32
_TERMS = 8
_WATCHES = (FleetSeen.watch, FleetAutoscalerSeen.watch, GameServerSeen.watch)


@dataclass(slots=True, eq=False)
class Term:
    """The time for which one autoscaler had one spec."""

    first: FleetAutoscalerSeen
    latest: FleetAutoscalerSeen
    ended: FleetAutoscalerSeen | None = None  # the edit or the deletion
    reported: deque[int] = field(default_factory=lambda: deque(maxlen=8))  # its last desiredReplicas


@dataclass(slots=True)
class Trail:
    """The recent past of one Fleet's name, and of the autoscalers that name it. The oldest come first."""

    fleets: list[FleetSeen] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    recounted: FleetSeen | None = None  # the last version with other replicas, wanted, present or Allocated
    reached: dict[int, float] = field(default_factory=dict)  # when it was last resized to each size
    # What was current before then is no longer kept.
    fleets_lost_at: float = -math.inf
    terms_lost_at: float = -math.inf

    @property
    def fleet(self) -> FleetSeen | None:
        return self.fleets[-1] if self.fleets and not self.fleets[-1].gone else None

    @property
    def scalers(self) -> list[Term]:
        return [term for term in self.terms if term.ended is None]

    def fleets_since(self, time: float) -> list[FleetSeen | None]:
        """Each version that was current at some moment since. None stands for a time without the Fleet."""
        first = len(self.fleets)
        while first and self.fleets[first - 1].time >= time:
            first -= 1
        versions = [None if each.gone else each for each in self.fleets[max(0, first - 1) :]]
        return versions if first else [None, *versions]

    def terms_since(self, time: float) -> list[Term]:
        return [term for term in self.terms if term.ended is None or term.ended.time >= time]


class Recent(Model):
    observes = (FleetSeen, FleetAutoscalerSeen, Invoked, Gap, Reconnected)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.trails: dict[FleetKey, Trail] = {}
        self._horizon = Horizon(view.quiet, MEMORY, start=-MEMORY)
        self._interrupted_at = -math.inf
        self._forgotten: dict[FleetKey, float] = {}  # when each trail was dropped, the oldest first
        self._edits: deque[Invoked] = deque(maxlen=64)  # of autoscalers, until the watch shows them
        self._skew: float | None = None  # how far the cluster's clock is ahead of the history's, at the least

    def observe(self, event: Event) -> None:
        if isinstance(event, FleetSeen):
            self._see_fleet(event)
        elif isinstance(event, Invoked):
            if event.target.kind == "FleetAutoscaler" and event.action != "delete":
                self._edits.append(event)
        elif isinstance(event, FleetAutoscalerSeen):
            self._see_scaler(event)
        elif isinstance(event, (Gap, Reconnected)) and event.watch in _WATCHES:
            self._interrupted_at = event.time

    def horizon(self, now: float) -> float:
        """What is seen now does not rest on anything that had been replaced by then."""
        return self._horizon.advance(now)

    def blind_spot(self, key: FleetKey, since: float, *, needs_fleets: bool = True) -> str:
        """Why the trail may lack a version that was current since then, if it may."""
        coverage = self.view.coverage
        if coverage.untimed:
            return "saved output has no order between Fleets and autoscalers"
        if self._interrupted_at >= since or not all(map(coverage.current, _WATCHES[:2])):
            return "a watch was interrupted"
        if self._forgotten.get(key, -math.inf) >= since:
            return "the Fleet and its autoscalers have been deleted"
        trail = self.trails.get(key)
        if trail and (trail.terms_lost_at >= since or (needs_fleets and trail.fleets_lost_at >= since)):
            return "the Fleet or its autoscaler changed too often"
        return ""

    def may_miss_an_edit(self, namespace: str, since: float) -> bool:
        """Whether an autoscaler may have a spec that the watch has yet to show."""
        asked = (each for each in self._edits if each.time >= since and each.target.namespace == namespace)
        return self.view.coverage.observed or any(asked)

    def asked_for(self, resize: FleetSeen, since: float) -> bool:
        """Whether the harness may have made this resize. Ask while it is the latest event."""
        metadata, size, intents = resize.object.metadata, resize.object.spec.replicas, self.view.intents
        # An older request had its effect when the Fleet last came to this size.
        since = min(since, self.trails[key_of(resize)].reached.get(size, -math.inf))
        return any(
            (each.time >= since or intents.unanswered(each)) and _may_scale_to(each, size)
            for each in intents.aimed_at("Fleet", metadata.namespace, metadata.name, metadata.uid)
        )

    def cluster_times(self, since: float, until: float) -> tuple[float, float]:
        """The earliest and latest Unix time that the controller's clock can have shown in between."""
        started, skew = self.view.coverage.header.started, self._skew
        if skew is None:
            return started + since - _UNMEASURED_CLOCK_ERROR, started + until + _UNMEASURED_CLOCK_ERROR
        # Timestamps are rounded down, and a late watch looks like a slow clock.
        return started + since + min(0, skew) - _CLOCK_ERROR, started + until + max(0, skew + 1) + _CLOCK_ERROR

    def _trail(self, key: FleetKey) -> Trail:
        return self.trails.get(key) or self.trails.setdefault(key, Trail())

    def _see_fleet(self, event: FleetSeen) -> None:
        trail, before = self._trail(key_of(event)), self.view.before(event)
        # A new list shows a Fleet before it misses the older one of that name.
        if repeats(event, before) or (event.gone and trail.fleet and trail.fleet is not before):
            return
        if len(trail.fleets) > 1 and (size := trail.fleets[-1].object.spec.replicas) != (
            trail.fleets[-2].object.spec.replicas
        ):
            trail.reached[size] = trail.fleets[-1].time  # only now, so that `asked_for` saw the time before
        trail.fleets.append(event)
        if len(trail.fleets) > _FLEET_VERSIONS:
            del trail.fleets[0]
            trail.fleets_lost_at = trail.fleets[0].time
        if before is None or event.gone or _counts(before.object) != _counts(event.object):
            trail.recounted = event
        if event.gone:
            self._forget_if_over(key_of(event), event.time)

    def _see_scaler(self, event: FleetAutoscalerSeen) -> None:
        scaler, before = event.object, self.view.before(event)
        if repeats(event, before):
            return
        if event.change == "added" and (created := seconds(scaler.metadata.creation_timestamp)):
            self._skew = created - self.view.coverage.header.started - event.time
        terms = self._trail(fleet_key(before.object)).scalers if before else []
        term = next((each for each in terms if each.latest is before), None)
        if term and (event.gone or term.latest.object.spec != scaler.spec):
            term.ended, term = event, None
        if not event.gone:
            term = term or self._begin_term(event)
            term.latest = event
            if able(scaler):
                term.reported.append(scaler.status.get("desiredReplicas", 0))
        if before:
            self._forget_if_over(fleet_key(before.object), event.time)

    def _begin_term(self, event: FleetAutoscalerSeen) -> Term:
        metadata, trail = event.object.metadata, self._trail(fleet_key(event.object))
        for edit in self._edits:
            if (edit.target.namespace, edit.target.name) == (metadata.namespace, metadata.name):
                self._edits.remove(edit)
                break
        over = [term for term in trail.terms if term.ended]
        if len(over) > _TERMS and over[0].ended:
            trail.terms.remove(over[0])
            trail.terms_lost_at = max(trail.terms_lost_at, over[0].ended.time)
        trail.terms.append(Term(event, event))
        return trail.terms[-1]

    def _forget_if_over(self, key: FleetKey, now: float) -> None:
        if self.trails[key].fleet or self.trails[key].scalers:
            return
        del self.trails[key]
        self._forgotten.pop(key, None)
        self._forgotten[key] = now
        while self._forgotten[oldest := next(iter(self._forgotten))] < now - _BUSY_MEMORY:
            del self._forgotten[oldest]


def resizes(before: FleetSeen, after: FleetSeen) -> bool:
    """An autoscaler's resize is a compare-and-swap, so it was worked out from the version before it."""
    return after.change == "modified" and before.object.spec.replicas != after.object.spec.replicas


def _counts(fleet: Fleet) -> tuple[int, int, int]:
    return fleet.spec.replicas, fleet.status.replicas, fleet.status.allocated_replicas


def _may_scale_to(request: Invoked, size: int) -> bool:
    match request.request:
        case {"patch": {"spec": {"replicas": int(replicas)}}}:
            return replicas == size
    return request.action == "patch" and may_edit(request.request.get("patch"), "spec", "replicas")
