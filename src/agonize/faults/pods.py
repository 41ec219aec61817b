"""Faults that take Pods away through the API."""

from agonize.cluster.kube import DEPLOYMENTS, PODS, ApiError
from agonize.cluster.undo import Patch, Undoing
from agonize.faults.aimed import ContainerFault
from agonize.faults.base import Effect, NotYet, StormKind
from agonize.faults.native import Mechanism
from agonize.faults.site import Site
from agonize.faults.storm import A_GAME, THE_LEADER, a_replica_of
from agonize.faults.targets import Component, ContainerTarget, TrackedContainer, require_gone, require_leaving
from agonize.history.objects import Pod

__all__ = ["Delete", "Evict", "ScaleToZero"]

_FORBIDDEN_BY_A_BUDGET = 429


class _Removal(ContainerFault):
    lasts = False

    def recovered(self) -> None:
        require_gone([each for each in self._containers if each.leaving])  # none, if it did not land
        super().recovered()


class Delete(_Removal):
    """The target's Pod. With `force` it has no grace period, and leaves the API before its containers have stopped."""

    action, effects = "delete", (Effect.REMOVE,)
    in_storms = (
        StormKind("delete-game-pod", A_GAME, order=5),
        StormKind("force-delete-game-pod", A_GAME, order=6, options={"force": True}),
        StormKind("delete-controller", THE_LEADER, order=10),
        StormKind("delete-allocator", a_replica_of("allocator"), order=16),
    )

    def __init__(self, target: ContainerTarget, *, force: bool = False) -> None:
        super().__init__(target)
        self.name = "force-" * force + self.name
        self._grace = 0 if force else None

    def mechanism(self, containers: list[TrackedContainer]) -> Mechanism:
        return self._backend.delete(containers, self._grace)


class Evict(_Removal):
    """It does not land if a disruption budget forbids it."""

    action, effects = "evict", (Effect.REMOVE,)

    def mechanism(self, containers: list[TrackedContainer]) -> Mechanism:
        return _Evicted(self.site, containers)


class ScaleToZero(ContainerFault):
    """It has landed when the last Pod is gone, since one that is terminating goes on answering."""

    action, effects = "scale-to-zero", (Effect.REMOVE,)

    def __init__(self, role: str) -> None:
        self._component = Component(role)
        super().__init__(self._component)
        self.name = f"scale-{role}-to-zero"

    def mechanism(self, containers: list[TrackedContainer]) -> Mechanism:
        found = self._component.deployment(self.site)
        path = DEPLOYMENTS.path(found["metadata"]["namespace"], found["metadata"]["name"], "scale")
        return _ScaledToZero(self.site, containers, Patch(path, {"spec": {"replicas": found["spec"]["replicas"]}}))


class _Evicted(Mechanism):
    def start(self) -> None:
        for each in self._containers:
            if not evict(self._site, each.pod):
                raise NotYet(f"a disruption budget forbids the eviction of {each.pod.metadata.name}")

    def proof(self) -> str:
        return require_leaving(self._containers)


class _ScaledToZero(Mechanism):
    def __init__(self, site: Site, containers: list[TrackedContainer], scale_back: Patch) -> None:
        super().__init__(site, containers)
        self._scale_back = scale_back

    def start(self) -> None:
        self._site.kube.patch(self._scale_back.path, {"spec": {"replicas": 0}})

    def proof(self) -> str:
        require_gone(self._containers)
        return f"the kubelet has stopped {', '.join(each.pod.metadata.name for each in self._containers)}"

    def stop(self) -> None:
        self._site.kube.patch(self._scale_back.path, self._scale_back.patch)

    def undoings(self) -> list[Undoing]:
        return [self._scale_back]


def evict(site: Site, pod: Pod, dry_run: bool = False) -> bool:
    """False if a disruption budget forbids it."""
    metadata = pod.metadata
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": metadata.name}}
    options = {"dryRun": "All"} if dry_run else {}
    try:
        site.kube.create(PODS.path(metadata.namespace, metadata.name, "eviction"), eviction, **options)
    except ApiError as error:
        if error.status == _FORBIDDEN_BY_A_BUDGET:
            return False
        if error.status != 404:
            raise
    return True
