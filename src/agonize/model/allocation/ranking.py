"""The order in which an allocator goes through the servers that match one selector."""

import math
from typing import NamedTuple

from agonize.history.events import Event, GameServerSeen
from agonize.history.objects import GameServer
from agonize.model.allocation.messages import Priority
from agonize.model.coverage import repeats
from agonize.model.view import Model, View

# A test puts this on a development server to say that no server without it, in any namespace, has that address.
OWN_NODE_ANNOTATION = "agonize.dev/own-node"


class Lead(NamedTuple):
    """Which of two servers comes first, and by what."""

    first: GameServer
    by: str


class NodeLoad(NamedTuple):
    allocated: int
    ready: int
    changed: GameServerSeen

    def __str__(self) -> str:
        return f"{self.allocated} Allocated and {self.ready} Ready"


class OwnNodeLoads(Model):
    """Agones counts the servers of all namespaces on a node, so only a test's own nodes can be counted here."""

    observes = (GameServerSeen,)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._loads: dict[str, NodeLoad] = {}
        self._replaced: tuple[GameServerSeen, NodeLoad | None] | None = None

    def before(self, event: GameServerSeen, server: GameServer) -> NodeLoad | None:
        """The load of a server's node just before the latest event. None if it may have servers that are not seen."""
        node = server.status.node_name
        if OWN_NODE_ANNOTATION not in server.metadata.annotations:
            return None
        if self._replaced and self._replaced[0] is event and event.object.status.node_name == node:
            return self._replaced[1]
        return self._loads.get(node)

    def observe(self, event: Event) -> None:
        if not isinstance(event, GameServerSeen) or OWN_NODE_ANNOTATION not in event.object.metadata.annotations:
            return
        before, node = self.view.before(event), event.object.status.node_name
        left, entered = before and before.object.status.state, None if event.gone else event.object.status.state
        if left == entered or repeats(event, before):
            return
        load = self._loads.pop(node, None)
        self._replaced = event, load
        allocated = (load.allocated if load else 0) + (entered == "Allocated") - (left == "Allocated")
        ready = (load.ready if load else 0) + (entered == "Ready") - (left == "Ready")
        if allocated or ready:
            self._loads[node] = NodeLoad(allocated, ready, event)


def lead_by_node(one: GameServer, its_load: NodeLoad, other: GameServer, other_load: NodeLoad) -> Lead | None:
    """The node with more Allocated servers comes first, and then the one with more Ready ones."""
    if its_load[:2] == other_load[:2]:
        return None
    first, fuller, emptier = (
        (one, its_load, other_load) if its_load[:2] > other_load[:2] else (other, other_load, its_load)
    )
    return Lead(first, f"its node had {fuller} servers, against {emptier}")


def lead_by_priority(priorities: list[Priority], one: GameServer, other: GameServer) -> Lead | None:
    """A tie goes to the next priority. In either order, a server that lacks the counter or list comes last."""
    for priority in priorities:
        if (mine := _place(priority, one)) != (theirs := _place(priority, other)):
            first, second = (one, other) if mine < theirs else (other, one)
            room, rival = priority.room(first.status), priority.room(second.status)
            subject = f"{(priority.type or 'Counter').lower()} {priority.key}"
            against = "none of that name" if rival is None else rival
            order = priority.order or "Ascending"
            return Lead(first, f"its {subject} had room for {room}, against {against}, in {order} order")
    return None


def _place(priority: Priority, server: GameServer) -> float:
    room = priority.room(server.status)
    return math.inf if room is None else -room if priority.order == "Descending" else room
