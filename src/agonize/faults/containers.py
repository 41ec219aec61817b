"""Faults of one container's processes."""

from agonize.faults.aimed import ContainerFault
from agonize.faults.backend import Effect
from agonize.faults.base import NotYet
from agonize.faults.native import Paused
from agonize.faults.targets import Container, Target
from agonize.history.objects import ContainerStatus, Termination
from agonize.record.pod_trouble import pod_trouble

_BY_SIGKILL = 137
_MOST_WORKERS = 64


class Kill(ContainerFault):
    """SIGKILL. What follows is up to the kubelet."""

    verb = action = "kill"
    lasts = False

    def effect(self, containers: list[Container]) -> Effect:
        return self._backend.kill(containers)

    def inject(self) -> None:
        self._before = [each.status for each in self._containers]
        super().inject()

    def proof(self) -> str:
        done = super().proof()
        for each, before in zip(self._containers, self._before, strict=True):
            end = _end_since(before, each.status)
            if end is None or end.exit_code != _BY_SIGKILL:
                raise NotYet(f"the kubelet does not show {each} as killed: {pod_trouble(each.pod)}")
        return f"{done}, and the kubelet shows the exit code {_BY_SIGKILL}"


class Pause(ContainerFault):
    """SIGSTOP, and SIGCONT to heal it. Chaos Mesh has no such fault."""

    verb = action = "pause"

    def effect(self, containers: list[Container]) -> Effect:
        self.site.require_nodes("pausing a container")
        return Paused(self.site, containers)


class CpuPressure(ContainerFault):
    """Busy loops that take from the container's own share of the CPU."""

    verb = action = "stress"

    def __init__(self, target: Target, workers: int = 2) -> None:
        super().__init__(target)
        if not 1 <= workers <= _MOST_WORKERS:
            raise ValueError(f"CPU pressure takes 1 to {_MOST_WORKERS} workers, not {workers}")
        self._workers = workers

    def effect(self, containers: list[Container]) -> Effect:
        return self._backend.stress(containers, self._workers)


def _end_since(before: ContainerStatus, now: ContainerStatus) -> Termination | None:
    if now.state.running and now.container_id == before.container_id:
        return None
    return now.state.terminated or now.last_state.terminated
