"""The order in which a set removes its servers."""

from agonize.history.events import Header
from agonize.history.objects import GameServer, Priority, ReplicaSpec
from agonize.history.releases import minor_release

REMOVABLE = frozenset({"PortAllocation", "Creating", "Starting", "Scheduled", "RequestReady", "Ready"})

# Up to here Distributed removes the oldest first. The docs say newest, so a later release may follow them.
_LAST_TO_REMOVE_OLDEST = (1, 62)

# Whether it is Ready, its room by each priority, and when it was created. The lowest goes first.
Rank = tuple[bool, tuple[tuple[bool, int], ...], str]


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
        return ready, tuple(_place(server, each) for each in self._priorities), created or ""

    def reason(self, first: GameServer, second: GameServer) -> str:
        """Why one ranks before the other."""
        if self.rank(first)[0] != self.rank(second)[0]:
            return "was not Ready yet"
        for each in self._priorities:
            if _place(first, each) != _place(second, each):
                rooms = _room(first, each), _room(second, each)
                return f"had room for {rooms[0]} against {rooms[1]} in {each.key}, whose order is {each.order}"
        return "was older"


def _place(server: GameServer, priority: Priority) -> tuple[bool, int]:
    """A server that lacks the counter or list comes last in either order."""
    room = _room(server, priority)
    return room is None, -(room or 0) if priority.order == "Descending" else room or 0


def _room(server: GameServer, priority: Priority) -> int | None:
    if priority.type == "Counter":
        counter = (server.status.counters or {}).get(priority.key)
        return counter.capacity - counter.count if counter else None
    values = (server.status.lists or {}).get(priority.key)
    return values.capacity - len(values.values or ()) if values else None
