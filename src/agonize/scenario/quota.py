"""A ResourceQuota, as a scenario holds it."""

from typing import Self

from agonize.cluster.kube import RESOURCE_QUOTAS, Json, Kube
from agonize.cluster.progress import wait_out
from agonize.history.events import Target
from agonize.scenario.template import replacing
from agonize.scenario.workspace import WAIT_LIMIT, Workspace

__tracebackhide__ = True


class ResourceQuota:
    def __init__(self, workspace: Workspace, name: str, hard: dict[str, int]) -> None:
        self.name = name
        self._workspace, self._hard = workspace, hard
        self._target = Target(RESOURCE_QUOTAS.kind, workspace.namespace, name)
        self._path = RESOURCE_QUOTAS.path(workspace.namespace, name)
        workspace.create_unwatched(RESOURCE_QUOTAS, self._manifest)
        wait_until_in_force(workspace.kube, workspace.namespace, self._manifest)

    def change(self, hard: dict[str, int]) -> Self:
        """Put these limits in place of all that it had, and return once they are in force."""
        workspace, patch = self._workspace, {"spec": {"hard": replacing(self._hard, hard)}}
        with workspace.performing("patch", self._target, {"patch": patch, "subresource": ""}):
            workspace.kube.patch(self._path, patch)
        self._hard = hard
        wait_until_in_force(workspace.kube, workspace.namespace, self._manifest)
        return self

    def delete(self) -> Self:
        with self._workspace.performing("delete", self._target, {}):
            self._workspace.kube.delete(self._path)
        return self

    @property
    def _manifest(self) -> Json:
        return RESOURCE_QUOTAS.manifest(metadata={"name": self.name}, spec={"hard": self._hard})


def wait_until_in_force(kube: Kube, namespace: str, quota: Json) -> None:
    path = RESOURCE_QUOTAS.path(namespace, quota["metadata"]["name"])

    def obstacle() -> str:
        stored = kube.get(path)
        if stored["status"].get("hard", {}) != stored["spec"].get("hard", {}):
            return "its status does not have its limits"
        missing = quota["spec"]["hard"].keys() - stored["status"].get("used", {}).keys()
        if missing:
            # Kubernetes takes up to 30 s to learn of a new kind, and five minutes to look at a quota again.
            kube.delete(path)
            kube.create(RESOURCE_QUOTAS.path(namespace), quota)
        return ", ".join(f"no count of {resource}" for resource in missing)

    wait_out(obstacle, "the quota to be in force", WAIT_LIMIT, interval=0.25)
