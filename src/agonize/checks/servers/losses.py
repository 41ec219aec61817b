"""Agones takes a GameServer out of service when its Pod or its game is lost."""

from collections.abc import Iterator
from typing import NamedTuple

from agonize.checks.eventual import Standing
from agonize.checks.servers.paired import PairCheck
from agonize.history.events import Event, GameServerSeen, PodSeen
from agonize.history.objects import ContainerStatus, GameServer, Pod, Termination
from agonize.model.pairs import WATCHES, Pair, Pairs
from agonize.model.pods import READY_CONTAINER_ANNOTATION, has_native_sidecar, lacks_ports, seconds_lived, status_of
from agonize.model.quiet import PATIENCE, sidecar_free_since
from agonize.model.states import IN_SERVICE, is_development

_PLACED = IN_SERVICE | {"Scheduled", "RequestReady"}
_NEEDS_A_POD = _PLACED | {"Starting"}
_GIVEN_UP = ("Unhealthy", "Shutdown")
# A test does not wait for health checks that take longer than this.
_SLOWEST_HEALTH_CHECKS = 30


class UnnoticedExit(NamedTuple):
    """A game has ended for good, with SidecarContainers on, while another container keeps its Pod running."""

    server: GameServer
    end: Termination


class LostPodNoticed(PairCheck):
    name = "lost-pod-noticed"
    promise = (
        "A GameServer whose Pod is gone or has ended becomes Unhealthy or is shut down. "
        "With SidecarContainers off, so does one whose Pod finds no free port."
    )
    observes = WATCHES

    def observe(self, event: Event) -> None:
        """Counts each loss that was noticed, whichever watch shows its half first."""
        pair = self.view[Pairs].latest
        if pair is None or pair.entered is None or pair.turned is None:
            return
        server = pair.entered.object
        is_news = event is pair.entered or event is pair.turned
        if is_news and server.status.state in _GIVEN_UP and not server.terminating and _loss(pair.turned):
            self.kept()

    def standings(self) -> Iterator[Standing]:
        for pair in self.view[Pairs].present():
            entered, turned = pair.entered, pair.turned
            if entered is None or entered.gone or entered.object.terminating:
                continue
            server = entered.object
            if server.status.state not in _NEEDS_A_POD or is_development(server):
                continue
            if turned is None:
                if server.status.state in _PLACED:
                    yield from self._without_a_pod(pair, entered)
            elif loss := _loss(turned):
                standing = Standing(entered, _still(server, f"its Pod {loss}"), (entered, turned), WATCHES)
                if self.coverage.observed and not turned.gone and lacks_ports(turned.object):
                    standing.skip = "on GKE Autopilot, which an observed cluster may be, Agones waits for a new node"
                yield standing

    def _without_a_pod(self, pair: Pair, entered: GameServerSeen) -> Iterator[Standing]:
        """Its Pod went before the history began, or in a gap. Otherwise the Pod's watch is only behind."""
        listed = entered.change == "listed" or not self.coverage.unbroken(PodSeen.watch)
        if listed and not pair.pod_taken:
            yield Standing(entered, _still(entered.object, "it has no Pod"), (entered,), WATCHES)


def _loss(version: PodSeen) -> str:
    pod = version.object
    if version.gone:
        return "is gone"
    if pod.status.phase == "Failed":
        return "has failed"
    if pod.terminating:
        return ""
    if pod.status.phase == "Succeeded" and has_native_sidecar(pod):
        return "has succeeded"
    return "finds no node with free ports" if lacks_ports(pod) and not has_native_sidecar(pod) else ""


class GameAlive(PairCheck):
    name = "game-alive"
    promise = "A GameServer does not stay in service, or on its way there, once its game has died for good."
    observes = (PodSeen,)

    def __init__(self) -> None:
        super().__init__()
        # For each Pod that runs on with a container that has ended, the version that showed the game's last end.
        self._ends: dict[Pair, PodSeen] = {}

    def observe(self, event: Event) -> None:
        pair = self.view[Pairs].latest
        if pair is None or event is not pair.pod or not isinstance(event, PodSeen):
            return
        pod = event.object
        if event is not pair.intact or pod.finished:
            self._ends.pop(pair, None)
        elif any(each.state.terminated or each.last_state.terminated for each in pod.status.container_statuses):
            server, known = pair.server.object if pair.server else None, self._ends.get(pair)
            if known and server and _last_end(known.object, server) == _last_end(pod, server):
                return
            self._ends[pair] = event
            if server and server.live and _death(server, pod) and not _time_for_slow_pings(server, pod):
                self.kept()

    def standings(self) -> Iterator[Standing]:
        for pair, ended in self._ends.items():
            if pair.server is None or pair.entered is None or pair.pod is None or pair.server.gone:
                continue
            server, pod = pair.server.object, pair.pod.object
            # With SidecarContainers off, a game that dies before Ready is restarted.
            judged = _PLACED if has_native_sidecar(pod) else IN_SERVICE
            if server.status.state in judged and not server.terminating and (death := _death(server, pod)):
                free_since = sidecar_free_since(server, self.faults)
                standing = Standing(pair.entered, death, (pair.entered, ended), WATCHES, not_before=free_since)
                standing.facts = _exit_beside_another(server, pod)
                if more := _time_for_slow_pings(server, pod):
                    standing.patience, standing.awaited = PATIENCE + more, False
                yield standing


def _exit_beside_another(server: GameServer, pod: Pod) -> UnnoticedExit | None:
    end = _last_end(pod, server)
    runs_on = not all(each.state.terminated for each in pod.status.container_statuses)
    return UnnoticedExit(server, end) if end and runs_on and has_native_sidecar(pod) else None


def _time_for_slow_pings(server: GameServer, pod: Pod) -> int:
    """Where another container keeps the Pod running, missed pings may be all that reveals the death."""
    health = server.spec.health
    needed = (health.failure_threshold + 1) * health.period_seconds
    facts = _exit_beside_another(server, pod) if needed > _SLOWEST_HEALTH_CHECKS else None
    return needed if facts and seconds_of_health_checks(facts) >= 0 else 0


def seconds_of_health_checks(facts: UnnoticedExit) -> float:
    """For how long the kubelet may have probed the game, which starts the count of missed pings. Negative if never."""
    spec = facts.server.spec
    own_probe = any(each.name == spec.container and each.liveness_probe for each in spec.template.spec.containers)
    return -1 if spec.health.disabled or own_probe else seconds_lived(facts.end) - spec.health.initial_delay_seconds


def _last_end(pod: Pod, server: GameServer) -> Termination | None:
    game = status_of(pod, server.spec.container)
    return (game.state.terminated or game.last_state.terminated) if game else None


def _death(server: GameServer, pod: Pod) -> str:
    """The death of a game, where Agones promises to notice it."""
    game = status_of(pod, server.spec.container)
    if game is None:
        return ""
    if has_native_sidecar(pod):
        end = game.state.terminated
        return _exited(server, end) if end and _is_final(server, pod, end) else ""
    return _exit_since_ready(server, game)


def _exit_since_ready(server: GameServer, game: ContainerStatus) -> str:
    """With SidecarContainers off, any exit counts, whether or not the kubelet restarts the game."""
    if not game.state.running:
        end = game.state.terminated or game.last_state.terminated
        return _exited(server, end) if end else ""
    ready_container = server.metadata.annotations.get(READY_CONTAINER_ANNOTATION)
    if game.last_state.terminated and ready_container and ready_container != game.container_id:
        return _still(server, "its game was restarted after it became Ready")
    return ""


def _is_final(server: GameServer, pod: Pod, end: Termination) -> bool:
    """With SidecarContainers on, a game that the kubelet restarts may carry on as if nothing had happened."""
    container = next(each for each in pod.spec.containers if each.name == server.spec.container)
    policy = container.restart_policy or pod.spec.restart_policy
    if policy == "Always" or (policy == "OnFailure" and end.exit_code):
        return False
    # Where another container keeps the Pod running, Agones acts only in a Pod that restarts nothing.
    return policy == "Never" or all(status.state.terminated for status in pod.status.container_statuses)


def _exited(server: GameServer, end: Termination) -> str:
    return _still(server, f"its game exited with code {end.exit_code}")


def _still(server: GameServer, loss: str) -> str:
    return f"GameServer {server.ref} is still {server.status.state} although {loss}"
