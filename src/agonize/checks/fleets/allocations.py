"""A Fleet counts its allocations."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from agonize.checks.eventual import EventualCheck, Standing
from agonize.checks.fleets.refused_sets import allow_for_a_refused_set
from agonize.history.describe import title
from agonize.history.events import (
    Ended,
    Event,
    FleetSeen,
    GameServerSeen,
    GameServerSetSeen,
    Gap,
    Settled,
    SystemPodSeen,
)
from agonize.history.objects import FLEET_LABEL
from agonize.history.releases import minor_release
from agonize.model.fleets.controller import Controller
from agonize.model.fleets.families import Families, FleetFamily, latest
from agonize.model.fleets.freeze import is_frozen
from agonize.model.fleets.quotas import Quotas

_FIRST_RELEASE = (1, 59)
_WATCHES = (FleetSeen, GameServerSetSeen, GameServerSeen)
_GAP = "a gap in a watch may hide allocations"
_NOT_SEEN = "the history does not show all that a Fleet has counted"


@dataclass(slots=True)
class _Count:
    """The controller adds to the stored figure, so a history can judge from any moment at which that was at rest."""

    since: float
    counted: FleetSeen  # the first version with the present figure
    reported_then: int = 0
    entries_then: int = 0
    spoiled_by: str = ""


class AllocationsCounted(EventualCheck):
    name = "allocations-counted"
    promise = "At rest, a Fleet's `status.allocations` is the number of times that its GameServers became Allocated."
    observes = (GameServerSeen, FleetSeen, Gap)
    consults = (Families, Controller, Quotas)

    def __init__(self) -> None:
        super().__init__()
        self._counts: dict[str, _Count] = {}
        self._spoiled_at = -math.inf

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            if event.object.status.state == "Allocated" and not event.object.owner("GameServerSet"):
                self._see_stray(event)
        elif isinstance(event, FleetSeen):
            self._see_fleet(event)
        elif isinstance(event, Gap) and event.watch in (GameServerSeen.watch, GameServerSetSeen.watch):
            self._spoil(list(self._counts.values()), _GAP, event)
        elif isinstance(event, Gap) and event.watch == SystemPodSeen.watch:
            self._spoil(list(self._counts.values()), _NOT_SEEN, event)

    def standings(self) -> Iterator[Standing]:
        for seen, family in self.view[Families].fleets():
            count = self._counts[family.uid]
            reported, entries = seen.object.status.allocations, family.allocations - count.entries_then
            if not (entries or reported != count.reported_then) or not self._has_field(reported):
                continue
            wanted = count.reported_then + entries
            lapse = f"In {title(seen)}, allocations is {reported} and should be {wanted}" if reported != wanted else ""
            standing = Standing(seen, lapse, latest(count.counted, family.last_allocation), _WATCHES)
            if lapse:
                self._qualify(standing, family, count)
                allow_for_a_refused_set(standing, family, self.view)
            yield standing

    def take_stock(self, now: Event) -> None:
        """Start again from the present figure, once a Fleet whose count was spoiled has come to rest."""
        horizon, is_last = self.view[Families].horizon(now.time), isinstance(now, Settled | Ended)
        lapses = {each.key[0]: each for each in self._current() if each.lapse}
        super().take_stock(now)
        for uid, count in self._counts.items():
            family, standing = self.view[Families].by_fleet[uid], lapses.get(uid)
            upset = self.view[Controller].upset(count.since)
            if not (count.spoiled_by or upset) or family.seen is None:
                continue
            last = max(self._spoiled_at, latest(count.counted, family.last_allocation)[0].time)
            at_rest = last < horizon and not self.view[Controller].upset(horizon) and not is_frozen(family, self.view)
            at_rest &= all(self.coverage.current(each.watch) for each in _WATCHES)
            if standing and (at_rest or is_last):
                if upset:
                    self.noticed(f"{upset}. {standing.lapse}")
                elif count.spoiled_by == _GAP:
                    self.cannot_see(f"{standing.lapse}, but {_GAP}")
                if not is_last:
                    self.not_judged(standing.skip)
            if at_rest:
                self._counts[uid] = _Count(
                    horizon, count.counted, family.seen.object.status.allocations, family.allocations
                )

    def _qualify(self, standing: Standing, family: FleetFamily, count: _Count) -> None:
        if self.view[Controller].upset(count.since):
            standing.skip = "the controller may have lost its tally"
        elif count.spoiled_by or not self.coverage.current(SystemPodSeen.watch):
            standing.skip = count.spoiled_by or _NOT_SEEN
        elif is_frozen(family, self.view):  # its whole status is stale, which is reported once
            standing.skip = "a Fleet was frozen"
        elif len(family.sets) > 1 or family.last_loss:  # it may have been
            changes = (member.reported for _, member in family.members())
            standing.not_before = latest(family.editions[-1], family.last_loss, *changes)[0].time

    def _has_field(self, reported: int) -> bool:
        """An older release has none, which reads as zero."""
        if release := minor_release(self.coverage.header.system.get("version", "")):
            return release >= _FIRST_RELEASE
        return bool(reported) or not self.coverage.observed

    def _see_fleet(self, event: FleetSeen) -> None:
        uid, reported = event.object.metadata.uid, event.object.status.allocations
        if event.gone:
            self._counts.pop(uid, None)
        elif uid not in self._counts and event.change == "added":
            self._counts[uid] = _Count(event.time, event)
        elif uid not in self._counts:
            self._counts[uid] = _Count(event.time, event, reported, spoiled_by=_NOT_SEEN)
        elif reported != self._counts[uid].counted.object.status.allocations:
            self._counts[uid].counted = event

    def _see_stray(self, event: GameServerSeen) -> None:
        """Agones counts by the label, which a server outside any set may bear."""
        metadata, before = event.object.metadata, self.view.before(event)
        if (name := metadata.labels.get(FLEET_LABEL)) and not (before and before.object.status.state == "Allocated"):
            ref = f"{metadata.namespace}/{name}"
            self._spoil([each for each in self._counts.values() if each.counted.object.ref == ref], _NOT_SEEN, event)

    def _spoil(self, counts: list[_Count], reason: str, event: Event) -> None:
        for count in counts:
            count.spoiled_by, self._spoiled_at = count.spoiled_by or reason, event.time
