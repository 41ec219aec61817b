"""A GameServer's status says truly where it can be reached."""

from collections.abc import Iterator

from agonize.checks.eventual import Standing
from agonize.checks.servers.differences import Comparison, in_words
from agonize.checks.servers.paired import PairCheck
from agonize.history.events import Event, GameServerSeen, PodSeen
from agonize.history.objects import DEVELOPMENT_ANNOTATION, Address, GameServer, Pod, StatusPort
from agonize.model.coverage import follows_directly
from agonize.model.nodes import Nodes, NodeVersion, primary_address
from agonize.model.pairs import WATCHES, Pair, Pairs
from agonize.model.pods import NOT_FROM_AGONES, release_of
from agonize.model.quiet import PATIENCE
from agonize.model.states import BEFORE_READY, CONTROLLER, IN_SERVICE, is_development, known_writer

_POD_IP = "PodIP"
_BY_HAND = "another client may have written the address"
_ADDS_LATE_POD_ADDRESSES = (1, 58)
_SETTLED = IN_SERVICE | {"Scheduled"}
# Agones does not watch for a node's change. It finds it at the next resync of Pods, which may itself be late.
_PATIENCE_WITH_NODES = PATIENCE + 10


class PlacementReported(PairCheck):
    name = "placement-reported"
    promise = (
        "A GameServer's status gives its Pod's node, the addresses of both, the best of those, and its ports. "
        "If the node loses that address, the status follows before Ready, and the server turns Unhealthy after."
    )
    observes = (GameServerSeen,)
    consults = (Pairs, Nodes)

    def observe(self, event: Event) -> None:
        if not (isinstance(event, GameServerSeen) and (before := self.view.before(event))):
            return
        old, new = before.object.status, event.object.status
        if old.state not in BEFORE_READY or not (new.state != old.state or old.address):
            return
        server, writer = event.object, known_writer(before, event)
        arrives = writer in CONTROLLER and new.state in ("Scheduled", "Ready") and not old.node_name
        if not (arrives or (old.address and old.address != new.address)):
            return
        # Only a write that changes the state says who made it.
        by_agones = arrives or (follows_directly(event) and not self.coverage.observed)
        if release_of(server) is None:
            self.not_judged(NOT_FROM_AGONES)
        elif not by_agones or self._was_edited(server):
            self.not_judged(_BY_HAND)
        elif is_development(server) and old.state != "Creating":
            self.not_judged("a development server skipped Creating")
        else:
            self.judged()
            if flaws := in_words(self._comparisons(server)):
                self.violated(server.ref, f"In the status of GameServer {server.ref}, {flaws}.", before, event)

    def _was_edited(self, server: GameServer) -> bool:
        fields = ("address", "addresses", "nodeName", "ports")
        return any(self.view.intents.may_have_edited(server.metadata, "status", each) for each in fields)

    def _comparisons(self, server: GameServer) -> Iterator[Comparison]:
        status = server.status
        ports = [
            StatusPort(each.name, each.container_port if each.port_policy == "None" else each.host_port)
            for each in server.spec.ports or ()
        ]
        yield "ports", status.ports or [], ports
        if address := server.metadata.annotations.get(DEVELOPMENT_ANNOTATION):
            yield "address", status.address, address
            yield "nodeName", status.node_name, address
            yield "addresses", status.addresses, [Address("InternalIP", address)]
            return
        of_node = [each for each in status.addresses or () if each.type != _POD_IP]
        yield "address", status.address, primary_address(of_node) or "one of the node's"
        yield "the presence of nodeName", bool(status.node_name), True
        # The controller's cache may hold any version of the node.
        versions = [each.addresses for each in self.view[Nodes].versions(status.node_name) if each.addresses]
        if versions and of_node not in versions:
            yield "the list of the node's addresses", of_node, versions[-1]

    def standings(self) -> Iterator[Standing]:
        for pair in self.view[Pairs].present():
            if pair.server and pair.entered and pair.turned and pair.pod is pair.intact and not pair.server.gone:
                server = pair.server.object
                placed = server.status.node_name and server.status.state in _SETTLED and not server.terminating
                pod = pair.turned.object
                if placed and pod.spec.node_name and not pod.finished and release_of(server):
                    yield self._standing(pair, pair.entered, pair.turned, server)

    def _standing(self, pair: Pair, entered: GameServerSeen, turned: PodSeen, server: GameServer) -> Standing:
        flaw, standing = _differs_from(server, turned.object), Standing(entered, "", (entered, turned), WATCHES)
        if node := self.view[Nodes].latest(turned.object.spec.node_name):
            standing.causes, standing.patience = (entered, turned, node.request), _PATIENCE_WITH_NODES
            flaw = flaw or _is_stale(server, node)
        if flaw:
            standing.lapse = f"GameServer {server.ref} {flaw}"
            # A set may always have some server on its way, so a test could wait for ever.
            standing.awaited = server.owner("GameServerSet") is None
            if self._was_edited(server):
                standing.skip = _BY_HAND
            elif self.coverage.observed:
                standing.excuse = "another client may have written that"
        return standing


def _differs_from(server: GameServer, pod: Pod) -> str:
    status = server.status
    if status.node_name != pod.spec.node_name:
        return f"names the node {status.node_name} although its Pod is on {pod.spec.node_name}"
    addresses = [each.address for each in status.addresses or ()]
    if pod.status.host_ip and pod.status.host_ip not in addresses:
        return f"lacks its node's address {pod.status.host_ip}"
    if (release_of(pod) or (0, 0)) >= _ADDS_LATE_POD_ADDRESSES:
        for each in pod.status.pod_ips:
            if (times := (status.addresses or []).count(Address(_POD_IP, each.ip))) != 1:
                return (
                    f"lists its Pod's address {each.ip} {times} times"
                    if times
                    else f"lacks its Pod's address {each.ip}"
                )
    return ""


def _is_stale(server: GameServer, node: NodeVersion) -> str:
    if not primary_address(node.addresses) or node.has(server.status.address):
        return ""
    return f"is still {server.status.state} at {server.status.address} although its node has lost that address"
