"""Agones takes a GameServer out of service when its Pod or its game is lost."""

from agonize.checks.servers.eventual import Lapse, LapseCheck, Pair
from agonize.history.objects import ContainerStatus, GameServer, Pod, Termination
from agonize.model.pods import has_native_sidecar, seconds_lived, status_of
from agonize.model.states import CONTROLLER, IN_SERVICE, is_development

_READY_CONTAINER_ANNOTATION = "agones.dev/ready-container-id"
_PLACED = IN_SERVICE | {"Scheduled", "RequestReady"}
_NEEDS_A_POD = _PLACED | {"Starting"}
# Health checks that take longer than this may still be counting when the check's patience ends.
_SLOWEST_HEALTH_CHECKS = 30


class LostPodNoticed(LapseCheck):
    name = "lost-pod-noticed"
    promise = (
        "A GameServer whose Pod is gone or has ended becomes Unhealthy or is shut down. "
        "One whose Pod finds no free port does so only with SidecarContainers off."
    )

    def tests_promise(self, pair: Pair) -> bool:
        if pair.server and _may_wait_for_ports(pair):
            return True
        # The server's watch may be ahead, and show the remedy before the Pod's shows the loss.
        if pair.server and pair.pod and pair.server.object.status.state == "Unhealthy":
            return self._loss(pair) is not None
        return self.lapse(pair) is not None

    def lapse(self, pair: Pair) -> Lapse | None:
        if pair.server is None or pair.server.gone:
            return None
        server = pair.server.object
        state = server.status.state
        if state in ("Unhealthy", "Error") and pair.server.writer in CONTROLLER and _may_wait_for_ports(pair):
            return Lapse(server.ref, f"GameServer {server.ref} is {state} although its Pod only waits for a free port")
        if server.terminating or state not in _NEEDS_A_POD or is_development(server):
            return None
        if pair.pod is None and pair.server.change == "listed" and state in _PLACED:
            return _still(server, "it has no Pod")
        loss = self._loss(pair)
        return _still(server, f"its Pod {loss}") if loss else None

    def _loss(self, pair: Pair) -> str | None:
        if pair.pod is None:
            return None
        pod = pair.pod.object
        if pair.pod.gone:
            return "is gone"
        if pod.status.phase == "Failed":
            return "has failed"
        if pod.terminating:
            return None
        if pod.status.phase == "Succeeded" and has_native_sidecar(pod):
            return "has succeeded"
        # On GKE Autopilot, which an observed cluster may be, Agones waits for a new node instead.
        if _lacks_ports(pod) and not has_native_sidecar(pod) and not self.coverage.observed:
            return "finds no node with free ports"
        return None


class GameAlive(LapseCheck):
    name = "game-alive"
    promise = "A GameServer does not stay in service, or on its way there, once its game has died for good."
    needs_the_node = True

    def tests_promise(self, pair: Pair) -> bool:
        if pair.server is None or pair.pod is None:
            return False
        server = pair.server.object
        return server.live and _death(server, pair.pod.object) is not None

    def lapse(self, pair: Pair) -> Lapse | None:
        if pair.server is None or pair.server.gone or pair.pod is None or pair.pod.gone:
            return None
        server = pair.server.object
        # With SidecarContainers off, a game that dies before Ready is restarted.
        judged = _PLACED if has_native_sidecar(pair.pod.object) else IN_SERVICE
        if server.terminating or server.status.state not in judged:
            return None
        return _death(server, pair.pod.object)


def _death(server: GameServer, pod: Pod) -> Lapse | None:
    """The death of a game, where Agones promises to notice it. A Pod that has ended is another check's business."""
    game = status_of(pod, server.spec.container)
    if game is None or pod.terminating or pod.finished:
        return None
    if has_native_sidecar(pod):
        return _final_exit(server, pod, game.state.terminated) if game.state.terminated else None
    return _exit_since_ready(server, game)


def _exit_since_ready(server: GameServer, game: ContainerStatus) -> Lapse | None:
    """With SidecarContainers off, any exit counts, whether or not the kubelet restarts the game."""
    if not game.state.running:
        end = game.state.terminated or game.last_state.terminated
        return _exited(server, end) if end else None
    ready_container = server.metadata.annotations.get(_READY_CONTAINER_ANNOTATION)
    if game.last_state.terminated and ready_container and ready_container != game.container_id:
        return _still(server, "its game was restarted after it became Ready")
    return None


def _final_exit(server: GameServer, pod: Pod, end: Termination) -> Lapse | None:
    """With SidecarContainers on, a game that the kubelet restarts may carry on as if nothing had happened."""
    container = next(each for each in pod.spec.containers if each.name == server.spec.container)
    policy = container.restart_policy or pod.spec.restart_policy
    if policy == "Always" or (policy == "OnFailure" and end.exit_code):
        return None
    if all(status.state.terminated for status in pod.status.container_statuses):
        return _exited(server, end)
    # Another container keeps the Pod running. Agones acts on that only in a Pod that restarts nothing.
    if not end.exit_code and policy != "Never":
        return None
    health = server.spec.health
    # The sidecar starts to count missed pings at the kubelet's first probe, within a period after the initial delay.
    life = seconds_lived(end)
    unchecked = health.disabled or life < health.initial_delay_seconds
    if not unchecked and (health.failure_threshold + 1) * health.period_seconds > _SLOWEST_HEALTH_CHECKS:
        return None
    if unchecked or life <= health.initial_delay_seconds + health.period_seconds:
        return _exited(server, end)._replace(known_fault=_fault_behind(server, end))
    return _exited(server, end)


def _fault_behind(server: GameServer, end: Termination) -> str:
    if not end.exit_code:
        return "clean-exit-unnoticed"
    return "dead-game-stays-allocated" if server.status.state in IN_SERVICE else "early-crash-unnoticed"


def _may_wait_for_ports(pair: Pair) -> bool:
    if pair.pod is None or pair.pod.gone:
        return False
    pod = pair.pod.object
    return _lacks_ports(pod) and has_native_sidecar(pod) and not (pod.terminating or pod.finished)


def _lacks_ports(pod: Pod) -> bool:
    if pod.spec.node_name:
        return False
    return any(each.type == "PodScheduled" and "free ports" in each.message for each in pod.status.conditions)


def _exited(server: GameServer, end: Termination) -> Lapse:
    return _still(server, f"its game exited with code {end.exit_code}")


def _still(server: GameServer, loss: str) -> Lapse:
    return Lapse(server.ref, f"GameServer {server.ref} is still {server.status.state} although {loss}")
