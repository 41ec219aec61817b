"""No host port is held twice."""

from typing import NamedTuple

from agonize.checks.base import Check
from agonize.history.events import Event, GameServerSeen, Gap, PodSeen, Synced
from agonize.history.objects import GameServer, Pod, SpecPort
from agonize.model.pods import chosen_by_agones

_EVERY_ADDRESS = ("", "0.0.0.0")


class PortGivenTwice(NamedTuple):
    numbers: list[int]  # all that the server got from the range, in order
    ends: tuple[int, int] | None  # of the range
    held_by_others: int  # how many ports of the range the history's other servers have, or may just have drawn


class _Port(NamedTuple):
    node: str
    number: int
    protocol: str

    def __str__(self) -> str:
        return f"{self.protocol} port {self.number} on {self.node}"


class _Claim(NamedTuple):
    holder: PodSeen
    address: str

    @property
    def uid(self) -> str:
        return self.holder.object.metadata.uid

    def overlaps(self, other: "_Claim") -> bool:
        return self.address == other.address or self.address in _EVERY_ADDRESS or other.address in _EVERY_ADDRESS


class _Clash(NamedTuple):
    port: _Port
    first: _Claim
    second: _Claim

    def __str__(self) -> str:
        return f"Pods {self.first.holder.object.ref} and {self.second.holder.object.ref}"


class UniqueHostPorts(Check):
    """Compares Pods, because an Unhealthy GameServer goes on showing a port that may have been reused.

    One server's own ports are read from the server, since Kubernetes refuses a Pod that asks for a port twice.
    """

    name = "unique-host-ports"
    promise = (
        "No two running Pods hold the same host port and protocol on one node, and no GameServer is given one twice."
    )
    observes = (PodSeen, GameServerSeen, Gap, Synced)

    def __init__(self) -> None:
        self._claims: dict[_Port, list[_Claim]] = {}
        self._held: dict[str, set[_Port]] = {}
        self._holders = 0
        # Created with a node, so no scheduler has checked their ports. The kubelet refuses any that clash.
        self._self_placed: set[str] = set()
        # While a list is under way the picture is part old and part new, so conclusions wait for its end.
        self._relisting = False
        self._left_in_gap: set[str] = set()
        self._clashes_in_gap: list[_Clash] = []

    def observe(self, event: Event) -> None:
        if isinstance(event, PodSeen):
            self._see(event)
        elif isinstance(event, GameServerSeen):
            self._see_server(event)
        elif isinstance(event, Gap) and event.watch == PodSeen.watch:
            self._relisting = True
        elif isinstance(event, Synced) and event.watch == PodSeen.watch:
            self._close_list()

    def finish(self) -> None:
        for clash in self._clashes_in_gap:
            self._doubt(clash)

    def _see_server(self, event: GameServerSeen) -> None:
        """Judges the first version that has ports, since anybody may edit them afterwards."""
        before = self.view.before(event)
        if before and before.object.status.state != "PortAllocation":
            return
        given = _given(event.object)
        if len(given) < 2 or (before and _given(before.object)):
            return
        holders: dict[tuple[str, int], SpecPort] = {}
        self.judged()
        for port in given:
            first = holders.setdefault((port.range, port.host_port), port)
            if first is not port:
                ref, names = event.object.ref, f"{first.name!r} and {port.name!r}"
                message = f"GameServer {ref} was given host port {port.host_port} twice, for {names}."
                self.violated(ref, message, *filter(None, (before, event)), facts=self._facts(event.object, port.range))
                return

    def _facts(self, server: GameServer, name: str) -> PortGivenTwice:
        others = (each.object for each in self.view.servers.values() if each.object is not server)
        return PortGivenTwice(
            [port.host_port for port in _given(server) if port.range == name],
            self.coverage.header.port_ranges.get(name),
            sum(port.range == name for other in others for port in _given(other) or chosen_by_agones(other)),
        )

    def _see(self, event: PodSeen) -> None:
        pod, uid = event.object, event.object.metadata.uid
        if event.gone or pod.finished:
            self._self_placed.discard(uid)
            if self._relisting:
                self._left_in_gap.add(uid)
            else:
                self._release(uid)
        elif self.coverage.observed and pod.owner("GameServer") is None:
            return  # somebody else's Pod, for which Agones does not answer
        elif pod.spec.node_name and uid not in self._held:
            if event.change == "added":
                self._self_placed.add(uid)
            if uid not in self._self_placed or pod.status.phase == "Running":
                self._hold(event)

    def _hold(self, event: PodSeen) -> None:
        claims = [(port, _Claim(event, address)) for port, address in _host_ports(event.object)]
        clashes = [
            _Clash(port, other, claim)
            for port, claim in claims
            for other in self._claims.get(port, ())
            if claim.overlaps(other)
        ]
        self._held[event.object.metadata.uid] = {port for port, _ in claims}
        for port, claim in claims:
            self._claims.setdefault(port, []).append(claim)
        self._holders += bool(claims)
        if claims and self._holders > 1:
            self.judged()
        if self._relisting:
            self._clashes_in_gap += clashes
        elif clashes:
            self._report(clashes[0])

    def _release(self, uid: str) -> None:
        for port in self._held.pop(uid, ()):
            self._claims[port] = [claim for claim in self._claims[port] if claim.uid != uid]
            if not self._claims[port]:
                del self._claims[port]

    def _close_list(self) -> None:
        reported = set()
        for clash in self._clashes_in_gap:
            if clash.first.uid in self._left_in_gap or clash.second.uid in self._left_in_gap:
                self._doubt(clash)
            elif clash.second.uid not in reported:
                reported.add(clash.second.uid)
                self._report(clash)
        for uid in self._left_in_gap:
            self._release(uid)
        self._relisting, self._left_in_gap, self._clashes_in_gap = False, set(), []

    def _report(self, clash: _Clash) -> None:
        message = f"{clash} hold {clash.port} at the same time."
        self.violated(clash.second.holder.object.ref, message, clash.first.holder, clash.second.holder)

    def _doubt(self, clash: _Clash) -> None:
        self.cannot_see(f"a gap hides whether {clash} held {clash.port} at the same time")


def _given(server: GameServer) -> list[SpecPort]:
    """One for each number that Agones drew. It splits a TCPUDP port into NAME-tcp and NAME-udp, with one number."""
    ports = [port for port in chosen_by_agones(server) if port.host_port]
    if len(ports) < 2:
        return ports
    halves = {(f"{each.name.removesuffix('-tcp')}-udp", each.host_port) for each in ports if each.protocol == "TCP"}
    return [port for port in ports if port.protocol != "UDP" or (port.name, port.host_port) not in halves]


def _host_ports(pod: Pod) -> list[tuple[_Port, str]]:
    # An init container that runs to completion keeps no port, and the scheduler reserves it none.
    sidecars = [container for container in pod.spec.init_containers if container.restart_policy == "Always"]
    return [
        (_Port(pod.spec.node_name, port.host_port, port.protocol), port.host_ip)
        for container in pod.spec.containers + sidecars
        for port in container.ports
        if port.host_port
    ]
