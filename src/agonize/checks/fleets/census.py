"""The Fleets, sets and servers that exist, and what belongs to what."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from agonize.checks.coverage import repeats
from agonize.checks.fleets.eventual import latest
from agonize.history.events import FleetSeen, GameServerSeen, GameServerSetSeen, Invoked, Seen
from agonize.history.objects import GameServer

IN_USE = ("Allocated", "Reserved")

_S = TypeVar("_S", bound=Seen)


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


@dataclass(slots=True)
class FleetFamily:
    seen: FleetSeen
    last_change: Seen  # to the Fleet or its sets
    sets: list[SetFamily] = field(default_factory=list)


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
        if event.gone:
            present.pop(uid, None)
            self._departures.pop(uid, None)
            for owner in event.object.metadata.owner_references:
                if owner.uid in self._sets or owner.uid in self._fleets:
                    self._departures[owner.uid] = event
        elif not repeats(event, present.get(uid)):
            present[uid] = event


class Quotas:
    """The ResourceQuotas that the harness has set. Nothing else in a history shows that a creation was refused."""

    def __init__(self) -> None:
        self._names: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._names)

    def see(self, request: Invoked) -> None:
        if request.target.kind != "ResourceQuota":
            return
        if request.action == "delete":
            self._names.discard(request.target.name)
        else:
            self._names.add(request.target.name)
