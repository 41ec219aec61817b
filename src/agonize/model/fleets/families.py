"""What belongs to what: a Fleet's sets and a set's servers, and when each last changed in a way that matters."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from agonize.history.events import Event, FleetSeen, GameServerSeen, GameServerSetSeen
from agonize.history.objects import GameServer, ReplicaStatus
from agonize.model.coverage import repeats
from agonize.model.fleets.lag import AFTERLIFE, Lag
from agonize.model.states import is_revival
from agonize.model.view import Model, View

IN_USE = ("Allocated", "Reserved")

_S = TypeVar("_S", bound=FleetSeen | GameServerSetSeen)


@dataclass(slots=True, eq=False)
class Family(Generic[_S]):
    """Watches have no common order, so members may be known before their owner is."""

    uid: str
    seen: _S | None = None  # the latest version, or the last if it is gone
    # The first version with each spec that Agones may still be acting on. The last has the present spec.
    editions: list[_S] = field(default_factory=list)
    reported: _S | None = None  # the first version with the present counts of replicas
    removed_at: float | None = None  # when its deletion began
    allocations: int = 0  # how often its servers have become Allocated
    last_allocation: Event | None = None

    def editions_since(self, horizon: float) -> list[_S]:
        while len(self.editions) > 1 and self.editions[1].time < horizon:
            del self.editions[0]
        return list(self.editions)

    def see(self, event: _S, horizon: float) -> None:
        before, self.seen = self.seen, event
        if before is None or before.object.spec != event.object.spec:
            self.editions = [*self.editions_since(horizon), event]
        if before is None or _counts(before.object.status) != _counts(event.object.status):
            self.reported = event
        if self.removed_at is None and (event.gone or event.object.terminating):
            self.removed_at = event.time


@dataclass(slots=True, eq=False)
class SetFamily(Family[GameServerSetSeen]):
    fleet: "FleetFamily | None" = None
    servers: dict[str, GameServerSeen] = field(default_factory=dict)  # each as it was when it took its present state
    states: Counter[str] = field(default_factory=Counter)  # of the live ones
    # The last server to come or go, the last to do that or change its state, and the last to change what it holds.
    turnover: GameServerSeen | None = None
    moved: GameServerSeen | None = None
    recounted: GameServerSeen | None = None
    shrank: GameServerSetSeen | None = None  # the last version to ask for fewer servers
    revived_at: float = -math.inf  # when a user last brought one of its servers back
    first_seen: float = math.inf
    first_reported: float = math.inf  # any server
    most_asked: int = 0
    most_servers: int = 0

    @property
    def ever_reported(self) -> bool:
        return self.first_reported < math.inf

    @property
    def asked(self) -> int:
        return self.seen.object.spec.replicas if self.seen else 0

    @property
    def live(self) -> int:
        return self.states.total()

    @property
    def in_use(self) -> int:
        return self.states["Allocated"] + self.states["Reserved"]

    @property
    def asleep(self) -> bool:
        """A server that is being deleted does not wake its set, even at a resync, until it is gone."""
        return bool(self.servers) and all(each.object.terminating for each in self.servers.values())


@dataclass(slots=True, eq=False)
class FleetFamily(Family[FleetSeen]):
    sets: dict[str, SetFamily] = field(default_factory=dict)
    last_loss: GameServerSetSeen | None = None  # of a set

    def members(self) -> list[tuple[GameServerSetSeen, SetFamily]]:
        return [(each.seen, each) for each in self.sets.values() if each.seen]


class Families(Model):
    observes = (GameServerSeen, GameServerSetSeen, FleetSeen)
    consults = (Lag,)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.horizon = view[Lag].horizon
        self.by_set: dict[str, SetFamily] = {}
        self.by_fleet: dict[str, FleetFamily] = {}
        self._leaving: dict[str, float] = {}  # owners that may be forgotten, and since when

    def sets(self) -> Iterator[tuple[GameServerSetSeen, SetFamily]]:
        """Without those that are being deleted, which Agones no longer tends."""
        return ((seen, self.by_set[uid]) for uid, seen in self.view.sets.items() if not seen.object.terminating)

    def fleets(self) -> Iterator[tuple[FleetSeen, FleetFamily]]:
        return ((seen, self.by_fleet[uid]) for uid, seen in self.view.fleets.items() if not seen.object.terminating)

    def of(self, server: GameServer) -> SetFamily | None:
        owner = server.owner("GameServerSet")
        return self.by_set.get(owner.uid) if owner else None

    def servers(self, family: SetFamily) -> list[GameServerSeen]:
        """Their latest versions."""
        return [self.view.servers[uid] for uid in family.servers]

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see_server(event)
        elif isinstance(event, (GameServerSetSeen, FleetSeen)) and not repeats(event, self.view.before(event)):
            horizon = self.horizon(event.time)
            if isinstance(event, FleetSeen):
                self._fleet(event.object.metadata.uid).see(event, horizon)
            else:
                self._see_set(event, horizon)
            if event.gone:
                self._let_go(event.object.metadata.uid, event)

    def _see_server(self, event: GameServerSeen) -> None:
        before, server = self.view.before(event), event.object
        if before is not None and not event.gone:
            old, new, was, now = before.object.status, server.status, before.object.metadata, server.metadata
            if (
                old.state == new.state
                and was.deletion_timestamp == now.deletion_timestamp
                and was.owner_references == now.owner_references
            ):
                changed = old.counters != new.counters or old.lists != new.lists or old.players != new.players
                if changed and (family := self.of(server)):
                    family.recounted = event
                return
        left = self._leave(before.object) if before else None
        joined = None if event.gone else self._join(event, before)
        for family in (left, joined):
            if family is not None:
                family.moved = event
                if left is not joined or (before and before.object.live != server.live):
                    family.turnover = event
        if left is not None and not left.servers and left.uid not in self.view.sets:
            self._let_go(left.uid, event)

    def _leave(self, server: GameServer) -> SetFamily | None:
        if (family := self.of(server)) is not None:
            del family.servers[server.metadata.uid]
            family.states[server.status.state] -= server.live
        return family

    def _join(self, event: GameServerSeen, before: GameServerSeen | None) -> SetFamily | None:
        server, state = event.object, event.object.status.state
        if (owner := server.owner("GameServerSet")) is None:
            return None
        family = self._set(owner.uid)
        family.servers[server.metadata.uid] = event
        family.states[state] += server.live
        if before is None:
            family.most_servers = max(family.most_servers, len(family.servers))
        elif is_revival(before, event):
            family.revived_at = event.time
        if state == "Allocated" and (before is None or before.object.status.state != state):
            for each in (family, family.fleet) if family.fleet else (family,):
                each.allocations, each.last_allocation = each.allocations + 1, event
        return family

    def _see_set(self, event: GameServerSetSeen, horizon: float) -> None:
        server_set = event.object
        family = self._set(server_set.metadata.uid)
        if server_set.spec.replicas < family.asked:
            family.shrank = event
        family.see(event, horizon)
        family.most_asked = max(family.most_asked, family.asked)
        family.first_seen = min(family.first_seen, event.time)
        if server_set.status.replicas or server_set.status.shutdown_replicas:
            family.first_reported = min(family.first_reported, event.time)
        owner, fleet = server_set.owner("Fleet"), family.fleet
        if fleet is not None and (owner is None or owner.uid != fleet.uid):
            self._part(fleet, event)
            fleet = family.fleet = None
        if fleet is None and owner is not None:
            fleet = family.fleet = self._fleet(owner.uid)
            fleet.sets[family.uid] = family
            fleet.allocations += family.allocations
            if family.last_allocation:
                fleet.last_allocation = event  # since only now are they known to be the Fleet's
        if fleet is not None and event.gone:
            self._part(fleet, event)

    def _part(self, fleet: FleetFamily, event: GameServerSetSeen) -> None:
        fleet.sets.pop(event.object.metadata.uid, None)
        fleet.last_loss = event
        if fleet.uid not in self.view.fleets:
            self._let_go(fleet.uid, event)

    def _set(self, uid: str) -> SetFamily:
        return self.by_set.get(uid) or self.by_set.setdefault(uid, SetFamily(uid))

    def _fleet(self, uid: str) -> FleetFamily:
        return self.by_fleet.get(uid) or self.by_fleet.setdefault(uid, FleetFamily(uid))

    def _let_go(self, owner: str, event: Event) -> None:
        self._leaving.pop(owner, None)
        self._leaving[owner] = event.time
        while self._leaving[uid := next(iter(self._leaving))] < event.time - AFTERLIFE:
            del self._leaving[uid]
            if uid in self.by_set and not (self.by_set[uid].servers or uid in self.view.sets):
                del self.by_set[uid]
            elif uid in self.by_fleet and not (self.by_fleet[uid].sets or uid in self.view.fleets):
                del self.by_fleet[uid]


def latest(*events: Event | None) -> tuple[Event, ...]:
    """The last of these that happened, as the `causes` of a promise."""
    return (max(filter(None, events), key=lambda each: each.time),)


def _counts(status: ReplicaStatus) -> tuple[int, ...]:
    in_use = status.reserved_replicas, status.allocated_replicas
    return status.replicas, status.ready_replicas, *in_use, status.shutdown_replicas
