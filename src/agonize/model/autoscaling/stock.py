"""What each Fleet's servers hold, now and a short while ago, as the controller's cache may show them."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from agonize.history.events import Event, FleetAutoscalerSeen, FleetSeen, GameServerSeen
from agonize.history.objects import FLEET_LABEL, Counter, Fleet, ValueList
from agonize.model.autoscaling.outcome import Sync
from agonize.model.autoscaling.recent import Recent
from agonize.model.autoscaling.specs import FleetKey, key_of
from agonize.model.fleets.families import IN_USE
from agonize.model.fleets.ranking import held
from agonize.model.states import BEFORE_READY, CONTROLLER
from agonize.model.view import Model, View

_CHANGES = 128
# Servers times changes. Beyond this the model gives up.
_MOST_WORK = 20_000


class Holding(NamedTuple):
    """All of a server that bears on scaling down."""

    state: str  # empty until it is Ready, and so is its node
    terminating: bool
    node: str
    counters: dict[str, Counter] | None
    lists: dict[str, ValueList] | None
    owner: str

    @property
    def leaving(self) -> bool:
        return self.terminating or self.state == "Shutdown"

    @property
    def in_use(self) -> bool:
        return self.state in IN_USE and not self.terminating


class _Change(NamedTuple):
    time: float
    uid: str
    before: Holding | None
    scales_down: bool  # the controller shut down a server that was Ready or starting


@dataclass(slots=True)
class _Shelf:
    latest: GameServerSeen  # the last that changed anything
    servers: dict[str, Holding] = field(default_factory=dict)
    changes: deque[_Change] = field(default_factory=lambda: deque(maxlen=_CHANGES))


class Stock(Model):
    observes = (GameServerSeen, FleetSeen, FleetAutoscalerSeen)
    consults = (Recent,)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._trails = view[Recent].trails
        self._shelves: dict[FleetKey, _Shelf] = {}
        self._empty: set[FleetKey] = set()

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see(event)
        elif isinstance(event, (FleetSeen, FleetAutoscalerSeen)) and event.gone:
            for key in self._empty - self._trails.keys():
                self._drop(key)

    def last_change(self, key: FleetKey) -> GameServerSeen | None:
        return shelf.latest if (shelf := self._shelves.get(key)) else None

    def pictures(self, fleet: FleetSeen, kind: str, key: str, sync: Sync) -> list[list[Holding]] | None:
        """Each way in which a sync can have seen the Fleet's servers, the oldest first. None if there are too many."""
        shelf = self._shelves.get(key_of(fleet))
        if shelf is None or sync.at_rest:
            return [list(shelf.servers.values()) if shelf else []]
        changes = list(shelf.changes)
        if len(changes) * len(shelf.servers) > _MOST_WORK or (
            len(changes) == _CHANGES and changes[0].time >= sync.since
        ):
            return None
        pictures = _before_each(changes, shelf.servers)
        first = sum(each.time < sync.since for each in changes)
        # The cache is no older than the Fleet's status, which the controller worked out from it.
        if len({each.owner for picture in pictures for each in picture}) == 1:
            sources = (place for place, each in enumerate(pictures) if _adds_up(each, fleet.object, kind, key))
            first = max(first, next(sources, 0))
        # Nor does it show what the decision itself brought about.
        decided = sync.until if fleet.object.spec.replicas >= fleet.object.status.replicas else math.inf
        effects = (place for place, each in enumerate(changes) if each.scales_down and each.time > decided)
        return pictures[first : max(first, next(effects, len(changes))) + 1]

    def _see(self, event: GameServerSeen) -> None:
        metadata, status = event.object.metadata, event.object.status
        if (name := metadata.labels.get(FLEET_LABEL)) is None:
            return
        key, uid, owners = (metadata.namespace, name), metadata.uid, metadata.owner_references
        shelf = self._shelves.get(key) or self._shelves.setdefault(key, _Shelf(event))
        before = shelf.servers.get(uid)
        if event.gone:
            shelf.servers.pop(uid, None)
        else:
            terminating, owner = metadata.deletion_timestamp is not None, owners[0].uid if owners else ""
            state, node = ("", "") if status.state in BEFORE_READY else (status.state, status.node_name)
            facts = state, terminating, node, status.counters, status.lists, owner
            if facts == before:
                return
            shelf.servers[uid] = Holding._make(facts)
        shut_down = status.state == "Shutdown" and event.writer in CONTROLLER
        scales_down = shut_down and before is not None and before.state in ("", "Ready")
        shelf.changes.append(_Change(event.time, uid, before, scales_down))
        shelf.latest = event
        if shelf.servers:
            self._empty.discard(key)
        elif key in self._trails:
            self._empty.add(key)
        else:
            self._drop(key)

    def _drop(self, key: FleetKey) -> None:
        del self._shelves[key]
        self._empty.discard(key)


def _before_each(changes: list[_Change], now: dict[str, Holding]) -> list[list[Holding]]:
    """The servers before each change, and after the last."""
    servers, pictures = dict(now), [list(now.values())]
    for change in reversed(changes):
        if change.before:
            servers[change.uid] = change.before
        else:
            servers.pop(change.uid, None)
        pictures.append(list(servers.values()))
    return pictures[::-1]


def _adds_up(servers: list[Holding], fleet: Fleet, kind: str, key: str) -> bool:
    status, live = fleet.status, [each for each in servers if not each.leaving]
    states = [each.state for each in live]
    counts = len(live), states.count("Ready"), states.count("Allocated"), states.count("Reserved")
    if counts != (status.replicas, status.ready_replicas, status.allocated_replicas, status.reserved_replicas):
        return False
    holdings = [found for each in live if (found := held(each, kind, key))]
    sums = ((status.counters if kind == "Counter" else status.lists) or {}).get(key)
    totals = sum(each.count for each in holdings), sum(each.capacity for each in holdings)
    return sums is not None and totals == (sums.count, sums.capacity)
