"""Whether a context may be used: its login, and its permissions."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from agonize.cluster.commands import CommandFailed, run
from agonize.cluster.kube import Kube, Resource
from agonize.cluster.kubectl import find_kubectl
from agonize.cluster.progress import Progress
from agonize.errors import Unavailable

_REVIEWS = Resource("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews")
_ALL = "create get list watch patch delete deletecollection"
# In every namespace, since those of the tests do not exist yet.
NEEDED = {
    "namespaces": "create list delete",
    "nodes": "list",
    "apiservices.apiregistration.k8s.io": "get",
    "pods": "create get list watch delete",
    "pods/log": "get",
    "pods/portforward": "create get",
    "pods/eviction": "create",
    "events": "list watch",
    "configmaps": "create",
    "secrets": "create get",
    "services": "create get",
    "serviceaccounts": "create get list",
    "resourcequotas": "create get delete",
    "deployments.apps": "get list",
    "poddisruptionbudgets.policy": "create list",
    "rolebindings.rbac.authorization.k8s.io": "create list",
    "gameservers.agones.dev": _ALL,
    "gameserversets.agones.dev": _ALL,
    "fleets.agones.dev": _ALL,
    "fleets.agones.dev/scale": "patch",
    "fleetautoscalers.autoscaling.agones.dev": _ALL,
    "gameserverallocations.allocation.agones.dev": "create",
    "gameserverallocationpolicies.multicluster.agones.dev": "create",
}
_LOGIN_TROUBLE = ("Unauthorized", "logged in", "credentials", "certificate", "anonymous", "Username")


def require_login(kubeconfig: Path, context: str, progress: Progress) -> None:
    """With kubectl, because the Python client goes on without a login if a credential plugin fails."""
    kubectl = find_kubectl(progress)
    try:
        # Long enough for a plugin that opens a browser.
        run([kubectl, f"--kubeconfig={kubeconfig}", "--request-timeout=20s", "get", "--raw=/api"], timeout=120)
    except CommandFailed as error:
        if any(sign in error.complaint for sign in _LOGIN_TROUBLE):
            raise Unavailable(
                f"Cannot log in with the context {context}: {error.complaint}\n"
                "Its credentials may have expired. Renew them, and run this again."
            ) from None
        raise Unavailable(
            f"The cluster of the context {context} does not answer: {error.complaint}\n"
            "Check the network, and that the cluster still exists."
        ) from None


def require_permissions(kube: Kube, context: str) -> None:
    def refused(what: str) -> str:
        name, _, subresource = what.partition("/")
        resource, _, group = name.partition(".")
        asked = {"group": group, "resource": resource, "subresource": subresource}
        reviews = {
            verb: kube.create(_REVIEWS.path(), _REVIEWS.manifest(spec={"resourceAttributes": asked | {"verb": verb}}))
            for verb in NEEDED[what].split()
        }
        verbs = [verb for verb, review in reviews.items() if not review["status"]["allowed"]]
        return f"{what}: {', '.join(verbs)}" if verbs else ""

    with ThreadPoolExecutor(8) as threads:
        lacking = "".join(f"\n  {line}" for line in threads.map(refused, NEEDED) if line)
    if lacking:
        raise Unavailable(
            f"The context {context} lacks these permissions across the cluster:{lacking}\n"
            "Ask for a ClusterRole that has them."
        )
