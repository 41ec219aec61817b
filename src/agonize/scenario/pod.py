"""A server's Pod, as a scenario holds it."""

from typing import Self

from agonize.cluster.kube import PODS
from agonize.history import objects
from agonize.record.pod_trouble import pod_trouble
from agonize.scenario.handle import Handle
from agonize.scenario.workspace import Goal

__tracebackhide__ = True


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
        goal = Goal(f"the kubelet to stop {self.name}", lambda: world.events_about(self.name, "Killing"), self._account)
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
        )
        self._workspace.wait(goal, timeout)
        return self

    def exited(self, container: str = "game", timeout: float | None = None) -> Self:
        """Wait until the kubelet reports that a container has ended, whether or not it runs again."""

        def ended() -> bool:
            statuses = (each for each in self._tracked.view.container_statuses if each.name == container)
            return any(each.state.terminated or each.last_state.terminated for each in statuses)

        self._workspace.wait(Goal(f"the container {container} of {self.name} to exit", ended, self._account), timeout)
        return self

    def _account(self) -> str:
        return f"{pod_trouble(self._tracked.view)}\n{super()._account()}"
