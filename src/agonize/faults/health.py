"""Whether Agones works again, and bringing a cluster back to that before the next test."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import msgspec
from filelock import FileLock

from agonize.cluster.kube import ALLOCATIONS, DEPLOYMENTS, GAME_SERVERS, PODS, Home, Json, Kube, Resource
from agonize.cluster.provider import Cluster, unready_nodes
from agonize.cluster.undo import UndoLog
from agonize.errors import Unavailable
from agonize.faults.base import NotYet, keep_trying
from agonize.history.describe import pod_trouble
from agonize.history.objects import Pod, role_in
from agonize.install.deployed import by_role, environment_of
from agonize.install.installation import Installation
from agonize.install.readiness import probe_server

RECOVERY_LIMIT = 180.0
_LEASES = Resource("coordination.k8s.io/v1", "Lease", "leases")


class Lease(NamedTuple):
    holder: str
    renewed: str


def lease_of(kube: Kube, deployment: Json) -> Lease | None:
    """None if its replicas hold no election."""
    template = deployment["spec"]["template"]
    if environment_of(template["spec"]["containers"][0]).get("LEADER_ELECTION") != "true":
        return None
    name = f"agones-{role_in(template['metadata']['labels'])}-lock"
    spec = kube.get(_LEASES.path(deployment["metadata"]["namespace"], name))["spec"]
    return Lease(spec.get("holderIdentity") or "", spec.get("renewTime", ""))


class Recovery:
    """Watches some of Agones's programs, or all, from the moment at which they should begin to work again."""

    def __init__(self, kube: Kube, home: Home, namespace: str, roles: frozenset[str] | None = None) -> None:
        self._kube, self._home, self._namespace, self._roles = kube, home, namespace, roles
        self._first_leases: dict[str, Lease] = {}

    def require(self) -> None:
        """Raises `NotYet`, or the API server's own error."""
        deployments = by_role(self._kube.items(DEPLOYMENTS.path(self._home.namespace)))
        deployments = {role: each for role, each in deployments.items() if self._roles is None or role in self._roles}
        pods = self.pods()
        for role, deployment in deployments.items():
            _require_replicas(role, deployment, [each for each in pods if each.role == role])
        # All at once, as each takes a renewal to tell.
        if leaderless := [role for role, each in deployments.items() if not self._is_led(role, each)]:
            raise NotYet(f"the {leaderless[0]} has no leader")
        if "extensions" in deployments:
            self._kube.create(GAME_SERVERS.path(self._namespace), probe_server("agonize-probe"), dryRun="All")
            self._kube.get(f"/apis/{ALLOCATIONS.api_version}")

    def pods(self) -> list[Pod]:
        found = self._kube.items(PODS.path(self._home.namespace), labelSelector=self._home.selector)
        return [pod for pod in msgspec.convert(found, list[Pod]) if pod.role and not pod.finished]

    def _is_led(self, role: str, deployment: Json) -> bool:
        """A dead leader still holds its lease, so only a renewal shows a live one."""
        lease = lease_of(self._kube, deployment)
        return lease is None or (lease != self._first_leases.setdefault(role, lease) and bool(lease.holder))


def restore(installation: Installation, kube: Kube, when_restored: Callable[[], None] = lambda: None) -> None:
    """If an earlier test disturbed the cluster, return only once that is healthy."""
    cluster = installation.cluster
    log = UndoLog(cluster)
    if not log.disturbed:
        return
    with FileLock(cluster.folder / "restoring.lock"):
        if log.disturbed:
            undo_leftovers(cluster, kube)
            recovery = Recovery(kube, installation.rendering.home, installation.rendering.game_namespace)
            with _from_earlier_faults():
                replace(kube, worn_out(recovery.pods(), restarts=1) if cluster.owned else [], recovery)
            when_restored()
            log.close()


def undo_leftovers(cluster: Cluster, kube: Kube) -> None:
    """Enough for Agones to be installed anew."""

    def require_nodes() -> None:
        if cluster.owned and (unready := unready_nodes(kube, cluster.nodes)):
            raise NotYet(unready)

    if (log := UndoLog(cluster)).disturbed:
        with _from_earlier_faults():
            keep_trying(log.play, RECOVERY_LIMIT)
            keep_trying(require_nodes, RECOVERY_LIMIT)


def worn_out(pods: list[Pod], restarts: int) -> list[Pod]:
    """Agones's own. The kubelet waits longer before each further restart, which would be measured as Agones's time."""
    return [pod for pod in pods if pod.role and any(each.restart_count >= restarts for each in pod.container_statuses)]


def replace(kube: Kube, pods: list[Pod], recovery: Recovery) -> None:
    for pod in pods:
        path = PODS.path(pod.metadata.namespace, pod.metadata.name)
        keep_trying(partial(kube.delete, path, gracePeriodSeconds=1), RECOVERY_LIMIT)
    keep_trying(recovery.require, RECOVERY_LIMIT)


@contextmanager
def _from_earlier_faults() -> Iterator[None]:
    try:
        yield
    except NotYet as error:
        raise Unavailable(f"It has not recovered from the faults of an earlier test: {error}") from None


def _require_replicas(role: str, deployment: Json, pods: list[Pod]) -> None:
    for pod in pods:
        if pod.terminating:
            raise NotYet(f"{pod.metadata.name} is still terminating")
        if not (pod.ready and all(status.state.running for status in pod.status.container_statuses)):
            raise NotYet(f"{pod.metadata.name} is not ready: {pod_trouble(pod)}")
    if len(pods) < (wanted := deployment["spec"]["replicas"]):
        raise NotYet(f"the {role} has {len(pods)} of {wanted} Pods")
