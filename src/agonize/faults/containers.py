"""Faults of one container's processes, and what all faults that are aimed at containers share."""

from functools import cached_property

from agonize.cluster.undo import Undoing
from agonize.faults import targets
from agonize.faults.base import Effect, Fault, FaultKind, NotYet
from agonize.faults.chaos_mesh import ChaosMeshBackend
from agonize.faults.health import Recovery
from agonize.faults.native import Mechanism, NativeBackend, Paused
from agonize.faults.targets import ContainerTarget, LeaderTerms, TrackedContainer
from agonize.history.describe import pod_trouble
from agonize.history.events import Victim
from agonize.history.objects import ROLES, SIDECAR_CONTAINER, ContainerStatus, Termination

__all__ = ["CpuPressure", "Kill", "Pause"]

_BY_SIGKILL = 137
_MOST_WORKERS = 64


class ContainerFault(Fault):
    """A subclass says how it is done, with a `mechanism` of a back end or of its own. Its `action` begins its name."""

    def __init__(self, target: ContainerTarget) -> None:
        self.name = f"{self.action}-{target.name}"
        self._target = target
        self._containers: list[TrackedContainer] = []
        self._back_since: dict[str, float] = {}

    def mechanism(self, containers: list[TrackedContainer]) -> Mechanism:
        raise NotImplementedError

    def choose(self) -> list[Victim]:
        self._containers = self._target.find(self.site)
        self._mechanism = self.mechanism(self._containers)
        self._terms = LeaderTerms(self.site, self._containers if self.lasts else [])
        self.via = self._mechanism.via
        return [each.victim for each in self._containers]

    def inject(self) -> None:
        self._mechanism.start()

    def proof(self) -> str:
        return self._mechanism.proof()

    def undo(self) -> None:
        self._mechanism.stop()

    def recovered(self) -> None:
        for each in self._containers:
            if each.role == "sidecar":
                self._require_serving(each)
            elif each.role == "game" and not (each.leaving or _games_running(each)):
                raise NotYet(f"the kubelet has neither restarted {each} nor given its Pod up")
        if any(each.role in ROLES for each in self._containers):
            self._recovery.require()
            self._terms.require_kept_or_ended()

    def undoings(self) -> list[Undoing]:
        return self._mechanism.undoings()

    @property
    def _backend(self) -> NativeBackend:
        return ChaosMeshBackend(self.site) if self.site.has_chaos_mesh else NativeBackend(self.site)

    @cached_property
    def _recovery(self) -> Recovery:
        site = self.site
        return Recovery(site.kube, site.home, site.namespace, frozenset(each.role for each in self._containers))

    def _require_serving(self, sidecar: TrackedContainer) -> None:
        """It runs some time before it listens. Our own game shows when, by its health pings."""
        if sidecar.leaving:
            return
        if not sidecar.running:
            raise NotYet(f"{sidecar} is not running: {pod_trouble(sidecar.pod)}")
        workspace = self.site.workspace
        since = self._back_since.setdefault(sidecar.status.container_id, workspace.recorder.now())
        answered = workspace.world.sdk_answered.get(sidecar.victim.server, since)
        if answered < since and _games_running(sidecar):
            raise NotYet(f"{sidecar} does not answer its game")


def _games_running(member: TrackedContainer) -> bool:
    return any(each.state.running for each in member.pod.status.container_statuses if each.name != SIDECAR_CONTAINER)


class Kill(ContainerFault):
    """SIGKILL. What follows is up to the kubelet."""

    action, effects = "kill", (Effect.KILL,)
    lasts = False
    kinds = (
        FaultKind("kill-sidecar", targets.A_SIDECAR, order=1),
        FaultKind("kill-game", targets.A_GAME, order=4),
        FaultKind("kill-controller", targets.THE_LEADER, order=7),
        FaultKind("kill-extensions", targets.a_replica_of("extensions"), order=11),
        FaultKind("kill-allocator", targets.a_replica_of("allocator"), order=13),
        FaultKind("kill-processor", targets.THE_PROCESSOR),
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
    kinds = (
        FaultKind("pause-sidecar", targets.A_SIDECAR, order=2),
        FaultKind("pause-controller", targets.THE_LEADER, order=8),
        FaultKind("pause-allocator", targets.a_replica_of("allocator"), order=14),
        FaultKind("pause-game", targets.A_GAME),
        FaultKind("pause-extensions", targets.a_replica_of("extensions")),
        FaultKind("pause-processor", targets.THE_PROCESSOR),
    )

    def mechanism(self, containers: list[TrackedContainer]) -> Mechanism:
        self.site.require_nodes("pausing a container")
        return Paused(self.site, containers)


class CpuPressure(ContainerFault):
    """Busy loops that take from the container's own share of the CPU."""

    action, effects = "stress", (Effect.SLOW,)
    kinds = (
        FaultKind("stress-controller", targets.THE_LEADER, order=17),
        FaultKind("stress-extensions", targets.a_replica_of("extensions")),
        FaultKind("stress-allocator", targets.a_replica_of("allocator")),
    )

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
