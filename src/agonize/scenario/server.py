"""A GameServer and its Pod, as a scenario holds them."""

from typing import Any, Self, cast

from agonize.cluster.kube import GAME_SERVERS, PODS
from agonize.history import objects
from agonize.history.describe import hopeless, pod_trouble
from agonize.history.events import PodSeen
from agonize.record.world import Tracked, World
from agonize.scenario.game import Game
from agonize.scenario.handle import Handle
from agonize.scenario.simulation import PlayedGame
from agonize.scenario.workspace import Goal, WaitFailed, Workspace

__tracebackhide__ = True

STATES = (
    "PortAllocation", "Creating", "Starting", "Scheduled", "RequestReady", "Ready", "Reserved", "Allocated",
    "Unhealthy", "Error", "Shutdown",
)  # fmt: skip


class Pod(Handle[objects.Pod]):
    _resource = PODS

    def evict(self) -> Self:
        """As a drain would. Raises `Refused` if a disruption budget forbids it."""
        workspace = self._workspace
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": self.name}}
        with workspace.performing("delete", workspace.target(PODS, self._tracked.view), {"eviction": True}):
            workspace.kube.create(PODS.path(workspace.namespace, self.name, "eviction"), eviction)
        return self

    def terminating(self, timeout: float | None = None) -> Self:
        """Wait until its containers have been told to stop."""
        world = self._workspace.world
        wanted = f"the kubelet to stop {self.name}"
        goal = Goal(wanted, lambda: world.events_about(self.name, "Killing"), self._account, subject=self._tracked)
        self._workspace.wait(goal, timeout)
        return self

    def restarted(self, container: str = "game", timeout: float | None = None) -> Self:
        """Wait until a container has been started again."""

        def restarts() -> int:
            return sum(each.restart_count for each in self._tracked.view.container_statuses if each.name == container)

        goal = Goal(
            f"the container {container} of {self.name} to restart",
            reached=restarts,
            seen=self._account,
            impossible=lambda: "the Pod has ended" if self._tracked.gone or self._tracked.view.finished else None,
            subject=self._tracked,
        )
        self._workspace.wait(goal, timeout)
        return self

    def exited(self, container: str = "game", timeout: float | None = None) -> Self:
        """Wait until the kubelet reports that a container has ended, whether or not it runs again."""

        def ended() -> bool:
            statuses = (each for each in self._tracked.view.container_statuses if each.name == container)
            return any(each.state.terminated or each.last_state.terminated for each in statuses)

        self._workspace.wait(
            Goal(f"the container {container} of {self.name} to exit", ended, self._account, subject=self._tracked),
            timeout,
        )
        return self

    def _account(self) -> str:
        return f"{pod_trouble(self._tracked.view)}\n{super()._account()}"


class GameServer(Handle[objects.GameServer]):
    _resource = GAME_SERVERS

    def __init__(self, workspace: Workspace, tracked: Tracked[objects.GameServer], since: int | None = None) -> None:
        super().__init__(workspace, tracked)
        # Where in its states the scenario last acted or waited. What came before can meet no wait.
        self._since = len(tracked.states) - 1 if since is None else since
        self.game = (PlayedGame if workspace.simulated else Game)(workspace, tracked, self._forget_the_past)

    @property
    def state(self) -> str:
        return self._tracked.view.status.state

    @property
    def states(self) -> list[str]:
        """Every state that it has entered, in order."""
        return list(self._tracked.states)

    @property
    def address(self) -> str:
        return self._tracked.view.status.address

    @property
    def ports(self) -> dict[str, int]:
        return {port.name: port.port for port in self._tracked.view.status.ports or ()}

    @property
    def node(self) -> str:
        return self._tracked.view.status.node_name

    @property
    def pod(self) -> Pod:
        """Its Pod, once the watch has shown one."""
        world = self._workspace.world
        self._await("to have a Pod", lambda: world.pod_of(self._tracked.view))
        pod = self._workspace.read(lambda: world.pod_of(self._tracked.view))
        assert pod
        return Pod(self._workspace, cast(Tracked[objects.Pod], world.of_watch(PodSeen.watch)[pod.metadata.uid]))

    def ready(self, timeout: float | None = None) -> Self:
        return self.becomes("Ready", timeout)

    def becomes(self, state: str, timeout: float | None = None) -> Self:
        """Wait until it has been in this state, however briefly, since the last action or wait on it."""
        require_state(state)
        states = self._tracked.states
        self._await(
            f"to become {state}", lambda: state in states[self._since :], timeout, lambda: self._cannot_become(state)
        )
        self._since = states.index(state, self._since)
        return self

    def listening(self, timeout: float | None = None) -> Self:
        """Wait until its game takes commands and has reached the sidecar, which may be long before Ready."""
        goal = Goal(
            f"the game of {self.name} to start",
            reached=lambda: self._tracked.view.metadata.uid in self._workspace.world.started_games and self.ports,
            seen=self._account,
            impossible=lambda: self._cannot_become("Ready"),
            last_state=self._last_state,
            subject=self._tracked,
        )
        self._workspace.wait(goal, timeout)
        return self

    def stays(self, state: str, seconds: float) -> Self:
        """Fail as soon as it is in any other state, or being deleted, within that time."""
        require_state(state)
        states, entered = self._tracked.states, len(self._tracked.states)

        def left() -> bool:
            return states[entered - 1 :] != [state] or self._tracked.gone or self._tracked.view.terminating

        if self._workspace.recorder.wait_for(left, seconds):
            raise WaitFailed(
                f"{self.name} did not stay {state} for {seconds:g} s.\n{self._workspace.read(self._account)}"
            )
        return self

    def refusal(self, timeout: float | None = None) -> str:
        """Wait until it is in Error, and return why Kubernetes would not have its Pod."""
        world = self._workspace.world
        self.becomes("Error", timeout)._await("to say why", lambda: world.events_about(self.name, "Error"), timeout)
        return self._workspace.read(lambda: world.events_about(self.name, "Error")[-1].message)

    def patch(self, changes: dict[str, Any]) -> Self:
        self._forget_the_past()
        return super().patch(changes)

    def __repr__(self) -> str:
        return f"<GameServer {self.name}: {self.state}{', gone' * self._tracked.gone}>"

    def _forget_the_past(self) -> None:
        self._since = len(self._tracked.states) - 1

    def _cannot_become(self, state: str) -> str | None:
        view = self._tracked.view
        if self._tracked.gone or view.terminating:
            return "it has been deleted"
        if self.state == "Shutdown":
            return "it is Shutdown"
        if self.state in ("Unhealthy", "Error") and not (state == "Shutdown" and view.owner("GameServerSet")):
            return f"it is {self.state}"
        pod = self._workspace.world.pod_of(view)
        return hopeless(pod) if pod and state in ("Ready", "Reserved", "Allocated") else None

    def _last_state(self) -> str:
        return self._tracked.states[-1]

    def _account(self) -> str:
        return account_of(self._tracked, self._workspace.world)


def require_state(state: str) -> None:
    if state not in STATES:
        raise ValueError(f"There is no state {state!r}; there are {', '.join(STATES)}")


def account_of(server: Tracked[objects.GameServer], world: World) -> str:
    """Where a server has got to, and what its Pod and its Events say about that."""
    name = server.view.metadata.name
    fate = ", then gone" if server.gone else ", now being deleted" if server.view.terminating else ""
    pod = world.pod_of(server.view)
    lines = [f"{name}: {' > '.join(server.states)}{fate}", f"Pod: {pod_trouble(pod) if pod else 'none'}"]
    lines += [f"{event.reason}: {event.message}" for event in world.warnings(name)[-3:]]
    return "\n  ".join(lines)
