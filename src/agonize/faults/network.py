"""Faults between a Pod and the API server."""

import time

from agonize.cluster.kube import SERVICES, Json, Resource
from agonize.faults import targets
from agonize.faults.base import Aim, Effect, FaultKind, NotYet, Site
from agonize.faults.containers import ContainerFault
from agonize.faults.native import Firewall, Mechanism, OnNodes
from agonize.faults.process import Process, require_own_networks
from agonize.faults.targets import ContainerTarget, TrackedContainer
from agonize.history.events import Event, GameServerSeen
from agonize.history.objects import ROLES, GameServer
from agonize.record.world import Tracked

__all__ = ["Delay", "LoseReplies", "Partition"]

_ENDPOINT_SLICES = Resource("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")
_LONGEST_DELAY = 60
_A_LITTLE = {"seconds": 0.3}
# A connection can be reset only when its client next sends something. Go's does within 30 s.
_RESET_PATIENCE = 35.0
_WITH_DATA = ("-m", "length", "--length", "81:")


class Partition(ContainerFault):
    """The target's Pod and the API server hear nothing of each other."""

    action, effects = "partition", (Effect.DISCONNECT,)
    kinds = (
        FaultKind("partition-sidecar", targets.A_SIDECAR, order=3),
        FaultKind("partition-controller", targets.THE_LEADER, order=9),
        FaultKind("partition-extensions", targets.a_replica_of("extensions"), order=12),
        FaultKind("partition-allocator", targets.a_replica_of("allocator"), order=15),
        FaultKind("partition-processor", targets.THE_PROCESSOR),
    )

    def mechanism(self, containers: list[TrackedContainer]) -> Mechanism:
        require_own_networks(containers)
        addresses = [_service_address(self.site)]
        # The API server also calls extensions, from its own address. To a game, that may be a player's.
        if containers[0].role == "extensions":
            endpoints = self.site.kube.get(_ENDPOINT_SLICES.path("default", "kubernetes"))["endpoints"]
            addresses += [address for each in endpoints for address in each["addresses"]]
        return self._backend.partition(containers, addresses)


class Delay(ContainerFault):
    """All that the target's Pod sends leaves this much later."""

    action, effects = "delay", (Effect.SLOW,)
    kinds = (
        FaultKind("delay-sidecar", targets.A_SIDECAR, options=_A_LITTLE),
        FaultKind("delay-controller", targets.THE_LEADER, options=_A_LITTLE),
        FaultKind("delay-extensions", targets.a_replica_of("extensions"), options=_A_LITTLE),
        FaultKind("delay-allocator", targets.a_replica_of("allocator"), options=_A_LITTLE),
        FaultKind("delay-processor", targets.THE_PROCESSOR, options=_A_LITTLE),
    )

    def __init__(self, target: ContainerTarget, seconds: float) -> None:
        super().__init__(target)
        if not 0.001 <= seconds <= _LONGEST_DELAY:
            raise ValueError(f"A delay takes 0.001 to {_LONGEST_DELAY} s, not {seconds:g}")
        self._seconds = seconds

    def mechanism(self, containers: list[TrackedContainer]) -> Mechanism:
        require_own_networks(containers)
        return self._backend.delay(containers, self._seconds)


class LoseReplies(ContainerFault):
    """The target's requests are stored and their replies dropped. Healing resets the connection, or TCP would mend it.

    It has landed if the target wrote to one of the test's GameServers meanwhile. Chaos Mesh has no such fault.
    """

    action, effects = "lose-replies", (Effect.DISCONNECT,)
    lands_on_use = True
    kinds = (
        FaultKind("lose-replies-sidecar", targets.A_SIDECAR),
        *(FaultKind(f"lose-replies-{role}", Aim(role, targets.Component, (role,))) for role in ROLES),
    )

    def mechanism(self, containers: list[TrackedContainer]) -> Mechanism:
        self.site.require_nodes("losing replies")
        require_own_networks(containers)
        role = containers[0].role
        if role in ("allocator", "extensions") and len(containers) < len(self.site.pods_of(role)):
            raise ValueError(f"Nothing tells which replica wrote. Aim LoseReplies at Component({role!r}).")
        return _RepliesDropped(self.site, containers)


class _RepliesDropped(OnNodes):
    in_sandbox = True

    def __init__(self, site: Site, containers: list[TrackedContainer]) -> None:
        super().__init__(site, containers)
        # Only the Service's address, so that the API server's own calls to extensions go on.
        address = _service_address(site)
        # With no acknowledgement, TCP sends nothing but its first request again and again. That suits a sidecar,
        # which has no other to make and is so reset at once. The rest must get all of theirs through.
        dropped = () if containers[0].role == "sidecar" else _WITH_DATA
        self._wall = Firewall(("INPUT", "!", "-i", "lo", "-s", address, *dropped, "-j", "DROP"))
        reset = ("-p", "tcp", "!", "--syn", "-j", "REJECT", "--reject-with", "tcp-reset")
        self._reset = Firewall(("OUTPUT", "-d", address, *reset))
        self._writer = {"sidecar": "sdk-server"}.get(containers[0].role, containers[0].role)
        self._own = {each.victim.server for each in containers} - {""}
        self._written: set[str] = set()

    def start(self) -> None:
        super().start()
        workspace = self._site.workspace
        workspace.recorder.catch_up(GameServerSeen)
        with workspace.recorder.changed:
            self._before = {each.view.metadata.uid: self._writes(each) for each in workspace.world.servers()}
            workspace.recorder.listeners.append(self._notice)

    def proof(self) -> str:
        if not (written := self._site.workspace.read(lambda: sorted(self._written))):
            raise NotYet(f"{self._writer} has written to none of the test's GameServers")
        if not (dropped := sum(map(self._wall.packets, self._started))):
            raise NotYet("no reply has been dropped")
        return f"{self._writer} wrote to {', '.join(written)}, and {dropped} packets from the API server were dropped"

    def stop(self) -> None:
        alive = [process for process in self._started if process.find()]
        for process in alive:
            self._reset.take_down(process)  # in case an earlier try was cut short
            self._reset.put_up(process)
        deadline = time.monotonic() + _RESET_PATIENCE
        while time.monotonic() < deadline and not all(map(self._reset.packets, alive)):
            time.sleep(0.25)  # each look starts a process
        super().stop()

    def _apply(self, process: Process) -> None:
        self._wall.put_up(process)

    def _lift(self, process: Process) -> None:
        self._reset.take_down(process)
        self._wall.take_down(process)

    def _notice(self, event: Event) -> None:
        """At each version, since the next writer may take the fields over."""
        if isinstance(event, GameServerSeen) and not event.gone:
            metadata = event.object.metadata
            writes = self._writes(self._site.workspace.world.server(metadata.uid))
            if writes not in ([], self._before.get(metadata.uid)) and (not self._own or metadata.uid in self._own):
                self._written.add(metadata.name)

    def _writes(self, server: Tracked[GameServer]) -> list[Json]:
        """What the API server has noted of this writer: its fields, and the second of its last write."""
        return [each for each in server.manifest["metadata"]["managedFields"] if each["manager"] == self._writer]


def _service_address(site: Site) -> str:
    return str(site.kube.get(SERVICES.path("default", "kubernetes"))["spec"]["clusterIP"])
