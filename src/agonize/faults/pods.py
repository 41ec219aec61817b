"""Faults that act through the API: taking Pods away, and allowing no new server."""

import secrets

from agonize.cluster.kube import DEPLOYMENTS, GAME_SERVERS, PODS, RESOURCE_QUOTAS, ApiError
from agonize.cluster.undo import Patch, Undoing
from agonize.faults import targets
from agonize.faults.base import Aim, Effect, Fault, FaultKind, NotYet, Site
from agonize.faults.containers import ContainerFault
from agonize.faults.native import Mechanism
from agonize.faults.targets import Component, ContainerTarget, TrackedContainer, require_gone, require_leaving
from agonize.history.events import Target
from agonize.history.objects import ROLES, Pod
from agonize.install.readiness import probe_server
from agonize.scenario.quota import ResourceQuota

__all__ = ["Delete", "Evict", "Quota", "ScaleToZero"]

_FORBIDDEN_BY_A_BUDGET = 429


class _Removal(ContainerFault):
    lasts = False

    def recovered(self) -> None:
        require_gone([each for each in self._containers if each.leaving])  # none, if it did not land
        super().recovered()


class Delete(_Removal):
    """The target's Pod. With `force` it has no grace period, and leaves the API before its containers have stopped."""

    action, effects = "delete", (Effect.REMOVE,)
    kinds = (
        FaultKind("delete-game-pod", targets.A_GAME, order=5),
        FaultKind("force-delete-game-pod", targets.A_GAME, order=6, options={"force": True}),
        FaultKind("delete-controller", targets.THE_LEADER, order=10),
        FaultKind("delete-allocator", targets.a_replica_of("allocator"), order=16),
        FaultKind("delete-extensions", targets.a_replica_of("extensions")),
        FaultKind("delete-processor", targets.THE_PROCESSOR),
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
    kinds = (FaultKind("evict-game-pod", targets.A_GAME), FaultKind("evict-controller", targets.THE_LEADER))

    def mechanism(self, containers: list[TrackedContainer]) -> Mechanism:
        return _Evicted(self.site, containers)


class ScaleToZero(ContainerFault):
    """It has landed when the last Pod is gone, since one that is terminating goes on answering."""

    action, effects = "scale-to-zero", (Effect.REMOVE,)
    kinds = tuple(FaultKind(f"scale-{role}-to-zero", Aim(role, arguments=(role,))) for role in ROLES)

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


class Quota(Fault):
    """The test's namespace may have no further GameServer."""

    name = action = "quota"
    effects = (Effect.BLOCK_CREATION,)
    # Its proof passes through the webhook of extensions.
    kinds = (FaultKind(name, Aim(waits_for="extensions", disruptive=False), order=18),)

    def __init__(self) -> None:
        self._name = f"fault-{secrets.token_hex(3)}"

    def inject(self) -> None:
        ResourceQuota(self.site.workspace, self._name, {"count/gameservers.agones.dev": 0})

    def proof(self) -> str:
        try:
            self.site.kube.create(GAME_SERVERS.path(self.site.namespace), probe_server(self._name), dryRun="All")
        except ApiError as error:
            if "exceeded quota" in error.message:
                return f"a new GameServer is refused: {error.message}"
            raise
        raise NotYet("a new GameServer is accepted")

    def undo(self) -> None:
        namespace = self.site.namespace
        with self.site.workspace.operations.perform("delete", Target(RESOURCE_QUOTAS.kind, namespace, self._name), {}):
            self.site.kube.delete(RESOURCE_QUOTAS.path(namespace, self._name))
