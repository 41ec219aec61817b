"""Faults of a whole node, and of the API server."""

from functools import cached_property
from typing import ClassVar

from agonize.cluster.kube import NODES, ApiError
from agonize.cluster.provider import require_node, unready_nodes
from agonize.cluster.undo import Reboot, Undoing
from agonize.faults import targets
from agonize.faults.base import Aim, Effect, Fault, FaultKind, NotYet
from agonize.faults.health import Recovery
from agonize.faults.targets import LeaderTerms, TrackedContainer, component_in
from agonize.history.events import Victim

__all__ = ["KillNode", "PauseNode", "RestartApiServer", "RestartNode"]

_KUBELET_PORT = 10250
_ANSWER_LIMIT = 2


class ClusterFault(Fault):
    """It is healed when all of Agones works again."""

    def recovered(self) -> None:
        self._recovery.require()

    @cached_property
    def _recovery(self) -> Recovery:
        return Recovery(self.site.kube, self.site.home, self.site.namespace)


class NodeFault(ClusterFault):
    def __init__(self, node: str) -> None:
        self._node = node

    def choose(self) -> list[Victim]:
        self.site.require_nodes("a fault of a node")
        return [Victim("Node", name=require_node(self._node, self.site.cluster.nodes))]

    def recovered(self) -> None:
        if unready := unready_nodes(self.site.kube, [self._node]):
            raise NotYet(unready)
        super().recovered()

    def _containers(self) -> list[TrackedContainer]:
        here = [each for each in self.site.pods() if each.view.spec.node_name == self._node and not each.view.finished]
        return [component_in(each, each.view.role or "game") for each in here]


class _Silenced(NodeFault):
    def choose(self) -> list[Victim]:
        victims = super().choose()
        if silence := self._silence():
            raise NotYet(silence)
        return victims

    def proof(self) -> str:
        if silence := self._silence():
            return silence
        raise NotYet("its kubelet still answers")

    def recovered(self) -> None:
        if silence := self._silence():
            raise NotYet(silence)
        super().recovered()

    def undoings(self) -> list[Undoing]:
        return [Reboot(self._node)]

    def _silence(self) -> str | None:
        """A frozen machine's kernel still takes connections, so the kubelet is made to say something."""
        addresses = self.site.kube.get(NODES.path("", self._node))["status"]["addresses"]
        address = next(each["address"] for each in addresses if each["type"] == "InternalIP")
        try:
            with self.site.cluster.connect(address, _KUBELET_PORT, "TCP", _ANSWER_LIMIT) as line:
                line.sendall(b"GET / HTTP/1.0\r\n\r\n")
                return None if line.recv(1) else f"the kubelet of {self._node} hangs up"
        except OSError as error:
            return f"the kubelet of {self._node} does not answer: {error}"


class PauseNode(_Silenced):
    """Every process on it stands still."""

    name, action, effects = "pause-node", "pause", (Effect.FREEZE,)
    kinds = (FaultKind(name, targets.A_NODE, order=20),)
    _paused = False

    def choose(self) -> list[Victim]:
        victims = super().choose()
        self._terms = LeaderTerms(self.site, self._containers())
        return victims

    def inject(self) -> None:
        self._paused = True
        self.site.cluster.pause_node(self._node)

    def undo(self) -> None:
        if self._paused:
            self.site.cluster.resume_node(self._node)
        self._paused = False

    def recovered(self) -> None:
        super().recovered()
        self._terms.require_kept_or_ended()


class KillNode(_Silenced):
    """As if its power failed. Healing boots it again."""

    name, action, effects = "kill-node", "kill", (Effect.KILL,)
    kinds: ClassVar[tuple[FaultKind, ...]] = (FaultKind(name, targets.A_NODE),)

    def inject(self) -> None:
        self._lives = {each.status.container_id: each for each in self._containers() if each.running}
        self.site.cluster.kill_node(self._node)

    def undo(self) -> None:
        self.site.cluster.restart_node(self._node)

    def recovered(self) -> None:
        # Until the new kubelet has reported, the API shows everything as it was.
        for life, each in self._lives.items():
            if each.running and each.status.container_id == life:
                raise NotYet(f"the kubelet has not reported the end of {each}")
        super().recovered()


class RestartNode(KillNode):
    """Killed, and booted again at once."""

    name = "restart-node"
    lasts = False
    kinds = (FaultKind(name, targets.A_NODE, order=19),)


class RestartApiServer(ClusterFault):
    """Killed, and started again by the cluster. Every watch loses its place."""

    name, action, effects = "restart-api-server", "kill", (Effect.KILL,)
    lasts = False
    kinds = (FaultKind(name, Aim(waits_for=targets.EVERYTHING, heavy=True), order=22),)

    def choose(self) -> list[Victim]:
        self.site.require_nodes("restarting the API server")
        self.site.kube.read("GET", "/readyz")
        return [Victim("APIServer")]

    def inject(self) -> None:
        self.site.cluster.kill_api_server()

    def proof(self) -> str:
        try:
            self.site.kube.read("GET", "/readyz")
        except ApiError as error:
            return f"it was ready, and now gives {error}"[:200]
        raise NotYet("it is still ready")

    def recovered(self) -> None:
        self.site.kube.read("GET", "/readyz")
        super().recovered()
        self.site.workspace.recorder.catch_up()
