"""Faults between a Pod and the API server."""

import time

from agonize.cluster.kube import SERVICES, Json, Resource
from agonize.faults.aimed import ContainerFault
from agonize.faults.backend import Effect
from agonize.faults.base import NotYet
from agonize.faults.native import Firewall, OnNodes
from agonize.faults.process import Process, require_own_networks
from agonize.faults.site import Site
from agonize.faults.targets import Container, Target

_ENDPOINT_SLICES = Resource("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")
_LONGEST_DELAY = 60
# TCP sends a request again at doubling intervals, and only then can it be told that its connection is reset.
_RESEND_PATIENCE = 8.0


class Partition(ContainerFault):
    """The target's Pod and the API server hear nothing of each other."""

    verb = action = "partition"

    def effect(self, containers: list[Container]) -> Effect:
        require_own_networks(containers)
        endpoints = self.site.kube.get(_ENDPOINT_SLICES.path("default", "kubernetes"))["endpoints"]
        own = [address for each in endpoints for address in each["addresses"]]
        return self._backend.partition(containers, [_service_address(self.site), *own])


class Delay(ContainerFault):
    """All that the target's Pod sends leaves this much later."""

    verb = action = "delay"

    def __init__(self, target: Target, seconds: float) -> None:
        super().__init__(target)
        if not 0.001 <= seconds <= _LONGEST_DELAY:
            raise ValueError(f"A delay takes 0.001 to {_LONGEST_DELAY} s, not {seconds:g}")
        self._seconds = seconds

    def effect(self, containers: list[Container]) -> Effect:
        require_own_networks(containers)
        return self._backend.delay(containers, self._seconds)


class LoseReplies(ContainerFault):
    """The target's requests are stored and their replies dropped. Healing resets the connection, or TCP would mend it.

    It has landed if the target wrote to one of the test's GameServers meanwhile. Chaos Mesh has no such fault.
    """

    verb = action = "lose-replies"
    lands_on_use = True

    def effect(self, containers: list[Container]) -> Effect:
        self.site.require_nodes("losing replies")
        require_own_networks(containers)
        return _Deaf(self.site, containers)


class _Deaf(OnNodes):
    in_sandbox = True

    def __init__(self, site: Site, containers: list[Container]) -> None:
        super().__init__(site, containers)
        # Only the Service's address, so that the API server's own calls to extensions go on.
        address = _service_address(site)
        self._wall = Firewall(("INPUT", f"--source={address}", "--jump=DROP"))
        reset = ("--protocol=tcp", "!", "--syn", "--jump=REJECT", "--reject-with=tcp-reset")
        self._reset = Firewall(("OUTPUT", f"--destination={address}", *reset))
        self._writer = {"sidecar": "sdk-server"}.get(containers[0].role, containers[0].role)
        self._before: dict[str, list[Json]] = {}

    def start(self) -> None:
        super().start()
        self._site.workspace.recorder.catch_up()
        self._before = self._writes()

    def proof(self) -> str:
        written = [name for name, writes in self._writes().items() if writes != self._before.get(name, [])]
        if not written:
            raise NotYet(f"{self._writer} has written to none of the test's GameServers")
        dropped = sum(map(self._wall.packets, self._started))
        return f"{self._writer} wrote to {', '.join(written)}, and {dropped} packets from the API server were dropped"

    def stop(self) -> None:
        alive = [process for process in self._started if process.find()]
        for process in alive:
            self._reset.take_down(process)  # in case an earlier try was cut short
            self._reset.put_up(process)
        deadline = time.monotonic() + _RESEND_PATIENCE
        while time.monotonic() < deadline and not all(map(self._reset.packets, alive)):
            time.sleep(0.05)
        super().stop()

    def _apply(self, process: Process) -> None:
        self._wall.put_up(process)

    def _lift(self, process: Process) -> None:
        self._reset.take_down(process)
        self._wall.take_down(process)

    def _writes(self) -> dict[str, list[Json]]:
        """What the API server has noted of this writer on each server: its fields, and the second of its last write."""
        workspace, own = self._site.workspace, {each.victim.server for each in self._containers} - {""}
        servers = workspace.read(workspace.world.servers)
        return {
            each.view.metadata.name: [
                entry for entry in each.manifest["metadata"]["managedFields"] if entry["manager"] == self._writer
            ]
            for each in servers
            if not own or each.view.metadata.uid in own
        }


def _service_address(site: Site) -> str:
    return str(site.kube.get(SERVICES.path("default", "kubernetes"))["spec"]["clusterIP"])
