"""A port that Agones numbers gets a number from its range, and nothing else about it changes."""

from collections import Counter
from collections.abc import Iterator

from agonize.checks.base import Check
from agonize.history.events import Event, GameServerSeen
from agonize.history.objects import GameServer, SpecPort
from agonize.model.coverage import follows_directly
from agonize.model.pods import chosen_by_agones, protocols_of
from agonize.model.states import CONTROLLER


class PortsInRange(Check):
    """Judges the write that hands ports out, since an older server may date from other ranges."""

    name = "ports-in-range"
    promise = (
        "A Dynamic or Passthrough port gets a number from its range, which Passthrough also uses in the container "
        "and TCPUDP for both protocols."
    )
    observes = (GameServerSeen,)

    def observe(self, event: Event) -> None:
        if not isinstance(event, GameServerSeen) or event.object.status.state != "Creating":
            return
        request = self.view.before(event)
        if request is None or request.object.status.state != "PortAllocation":
            return
        if not follows_directly(event) or (event.writer and event.writer not in CONTROLLER):
            self.not_judged("the controller's write is not in the history")
        elif flaw := next(self._flaws(request.object, event.object), None):
            ref = event.object.ref
            self.violated(ref, f"GameServer {ref} {flaw}.", request, event)

    def _flaws(self, request: GameServer, grant: GameServer) -> Iterator[str]:
        ranges, given = self.coverage.header.port_ranges, chosen_by_agones(grant)
        for port in given:
            yield from self._flaws_of(port)
        # Agones leaves alone a port whose range it does not have.
        served = ranges.keys() | {port.range for port in given if port.host_port}
        for port in chosen_by_agones(request):
            if port.protocol == "TCPUDP" and port.range in served:
                self.judged()
                tcp, udp = (_numbers(given, port.name, protocol) for protocol in ("TCP", "UDP"))
                if not tcp or tcp != udp:
                    yield f"did not get one number for both TCP and UDP on its port {port.name!r}"
        if given and _users_choices(request) != _users_choices(grant):
            yield "had more than its host ports changed as it was given those"

    def _flaws_of(self, port: SpecPort) -> Iterator[str]:
        if ends := self.coverage.header.port_ranges.get(port.range):
            self.judged()
            if not ends[0] <= port.host_port <= ends[1]:
                yield f"got host port {port.host_port}, outside the range {port.range!r} ({ends[0]}-{ends[1]})"
        else:
            self.not_judged("the port's range is not known")
        if port.port_policy == "Passthrough" and port.host_port:
            self.judged()
            if port.container_port != port.host_port:
                yield f"passes host port {port.host_port} through to container port {port.container_port}"


def _numbers(ports: list[SpecPort], name: str, protocol: str) -> set[int]:
    half = f"{name}-{protocol.lower()}"
    return {port.host_port for port in ports if port.name == half and port.protocol == protocol}


def _users_choices(server: GameServer) -> Counter[tuple[object, ...]]:
    return Counter(
        (
            port.port_policy,
            port.container,
            protocol,
            port.container_port if port.port_policy != "Passthrough" else 0,
            port.host_port if port.port_policy == "Static" else 0,
        )
        for port in server.spec.ports or ()
        for protocol in protocols_of(port)
    )
