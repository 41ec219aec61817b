"""Putting a test's namespace under a Pod Security Standard."""

from agonize.cluster.kube import NAMESPACES, PODS, ApiError
from agonize.cluster.progress import wait_out
from agonize.errors import Unsupported
from agonize.history.events import Target
from agonize.scenario.workspace import WAIT_LIMIT, Refused, Workspace

__tracebackhide__ = True

_ENFORCE_LABEL = "pod-security.kubernetes.io/enforce"


def enforce_pod_security(workspace: Workspace, level: str, account: str) -> None:
    kube, namespace = workspace.kube, workspace.namespace
    patch = {"metadata": {"labels": {_ENFORCE_LABEL: level}}}
    target = Target(NAMESPACES.kind, namespace, namespace)
    try:
        with workspace.performing("patch", target, {"patch": patch, "subresource": ""}):
            kube.patch(NAMESPACES.path("", namespace), patch)
    except Refused as refusal:
        if workspace.cluster.owned:
            raise
        raise Unsupported(f"it needs to set its namespace's Pod Security Standard. {refusal}") from None

    # Admission reads the label from a cache. Both standards forbid a host port.
    container = {"name": "trial", "image": "unused", "ports": [{"containerPort": 7654, "hostPort": 7654}]}
    trial = PODS.manifest(metadata={"name": "trial"}, spec={"serviceAccountName": account, "containers": [container]})

    def obstacle() -> str | None:
        try:
            kube.create(PODS.path(namespace), trial, dryRun="All")
        except ApiError as error:
            return None if f'PodSecurity "{level}:' in error.message else error.message
        return "a Pod with a host port is still admitted"

    wait_out(obstacle, f"the standard {level} to be in force", WAIT_LIMIT)
