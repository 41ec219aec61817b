"""Guarantees about host ports."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from agonize.checks.base import Check
from agonize.history.events import Event, GameServerSeen, Gap, PodSeen, Synced
from agonize.history.objects import Pod, SpecPort
from agonize.model.coverage import follows_directly
from agonize.model.states import CONTROLLER

_CHOSEN_BY_AGONES = ("Dynamic", "Passthrough")

_EVERY_ADDRESS = ("", "0.0.0.0")


class PortsInRange(Check):
    """Judges the write that hands ports out, since an older server may date from other ranges."""

    name = "ports-in-range"
    promise = (
        "A Dynamic or Passthrough port gets a number from its range, which Passthrough also uses in the container "
        "and TCPUDP for both protocols."
    )
    observes = (GameServerSeen,)

    def __init__(self) -> None:
        self._asking: dict[str, GameServerSeen] = {}

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            uid = event.object.metadata.uid
            if event.object.status.state == "PortAllocation" and not event.gone:
                self._asking[uid] = event
            elif (request := self._asking.pop(uid, None)) and _hands_out_ports(event):
                self._judge(request, event)

    def _judge(self, request: GameServerSeen, grant: GameServerSeen) -> None:
        asked, given = (_chosen_by_agones(event) for event in (request, grant))
        if flaw := next(self._flaws(asked, given), None):
            ref = grant.object.ref
            self.violated(ref, f"GameServer {ref} {flaw}.", request, grant)

    def _flaws(self, asked: list[SpecPort], given: list[SpecPort]) -> Iterator[str]:
        ranges = self.coverage.header.port_ranges
        for port in given:
            if port.range in ranges:
                self.judged()
                first, last = ranges[port.range]
                if not first <= port.host_port <= last:
                    yield f"got host port {port.host_port}, outside the range {port.range!r} ({first}-{last})"
            if port.port_policy == "Passthrough" and port.host_port:
                self.judged()
                if port.container_port != port.host_port:
                    yield f"passes host port {port.host_port} through to container port {port.container_port}"
        # Agones leaves alone a port whose range it does not have.
        served = ranges.keys() | {port.range for port in given if port.host_port}
        for port in asked:
            if port.protocol == "TCPUDP" and port.range in served:
                self.judged()
                tcp, udp = (_numbers(given, port.name, protocol) for protocol in ("TCP", "UDP"))
                if not tcp or tcp != udp:
                    yield f"did not get one number for both TCP and UDP on its port {port.name!r}"


def _hands_out_ports(event: GameServerSeen) -> bool:
    by_agones = not event.writer or event.writer in CONTROLLER
    return by_agones and follows_directly(event) and event.object.status.state == "Creating"


def _chosen_by_agones(event: GameServerSeen) -> list[SpecPort]:
    return [port for port in event.object.spec.ports or () if port.port_policy in _CHOSEN_BY_AGONES]


def _numbers(ports: list[SpecPort], name: str, protocol: str) -> set[int]:
    half = f"{name}-{protocol.lower()}"
    return {port.host_port for port in ports if port.name == half and port.protocol == protocol}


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
        self._servers: dict[str, GameServerSeen | None] = {}  # the last version of each, until it has its ports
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
        uid = event.object.metadata.uid
        if before := self._servers.get(uid, event):
            given = [port for port in _chosen_by_agones(event) if port.host_port]
            self._servers[uid] = None if given else event
            self._judge_given(given, *([event] if before is event else [before, event]))
        if event.gone:
            del self._servers[uid]

    def _judge_given(self, ports: list[SpecPort], *versions: GameServerSeen) -> None:
        for first, second in combinations(ports, 2):
            if first.range == second.range and not _halves_of_one(first, second):
                self.judged()
                if first.host_port == second.host_port:
                    ref, names = versions[-1].object.ref, f"{first.name!r} and {second.name!r}"
                    message = f"GameServer {ref} was given host port {first.host_port} twice, for {names}."
                    self.violated(ref, message, *versions, known_fault="host-port-given-twice")
                    return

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
        if self._holders > 1:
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
        self.hidden_by_gap(f"a gap hides whether {clash} held {clash.port} at the same time")


def _halves_of_one(first: SpecPort, second: SpecPort) -> bool:
    """Agones splits a TCPUDP port into NAME-tcp and NAME-udp, with one number."""
    names = {port.name.removesuffix(f"-{port.protocol.lower()}") for port in (first, second)}
    return len(names) == 1 and {first.protocol, second.protocol} == {"TCP", "UDP"}


def _host_ports(pod: Pod) -> list[tuple[_Port, str]]:
    # An init container that runs to completion keeps no port, and the scheduler reserves it none.
    sidecars = [container for container in pod.spec.init_containers if container.restart_policy == "Always"]
    return [
        (_Port(pod.spec.node_name, port.host_port, port.protocol), port.host_ip)
        for container in pod.spec.containers + sidecars
        for port in container.ports
        if port.host_port
    ]
