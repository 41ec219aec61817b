"""Faults of one container's processes."""

from agonize.faults.aimed import ContainerFault
from agonize.faults.base import Effect, NotYet, StormKind
from agonize.faults.native import Mechanism, Paused
from agonize.faults.storm import A_GAME, A_SIDECAR, THE_LEADER, a_replica_of
from agonize.faults.targets import ContainerTarget, TrackedContainer
from agonize.history.objects import ContainerStatus, Termination
from agonize.record.pod_trouble import pod_trouble

__all__ = ["CpuPressure", "Kill", "Pause"]

_BY_SIGKILL = 137
_MOST_WORKERS = 64


class Kill(ContainerFault):
    """SIGKILL. What follows is up to the kubelet."""

    action, effects = "kill", (Effect.KILL,)
    lasts = False
    in_storms = (
        StormKind("kill-sidecar", A_SIDECAR, order=1),
        StormKind("kill-game", A_GAME, order=4),
        StormKind("kill-controller", THE_LEADER, order=7),
        StormKind("kill-extensions", a_replica_of("extensions"), order=11),
        StormKind("kill-allocator", a_replica_of("allocator"), order=13),
    )

    def mechanism(self, containers: list[TrackedContainer]) -> Mechanism:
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

    action, effects = "pause", (Effect.FREEZE,)
    in_storms = (
        StormKind("pause-sidecar", A_SIDECAR, order=2),
        StormKind("pause-controller", THE_LEADER, order=8),
        StormKind("pause-allocator", a_replica_of("allocator"), order=14),
    )

    def mechanism(self, containers: list[TrackedContainer]) -> Mechanism:
        self.site.require_nodes("pausing a container")
        return Paused(self.site, containers)


class CpuPressure(ContainerFault):
    """Busy loops that take from the container's own share of the CPU."""

    action, effects = "stress", (Effect.SLOW,)
    in_storms = (StormKind("stress-controller", THE_LEADER, order=17),)

    def __init__(self, target: ContainerTarget, workers: int = 2) -> None:
        super().__init__(target)
        if not 1 <= workers <= _MOST_WORKERS:
            raise ValueError(f"CPU pressure takes 1 to {_MOST_WORKERS} workers, not {workers}")
        self._workers = workers

    def mechanism(self, containers: list[TrackedContainer]) -> Mechanism:
        return self._backend.stress(containers, self._workers)


def _end_since(before: ContainerStatus, now: ContainerStatus) -> Termination | None:
    if now.state.running and now.container_id == before.container_id:
        return None
    return now.state.terminated or now.last_state.terminated
