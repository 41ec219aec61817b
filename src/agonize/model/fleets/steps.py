"""Each time that a Fleet made or resized a set, with all that it can have gone by."""

import math
from collections import deque
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from agonize.history.events import Event, FleetSeen, GameServerSetSeen, Gap, Synced
from agonize.history.objects import GameServerSet
from agonize.model.fleets.families import Families, FleetFamily
from agonize.model.fleets.lag import AFTERLIFE, USUAL_SKEW, WORST_SKEW
from agonize.model.intents import may_edit
from agonize.model.strategy import is_current
from agonize.model.view import Model, View


class Size(NamedTuple):
    asked: int = 0
    replicas: int = 0
    ready: int = 0
    allocated: int = 0
    in_use: int = 0
    shut_down: int = 0


class Moment(NamedTuple):
    """A Fleet's sets at one place in their watch. Agones's cache is always at one of these."""

    time: float
    sizes: dict[str, Size]
    hidden: bool = False  # it stands for whatever a gap hid

    def total(self, figure: str, but: str = "") -> int:
        total = 0
        for uid, size in self.sizes.items():
            if uid != but:
                total += getattr(size, figure)
        return total


@dataclass
class Step:
    before: GameServerSetSeen | None  # None for a new set
    after: GameServerSetSeen
    fleet: FleetFamily
    siblings: list[GameServerSetSeen]
    editions: list[FleetSeen]  # of the Fleet, that can have been in force
    moments: list[Moment]  # that Agones can still have been at
    reported_ready: float  # by the Fleet
    edited_by_harness: bool
    fleet_watch_broke: bool
    held_by: list[object] = field(default_factory=list)
    _possible: tuple[int, list[tuple[FleetSeen, bool]]] | None = None

    def possible_editions(self) -> list[tuple[FleetSeen, bool]]:
        """Those that can have led to it, and whether this is their newest set.

        Only the newest set is made or grown, and it shrinks only to make room for the others.
        """
        if self._possible is None or self._possible[0] != len(self.editions):  # each check asks
            self._possible = len(self.editions), self._find_possible()
        return self._possible[1]

    def _find_possible(self) -> list[tuple[FleetSeen, bool]]:
        found = [(each, is_current(self.after.object, each.object)) for each in self.editions]
        if self.growth >= 0:
            return [(each, newest) for each, newest in found if newest]
        return [(each, newest) for each, newest in found if not newest or self._makes_room(each)]

    def _makes_room(self, edition: FleetSeen) -> bool:
        room = edition.object.spec.replicas - self.size
        return (
            room <= 0
            or any(each.hidden or room <= each.total("replicas", but=self.uid) for each in reversed(self.moments))
            or any(is_current(each.object, edition.object) for each in self.siblings)
        )

    @cached_property
    def uid(self) -> str:
        return self.after.object.metadata.uid

    @property
    def size(self) -> int:
        return self.after.object.spec.replicas

    @property
    def growth(self) -> int:
        return self.size - (self.before.object.spec.replicas if self.before else 0)

    @property
    def ready_given_up(self) -> int:
        size = size_of(self.after.object)
        return max(0, min(-self.growth, size.ready, size.ready + size.in_use - size.asked))

    def since(self, edition: FleetSeen) -> list[Moment]:
        """The status that came with an edition shows how far the controller had got by then."""
        status = edition.object.status
        if edition.time >= self.moments[0].time:
            for place, moment in enumerate(self.moments):
                if moment.hidden or moment.time > edition.time:
                    break
                if moment.total("ready") == status.ready_replicas and moment.total("replicas") == status.replicas:
                    return self.moments[place:]
        return self.moments

    def bases(self, edition: FleetSeen) -> list[Moment]:
        """The moments that the write can rest on. It is a compare-and-swap, so Agones saw this set as it was."""
        moments = self.since(edition)
        first = len(moments) - 1
        while first and (not self.before or moments[first - 1].sizes.get(self.uid) == moments[-1].sizes.get(self.uid)):
            first -= 1
        return moments[first:]


@dataclass(slots=True)
class _Log:
    moments: deque[Moment]
    claimed_until: float = -math.inf  # the harness's patches up to then have each shown as an edition
    waiting: deque[Step] = field(default_factory=deque)


class Steps(Model):
    """A step that is held gets each later edition that it can rest on, and is `ripe` once no more can come."""

    observes = (GameServerSetSeen, FleetSeen, Gap, Synced)
    consults = (Families,)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.waiting: deque[Step] = deque()
        # Both as of the latest event.
        self.taken: Step | None = None
        self.ripe: list[Step] = []
        self._families = view[Families]
        self._logs: dict[str, _Log] = {}
        self._fleet_gap_ended = -math.inf
        self._leaving: deque[tuple[float, str]] = deque()

    def hold(self, step: Step, holder: object) -> None:
        if not step.held_by:
            self.waiting.append(step)
            self._logs[step.fleet.uid].waiting.append(step)
        step.held_by.append(holder)

    def observe(self, event: Event) -> None:
        horizon, self.taken = self._families.horizon(event.time), None
        if isinstance(event, GameServerSetSeen):
            self._see_set(event, horizon)
        elif isinstance(event, FleetSeen):
            self._see_fleet(event, horizon)
        elif isinstance(event, (Gap, Synced)):
            self._see_break(event)
        self.ripe = []
        while self.waiting and self.waiting[0].after.time < horizon:
            self.ripe.append(step := self.waiting.popleft())
            self._logs[step.fleet.uid].waiting.popleft()
            self._leaving.append((event.time, step.fleet.uid))
        while self._leaving and self._leaving[0][0] < event.time - AFTERLIFE:
            _, uid = self._leaving.popleft()
            if (log := self._logs.get(uid)) and not (log.waiting or log.moments[-1].sizes or uid in self.view.fleets):
                del self._logs[uid]

    def _log(self, uid: str, event: Event) -> _Log:
        if uid not in self._logs:
            self._logs[uid] = _Log(deque([Moment(-math.inf, {})]))
            self._leaving.append((event.time, uid))
        return self._logs[uid]

    def _see_set(self, event: GameServerSetSeen, horizon: float) -> None:
        uid = event.object.metadata.uid
        if (fleet := self._families.by_set[uid].fleet) is None:
            return
        log, size = self._log(fleet.uid, event), size_of(event.object)
        moments = log.moments
        was = moments[-1].sizes.get(uid)
        if was == size and not event.gone:
            return
        while len(moments) > 1 and moments[1].time < horizon:
            moments.popleft()
        if event.change == "added" or (event.change == "modified" and was and was.asked != size.asked):
            self.taken = self._step(event, fleet, list(moments), horizon)
        sizes = {other: each for other, each in moments[-1].sizes.items() if other in fleet.sets}
        if event.gone:
            self._leaving.append((event.time, fleet.uid))
        else:
            sizes[uid] = size
        # Saved kubectl output has no time in which to get over its first list.
        if event.change in ("listed", "vanished") and not self.view.coverage.untimed:
            moments.append(Moment(event.time, sizes, hidden=True))
        moments.append(Moment(event.time, sizes))

    def _step(self, event: GameServerSetSeen, fleet: FleetFamily, moments: list[Moment], horizon: float) -> Step:
        metadata, coverage = event.object.metadata, self.view.coverage
        editions = fleet.editions_since(horizon)
        # The controller has made a set for an edition, so it has left the earlier ones behind.
        if event.change == "added":
            first = next((place for place, each in enumerate(editions) if is_current(event.object, each.object)), 0)
            del fleet.editions[:first]
        requests = self.view.intents.aimed_at("GameServerSet", metadata.namespace, metadata.name)
        return Step(
            before=self.view.before(event),
            after=event,
            fleet=fleet,
            siblings=[seen for seen, _ in fleet.members() if seen is not event],
            editions=editions,
            moments=moments,
            reported_ready=fleet.seen.object.status.ready_replicas if fleet.seen and not coverage.untimed else math.inf,
            edited_by_harness=any(each.time >= horizon for each in requests),
            fleet_watch_broke=self._fleet_gap_ended > horizon,
        )

    def _see_fleet(self, event: FleetSeen, horizon: float) -> None:
        uid = event.object.metadata.uid
        if event.gone:
            self._leaving.append((event.time, uid))
        if self._families.by_fleet[uid].editions[-1] is event:
            log = self._log(uid, event)
            earliest = self._earliest(event, log, horizon)
            for step in log.waiting:
                if step.after.time >= earliest:
                    step.editions.append(event)

    def _earliest(self, edition: FleetSeen, log: _Log, horizon: float) -> float:
        """When it can have been stored."""
        metadata = edition.object.metadata
        if edition.change != "modified":
            return -math.inf
        patches = (
            each.time
            for each in self.view.intents.aimed_at("Fleet", metadata.namespace, metadata.name, metadata.uid)
            if each.time > max(log.claimed_until, horizon) and may_edit(each.request.get("patch"), "spec")
        )
        asked = next(patches, None)
        if asked is not None:
            log.claimed_until = asked
        if not log.waiting:
            return math.inf  # no step asks
        autoscaled = any(each.object.spec.get("fleetName") == metadata.name for each in self.view.autoscalers.values())
        if autoscaled or self.view.coverage.observed:
            return min(edition.time - WORST_SKEW, asked or math.inf)
        return edition.time - USUAL_SKEW if asked is None else asked

    def _see_break(self, event: Gap | Synced) -> None:
        if event.watch == FleetSeen.watch and not self.view.coverage.unbroken(event.watch):
            self._fleet_gap_ended = event.time if isinstance(event, Synced) else math.inf
            for step in self.waiting:
                step.fleet_watch_broke = True
        elif event.watch == GameServerSetSeen.watch and isinstance(event, Gap):
            for log in self._logs.values():
                sizes = log.moments[-1].sizes
                log.moments += Moment(event.time, sizes, hidden=True), Moment(event.time, sizes)


def size_of(server_set: GameServerSet) -> Size:
    status = server_set.status
    allocated = status.allocated_replicas
    figures = status.replicas, status.ready_replicas, allocated, allocated + status.reserved_replicas
    return Size(server_set.spec.replicas, *figures, status.shutdown_replicas)
