"""The faults that the harness has declared: what each one hit, and for how long."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from agonize.history.events import Ended, Event, FaultBegun, FaultHealed, FaultLanded, Gap, Synced, SystemPodSeen
from agonize.history.objects import GameServer, Pod

CUTS = frozenset({"partition", "lose-replies"})
REMOVALS = frozenset({"delete", "evict", "scale-to-zero", "drain", "upgrade"})
# These act on one container. The others act on all of a Pod.
HALTS = frozenset({"kill", "pause"})
SLOWDOWNS = frozenset({"delay", "stress"})
_ACTIONS = CUTS | REMOVALS | HALTS | SLOWDOWNS | {"quota"}

# Watches may show a fault's effects this long after its healing.
AFTERMATH = 10.0
# How long Kubernetes lets a container run on after telling it to stop.
GRACE = 30.0


@dataclass(slots=True, eq=False)
class Fault:
    begun: FaultBegun
    roles: set[str]  # the parts of Agones that it hit, by themselves or with their node
    nodes: frozenset[str]  # those that it killed or paused
    api_server: bool
    # Both are infinite until it is healed.
    undone: float = math.inf
    healed: float = math.inf

    def __str__(self) -> str:
        return f"fault {self.begun.fault} ({self.begun.name})"

    @property
    def action(self) -> str:
        return self.begun.action

    def overlaps(self, start: float, end: float) -> bool:
        leaving = self.undone + GRACE if self.action in REMOVALS else 0.0
        return self.begun.time <= end and start <= max(self.healed + AFTERMATH, leaving)

    def hits_container(self, pod: Pod, container: str) -> bool:
        """Aimed at it, not at its node."""
        return any(
            victim.uid == pod.metadata.uid and (victim.container == container or self.action not in HALTS)
            for victim in self.begun.victims
        )

    def hits_server(self, server: GameServer, role: str) -> bool:
        """Aimed at its "game" or its "sidecar", or at its node."""
        return server.status.node_name in self.nodes or any(
            victim.server == server.metadata.uid and (victim.role == role or self.action not in HALTS)
            for victim in self.begun.victims
        )

    def loses_replies_to(self, server: GameServer) -> bool:
        """The server's sidecar may have had a write stored and not have heard so."""
        return self.api_server or (self.action in CUTS and self.hits_server(server, "sidecar"))


class Disruptions:
    """The judge keeps one for all checks, which consult it only when they have something to excuse."""

    EVENTS = frozenset({FaultBegun, FaultLanded, FaultHealed, SystemPodSeen, Gap, Synced, Ended})

    def __init__(self) -> None:
        self._faults: dict[str, Fault] = {}
        self._components: dict[str, tuple[str, str]] = {}  # the node and role of each of Agones's Pods, by UID
        self._gaps_declared = True
        self._relisting: set[str] = set()
        self._ended = False

    def __iter__(self) -> Iterator[Fault]:
        return iter(self._faults.values())

    def get(self, fault: str) -> Fault | None:
        """None for a user's own kind of fault, which excuses nothing."""
        return self._faults.get(fault)

    def during(self, start: float, end: float) -> list[Fault]:
        return [fault for fault in self._faults.values() if fault.overlaps(start, end)]

    @property
    def caused_every_gap(self) -> bool:
        """The history is whole, but for gaps that came with an outage of the API server."""
        return self._ended and self._gaps_declared and not self._relisting and any(each.api_server for each in self)

    def observe(self, event: Event) -> None:
        match event:
            case SystemPodSeen():
                self._see_component(event)
            case FaultBegun() if event.action in _ACTIONS:
                self._begin(event)
            case FaultHealed(healed=True) if fault := self.get(event.fault):
                fault.undone, fault.healed = event.undone, event.time
            case Gap():
                self._relisting.add(event.watch)
                self._gaps_declared &= any(fault.api_server for fault in self.during(event.time, event.time))
            case Synced():
                self._relisting.discard(event.watch)
            case Ended():
                self._ended = True

    def _begin(self, event: FaultBegun) -> None:
        # A drain lists the Pods that it removes, and leaves the rest of its node alone.
        nodes = frozenset(each.name for each in event.victims if each.kind == "Node" and event.action in HALTS)
        roles = {each.role for each in event.victims} | {role for at, role in self._components.values() if at in nodes}
        api_server = any(each.kind == "APIServer" for each in event.victims)
        self._faults[event.fault] = Fault(event, roles, nodes, api_server)

    def _see_component(self, event: SystemPodSeen) -> None:
        pod = event.object
        if event.gone or pod.finished:
            self._components.pop(pod.metadata.uid, None)
        else:
            self._components[pod.metadata.uid] = pod.spec.node_name, pod.role
