"""Waiting for a ResourceQuota to count what it limits."""

from agonize.cluster.kube import RESOURCE_QUOTAS, Json, Kube
from agonize.cluster.polling import wait_out
from agonize.scenario.workspace import WAIT_LIMIT

__tracebackhide__ = True


def wait_until_in_force(kube: Kube, namespace: str, quota: Json) -> None:
    path = RESOURCE_QUOTAS.path(namespace, quota["metadata"]["name"])

    def uncounted() -> str:
        status = kube.get(path)["status"]
        missing = quota["spec"]["hard"].keys() - status.get("used", {}).keys()
        if missing and "hard" in status:
            # Kubernetes takes up to 30 s to learn of a new kind, and five minutes to look at a quota again.
            kube.delete(path)
            kube.create(RESOURCE_QUOTAS.path(namespace), quota)
        return ", ".join(f"no count of {resource}" for resource in missing)

    wait_out(uncounted, "the quota to be in force", WAIT_LIMIT, interval=0.25)
