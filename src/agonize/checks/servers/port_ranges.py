"""Agones hands out the host ports that a GameServer asks for."""

from collections.abc import Iterator

from agonize.checks.base import Check
from agonize.checks.coverage import follows_directly
from agonize.checks.states import CONTROLLER
from agonize.history.events import Event, GameServerSeen
from agonize.history.objects import SpecPort

_CHOSEN_BY_AGONES = ("Dynamic", "Passthrough")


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
        asked, given = (chosen_by_agones(event) for event in (request, grant))
        if fault := next(self._faults(asked, given), None):
            ref = grant.object.ref
            self.violated(ref, f"GameServer {ref} {fault}.", request, grant)

    def _faults(self, asked: list[SpecPort], given: list[SpecPort]) -> Iterator[str]:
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


def chosen_by_agones(event: GameServerSeen) -> list[SpecPort]:
    return [port for port in event.object.spec.ports or () if port.port_policy in _CHOSEN_BY_AGONES]


def _numbers(ports: list[SpecPort], name: str, protocol: str) -> set[int]:
    half = f"{name}-{protocol.lower()}"
    return {port.host_port for port in ports if port.name == half and port.protocol == protocol}
