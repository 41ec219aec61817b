"""The Fleets, sets and servers that exist, what belongs to what, and what became of a deleted server's owners."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from agonize.checks.fleets.eventual import ConvergenceCheck, latest
from agonize.history.events import (
    Event,
    FleetSeen,
    GameServerSeen,
    GameServerSetSeen,
    Invoked,
    KubernetesEventSeen,
    Seen,
)
from agonize.history.kubectl import GameServerPrinted
from agonize.history.objects import GameServer
from agonize.model.coverage import keep_latest
from agonize.model.stamps import seconds
from agonize.model.strategy import is_current, rolls

IN_USE = ("Allocated", "Reserved")

_S = TypeVar("_S", bound=Seen)
# How much later than its effect another watch may show a cause.
_LAG_SECONDS = 1


@dataclass(slots=True)
class SetFamily:
    seen: GameServerSetSeen
    last_change: Seen  # to the set or its servers
    servers: list[GameServer] = field(default_factory=list)

    @property
    def live(self) -> list[GameServer]:
        return [server for server in self.servers if server.live]

    def count(self, *states: str) -> int:
        return sum(server.live and server.status.state in states for server in self.servers)

    @property
    def answerable(self) -> bool:
        """A server that is being deleted does not wake its set, even at a resync, until it is gone."""
        asleep = self.servers and all(server.terminating for server in self.servers)
        return not (asleep or self.seen.object.terminating)

    @property
    def short(self) -> bool:
        return len(self.live) < self.seen.object.spec.replicas

    def starved(self, quota: bool) -> bool:
        """A set that fails to create a server skips its status, so a new one reports none of those that it has."""
        return self.short and (quota or (bool(self.live) and self.seen.object.status.replicas == 0))


@dataclass(slots=True)
class FleetFamily:
    seen: FleetSeen
    last_change: Seen  # to the Fleet or its sets
    sets: list[SetFamily] = field(default_factory=list)

    def frozen(self, surging: bool) -> bool:
        """The Fleet asks for a new set of negative size. That is refused, and it gets no further."""
        if surging:  # that sizing stops at zero, so a Fleet that is stuck has a new fault
            return False
        fleet = self.seen.object
        sets = [member.seen.object for member in self.sets]
        if not rolls(fleet) or not 0 < fleet.spec.replicas < sum(each.status.allocated_replicas for each in sets):
            return False
        old = [each for each in sets if not is_current(each, fleet)]
        allocated = sum(each.status.allocated_replicas for each in old)
        return allocated > fleet.spec.replicas and any(each.spec.replicas for each in old)


class Census:
    """Only notes each version as it comes. Families are put together on request, which is rare."""

    def __init__(self) -> None:
        self._fleets: dict[str, FleetSeen] = {}
        self._sets: dict[str, GameServerSetSeen] = {}
        self._servers: dict[str, GameServerSeen] = {}
        self._departures: dict[str, Seen] = {}  # by the UID of a set or Fleet, the last member to leave it

    def see_server(self, event: GameServerSeen) -> None:
        if event.change == "modified":
            self._servers[event.object.metadata.uid] = event
        else:
            self._note(self._servers, event)

    def see_owner(self, event: GameServerSetSeen | FleetSeen) -> None:
        if isinstance(event, FleetSeen):
            self._note(self._fleets, event)
        else:
            self._note(self._sets, event)

    def last_seen(self, server: GameServer) -> GameServerSeen | None:
        return self._servers.get(server.metadata.uid)

    def sets(self) -> list[SetFamily]:
        families = {uid: SetFamily(seen, latest(seen, self._departures.get(uid))) for uid, seen in self._sets.items()}
        for seen in self._servers.values():
            if (owner := seen.object.owner("GameServerSet")) and (family := families.get(owner.uid)):
                family.servers.append(seen.object)
                if seen.time > family.last_change.time:
                    family.last_change = seen
        return list(families.values())

    def fleets(self, sets: Iterable[SetFamily]) -> list[FleetFamily]:
        """Leaves out Fleets that are being deleted, since Agones no longer tends them."""
        families = {
            uid: FleetFamily(seen, latest(seen, self._departures.get(uid)))
            for uid, seen in self._fleets.items()
            if not seen.object.terminating
        }
        for member in sets:
            if (owner := member.seen.object.owner("Fleet")) and (family := families.get(owner.uid)):
                family.sets.append(member)
                family.last_change = latest(family.last_change, member.seen)
        return list(families.values())

    def _note(self, present: dict[str, _S], event: _S) -> None:
        uid = event.object.metadata.uid
        keep_latest(present, uid, event)
        if event.gone:
            self._departures.pop(uid, None)
            for owner in event.object.metadata.owner_references:
                if owner.uid in self._sets or owner.uid in self._fleets:
                    self._departures[owner.uid] = event


class CensusCheck(ConvergenceCheck):
    """Judges whole families: a set with its servers, and a Fleet with its sets."""

    observes = (GameServerSeen, GameServerSetSeen, FleetSeen, Invoked, *ConvergenceCheck.EVENTS)

    def __init__(self) -> None:
        super().__init__()
        self.census = Census()
        self.quotas: set[str] = set()  # those that the harness has set. Nothing else shows that a creation was refused.

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self.census.see_server(event)
        elif isinstance(event, (GameServerSetSeen, FleetSeen)):
            self.census.see_owner(event)
        elif not isinstance(event, Invoked):
            super().observe(event)
        elif event.target.kind == "ResourceQuota":
            (self.quotas.discard if event.action == "delete" else self.quotas.add)(event.target.name)


class Owners:
    def __init__(self) -> None:
        self._fleet_of_set: dict[str, str] = {}  # empty for a set that has none
        self._removed_at: dict[str, float] = {}
        self._blank: dict[str, GameServerSetSeen] = {}  # sets of Fleets that have never reported a server
        # When a Fleet recorded that it deleted a set, by the Fleet's UID and the set's name.
        self._discarded: dict[tuple[str, str], str | None] = {}

    def observe(self, event: KubernetesEventSeen | GameServerSetSeen | FleetSeen) -> None:
        if isinstance(event, KubernetesEventSeen):
            note = event.object
            if note.reason == "DeletingGameServerSet":
                key = note.involved_object.uid, note.message.rpartition(" ")[2]
                self._discarded.setdefault(key, note.metadata.creation_timestamp)
            return
        if event.gone or event.object.terminating:
            self._removed_at.setdefault(event.object.metadata.uid, event.time)
        if isinstance(event, GameServerSetSeen):
            self._see_set(event)

    def _see_set(self, event: GameServerSetSeen) -> None:
        server_set, uid = event.object, event.object.metadata.uid
        if uid in self._blank or uid not in self._fleet_of_set:
            fleet = server_set.owner("Fleet")
            self._fleet_of_set[uid] = fleet.uid if fleet else ""
            if fleet and not server_set.status.replicas and not server_set.status.shutdown_replicas:
                self._blank[uid] = event
            else:
                self._blank.pop(uid, None)

    def fleet_uid(self, set_uid: str) -> str:
        return self._fleet_of_set.get(set_uid, "")

    def removed_by_a_user(self, deletion: GameServerSeen) -> bool:
        """The server went with its Fleet, or with a set that has none. Agones deletes neither."""
        owner = deletion.object.owner("GameServerSet")
        if owner is None or owner.uid not in self._fleet_of_set:
            return False
        removed_at = self._removed_at.get(self._fleet_of_set[owner.uid] or owner.uid)
        # Saved kubectl output has no times, so it does not tell which went first.
        return removed_at is not None and 0 < removed_at <= deletion.time + _LAG_SECONDS

    def taken_for_empty(self, server: GameServer) -> GameServerSetSeen | None:
        """The deletion of the server's set, if that never reported a server."""
        owner = server.owner("GameServerSet")
        last = self._blank.get(owner.uid) if owner else None
        return last if last is not None and last.gone else None

    def discarded_by_its_fleet(self, removal: GameServerSetSeen, deletion: GameServerSeen) -> bool:
        """The Fleet recorded that it deleted the set, and the server had not gone before that."""
        metadata = removal.object.metadata
        if (key := (self._fleet_of_set[metadata.uid], metadata.name)) not in self._discarded:
            return False
        if not isinstance(deletion, GameServerPrinted):
            return removal.time <= deletion.time + _LAG_SECONDS
        recorded, deleted = seconds(self._discarded[key]), seconds(deletion.object.metadata.deletion_timestamp)
        return recorded is not None and deleted is not None and recorded <= deleted + _LAG_SECONDS
