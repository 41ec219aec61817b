"""A GameServer passes through the states in which it waits only for the controller."""

from collections.abc import Iterator

from agonize.checks.eventual import Standing
from agonize.checks.servers.paired import PairCheck
from agonize.history.events import Event, GameServerSeen
from agonize.history.objects import GameServer, Pod
from agonize.model.nodes import Nodes, primary_address
from agonize.model.pairs import WATCHES, Pair, Pairs
from agonize.model.pods import NOT_FROM_AGONES, READY_CONTAINER_ANNOTATION, has_native_sidecar, release_of, status_of
from agonize.model.states import CONTROLLER, is_development

_NEXT_STEPS = {
    "PortAllocation": "give it ports",
    "Creating": "make its Pod",
    "Starting": "give it the address of its Pod's node",
    "RequestReady": "make it Ready",
    "Shutdown": "delete it",
}
# With more servers waiting than the controller has workers, each must wait its turn.
_WORKERS = 100
_PLACED_WITHOUT_POD_ADDRESS = (1, 58)


class ServersAdvance(PairCheck):
    name = "servers-advance"
    promise = (
        "A GameServer does not stay in PortAllocation, Creating, Starting, RequestReady or Shutdown "
        "when only the controller has to act."
    )
    observes = (GameServerSeen,)
    consults = (Pairs, Nodes)

    def __init__(self) -> None:
        super().__init__()
        self._last_step = 0.0
        self._queue_moved = 0.0

    def observe(self, event: Event) -> None:
        pair = self.view[Pairs].latest
        if pair and event is pair.entered and isinstance(event, GameServerSeen) and (before := self.view.before(event)):
            old = before.object
            if old.status.state in _NEXT_STEPS and not old.terminating:
                moved = event.object.status.state != old.status.state and event.writer in CONTROLLER
                if release_of(old) is None:
                    self.not_judged(NOT_FROM_AGONES)
                elif moved or old.status.state == "Shutdown":
                    self._last_step = event.time
                    self.kept()

    def take_stock(self, now: Event) -> None:
        if len(self.view.servers) > _WORKERS and sum(1 for _ in self.standings()) > _WORKERS:
            self._queue_moved = self._last_step
        super().take_stock(now)

    def standings(self) -> Iterator[Standing]:
        for pair in self.view[Pairs].present():
            entered = pair.entered
            if entered and entered.object.status.state in _NEXT_STEPS and pair.server and not entered.gone:
                server = pair.server.object
                if (
                    not server.terminating
                    and release_of(server)
                    and (causes := self._reasons_to_act(pair, entered, server))
                ):
                    yield self._standing(pair, entered, causes)

    def _standing(self, pair: Pair, entered: GameServerSeen, causes: tuple[Event, ...]) -> Standing:
        server, state = entered.object, entered.object.status.state
        step = "make it Ready" if state == "Creating" and is_development(server) else _NEXT_STEPS[state]
        lapse = f"GameServer {server.ref} is still {state} although the controller has only to {step}"
        # A set may always have some server on its way, so a test could wait for ever.
        awaited = server.owner("GameServerSet") is None
        standing = Standing(entered, lapse, causes, WATCHES, not_before=self._queue_moved, awaited=awaited)
        if state == "Creating" and pair.warning and pair.warning.object.reason == state:
            standing.skip = "the API server fails to create the Pod"
        return standing

    def _reasons_to_act(self, pair: Pair, entered: GameServerSeen, server: GameServer) -> tuple[Event, ...]:
        """What the controller had to wait for. Empty while it still has to."""
        state = server.status.state
        if state not in ("Starting", "RequestReady"):
            return (entered,)
        if is_development(server):
            return (entered,) if state == "RequestReady" else ()
        # A Pod that is lost is another check's business.
        if pair.pod is None or pair.turned is None or pair.pod is not pair.intact or pair.pod.object.finished:
            return ()
        pod = pair.pod.object
        causes: tuple[Event, ...] = (entered, pair.turned)
        if state == "RequestReady" and self._waits_for_container(server, pod):
            if not ((game := status_of(pod, server.spec.container)) and game.state.running):
                return ()
            causes = (entered, pair.pod)
        if state == "RequestReady" and server.status.node_name:
            return causes
        if state == "Starting" and not pod.status.pod_ips and (release_of(pod) or (0, 0)) < _PLACED_WITHOUT_POD_ADDRESS:
            return ()
        if node := self.view[Nodes].latest(pod.spec.node_name):
            return (*causes, node.request) if primary_address(node.addresses) else ()
        # Only a kubelet's report shows that the node exists, and has an address.
        return causes if pod.status.host_ip or pod.status.pod_ips else ()

    def _waits_for_container(self, server: GameServer, pod: Pod) -> bool:
        """With SidecarContainers off, the controller first notes which container the game runs in."""
        gate_on = has_native_sidecar(pod) and self.coverage.gate_may_be_on("SidecarContainers")
        return not gate_on and READY_CONTAINER_ANNOTATION not in server.metadata.annotations
