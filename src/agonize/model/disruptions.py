"""The faults that the harness has declared, and whom they hit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from agonize.history.events import Effect, Event, FaultBegun, FaultHealed, Gap, Invoked, SystemPodSeen
from agonize.history.objects import GameServer, Pod
from agonize.model.coverage import Coverage
from agonize.model.states import ALLOCATORS

_OF_ONE_CONTAINER = frozenset({Effect.KILL, Effect.FREEZE})
_OFF_THE_ROUTE = {"kubernetes": "allocator", "grpc": "extensions", "rest": "extensions"}

# Watches may show a fault's effects this long after its healing.
AFTERMATH = 10.0
# How long Kubernetes lets a container run on after telling it to stop.
GRACE = 30.0


@dataclass(slots=True, eq=False)
class Disruption:
    """A fault that has effects, as the checks see it."""

    begun: FaultBegun
    effects: frozenset[Effect]
    roles: set[str]  # the parts of Agones that it hit, by themselves or with their node
    nodes: frozenset[str]  # those that it killed or paused
    api_server: bool
    # Both are infinite until it is healed.
    undone: float = math.inf
    healed: float = math.inf

    def __str__(self) -> str:
        return f"fault {self.begun.fault} ({self.begun.name})"

    def overlaps(self, start: float, end: float) -> bool:
        leaving = self.undone + GRACE if Effect.REMOVE in self.effects else 0.0
        return self.begun.time <= end and start <= max(self.healed + AFTERMATH, leaving)

    def hits_container(self, pod: Pod, container: str, *by: Effect) -> bool:
        """With any of these effects, or any at all. It must be aimed at the container or its Pod, not at its node."""
        effects = self.effects.intersection(by or Effect)
        return bool(effects) and any(
            victim.uid == pod.metadata.uid and (victim.container == container or effects - _OF_ONE_CONTAINER)
            for victim in self.begun.victims
        )

    def hits_server(self, server: GameServer, role: str, *by: Effect) -> bool:
        """As above, but it may be aimed at the server's "game" or "sidecar", or at its node."""
        effects = self.effects.intersection(by or Effect)
        if effects & _OF_ONE_CONTAINER and server.status.node_name in self.nodes:
            return True
        return bool(effects) and any(
            victim.server == server.metadata.uid and (victim.role == role or effects - _OF_ONE_CONTAINER)
            for victim in self.begun.victims
        )

    def loses_replies_to(self, server: GameServer) -> bool:
        """The server's sidecar may have a write stored, and not hear so."""
        return self.api_server or self.hits_server(server, "sidecar", Effect.DISCONNECT)

    def kills_sidecar(self, server: GameServer) -> bool:
        return self.hits_server(server, "sidecar", Effect.KILL)


class Disruptions:
    """The judge keeps one for all checks, which consult it only when they have something to excuse."""

    def __init__(self, coverage: Coverage) -> None:
        self._coverage = coverage
        self._faults: dict[str, Disruption] = {}
        self._components: dict[str, tuple[str, str]] = {}  # the node and role of each of Agones's Pods, by UID
        self._gaps_declared = True

    def __iter__(self) -> Iterator[Disruption]:
        return iter(self._faults.values())

    def get(self, fault: str) -> Disruption | None:
        """None for a fault that declares no effects, and so excuses nothing."""
        return self._faults.get(fault)

    def during(self, start: float, end: float) -> list[Disruption]:
        return [fault for fault in self._faults.values() if fault.overlaps(start, end)]

    def reply_lost(self, server: GameServer, start: float, end: float) -> bool:
        return any(fault.loses_replies_to(server) for fault in self.during(start, end))

    def between_allocator_and_api(self, request: Invoked, start: float, end: float, *by: Effect) -> Disruption | None:
        """A fault of the API server, or one with any of these effects on a program that may serve the request."""
        serving = ALLOCATORS - {_OFF_THE_ROUTE.get(request.route)}
        for fault in self.during(start, end):
            if fault.api_server or (fault.roles & serving and fault.effects.intersection(by or Effect)):
                return fault
        return None

    @property
    def caused_every_gap(self) -> bool:
        """The history is whole, but for gaps that came with an outage of the API server."""
        return self._coverage.ended_whole and self._gaps_declared and any(each.api_server for each in self)

    def observe(self, event: Event) -> None:
        match event:
            case SystemPodSeen():
                self._see_component(event)
            case FaultBegun() if event.effects:
                self._begin(event)
            case FaultHealed(healed=True) if fault := self.get(event.fault):
                fault.undone, fault.healed = event.undone, event.time
            case Gap():
                self._gaps_declared &= any(fault.api_server for fault in self.during(event.time, event.time))

    def _begin(self, event: FaultBegun) -> None:
        effects = frozenset(event.effects or ())
        # A drain lists the Pods that it removes, and leaves the rest of its node alone.
        nodes = frozenset(each.name for each in event.victims if each.kind == "Node" and effects & _OF_ONE_CONTAINER)
        roles = {each.role for each in event.victims} | {role for at, role in self._components.values() if at in nodes}
        api_server = any(each.kind == "APIServer" for each in event.victims)
        self._faults[event.fault] = Disruption(event, effects, roles, nodes, api_server)

    def _see_component(self, event: SystemPodSeen) -> None:
        pod = event.object
        if event.gone or pod.finished:
            self._components.pop(pod.metadata.uid, None)
        else:
            self._components[pod.metadata.uid] = pod.spec.node_name, pod.role
