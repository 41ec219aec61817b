"""The order in which a set removes its servers."""

from collections.abc import Iterable
from typing import Protocol

from agonize.history.events import Header
from agonize.history.objects import Counter, GameServer, Priority, ReplicaSpec, ValueList
from agonize.history.releases import minor_release

REMOVABLE = frozenset({"PortAllocation", "Creating", "Starting", "Scheduled", "RequestReady", "Ready"})

# Up to here Distributed removes the oldest first. The docs say newest, so a later release may follow them.
_LAST_TO_REMOVE_OLDEST = (1, 62)

# A server's room by each priority. The lowest goes first.
Places = tuple[tuple[bool, int], ...]
# Whether it is Ready, those, and when it was created.
Rank = tuple[bool, Places, str]


class Holder(Protocol):
    """A server's status, or what a model keeps of it."""

    @property
    def counters(self) -> dict[str, Counter] | None: ...
    @property
    def lists(self) -> dict[str, ValueList] | None: ...


class Ranking:
    def __init__(self, spec: ReplicaSpec, header: Header) -> None:
        self._packed = spec.scheduling == "Packed"
        self._priorities = (spec.priorities or []) if header.gates.get("CountsAndLists", True) else []
        release = minor_release(header.system.get("version", ""))
        self._by_age = not self._packed and release is not None and release <= _LAST_TO_REMOVE_OLDEST

    def group(self, server: GameServer) -> str:
        """Ranks order only servers of one group. Packed first chooses between nodes, by how full they are."""
        return server.status.node_name if self._packed else ""

    def rank(self, server: GameServer) -> Rank:
        ready = self._packed and server.status.state == "Ready"
        created = server.metadata.creation_timestamp if self._by_age else None
        return ready, places(server.status, self._priorities), created or ""

    def reason(self, first: GameServer, second: GameServer) -> str:
        """Why one ranks before the other."""
        if self.rank(first)[0] != self.rank(second)[0]:
            return "was not Ready yet"
        for each in self._priorities:
            if _place(first.status, each) != _place(second.status, each):
                rooms = _room(first.status, each), _room(second.status, each)
                return f"had room for {rooms[0]} against {rooms[1]} in {each.key}, whose order is {each.order}"
        return "was older"


def places(server: Holder, priorities: Iterable[Priority]) -> Places:
    return tuple(_place(server, each) for each in priorities)


def held(server: Holder, kind: str, key: str) -> Counter | None:
    """A list is as good as a counter of its values."""
    if kind == "Counter":
        return (server.counters or {}).get(key)
    found = (server.lists or {}).get(key)
    return Counter(len(found.values or ()), found.capacity) if found else None


def _place(server: Holder, priority: Priority) -> tuple[bool, int]:
    """A server that lacks the counter or list comes last in either order."""
    room = _room(server, priority)
    return room is None, -(room or 0) if priority.order == "Descending" else room or 0


def _room(server: Holder, priority: Priority) -> int | None:
    found = held(server, priority.type, priority.key)
    return found.capacity - found.count if found else None
