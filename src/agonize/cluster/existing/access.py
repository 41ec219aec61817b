"""Getting into a context: copying it out of the user's kubeconfig, then checking its login and its permissions."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import yaml
from msgspec import Struct

from agonize.cluster.commands import CommandFailed, run
from agonize.cluster.kube import Json, Kube, Resource
from agonize.cluster.programs import find_kubectl
from agonize.cluster.progress import Progress
from agonize.cluster.provider import kubeconfig_of
from agonize.errors import BadInput, Unavailable
from agonize.files import reading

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
    "fleets.agones.dev/scale": "get patch",
    "fleetautoscalers.autoscaling.agones.dev": _ALL,
    "gameserverallocations.allocation.agones.dev": "create",
    "gameserverallocationpolicies.multicluster.agones.dev": "create",
}
_LOGIN_TROUBLE = ("Unauthorized", "logged in", "credentials", "certificate", "anonymous", "Username")
_SIZE_LIMIT = 16 * 2**20
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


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


class _Kubeconfig(Struct):
    clusters: list[Json] | None = None
    contexts: list[Json] | None = None
    users: list[Json] | None = None


def only_context(name: str, kubeconfig: str | None) -> Json:
    """A kubeconfig that holds this context alone, and works from any folder. The user's own is only ever read."""
    files = {path: _read(path) for path in _paths(kubeconfig)}
    place = " or ".join(map(str, files))
    contexts, clusters, users = (_entries(files, kind) for kind in ("context", "cluster", "user"))
    if name not in contexts:
        known = f"Choose from: {', '.join(sorted(contexts)[:30])}." if contexts else "It has none. Check --kubeconfig."
        raise BadInput(f"There is no context {name!r} in {place}. {known}")
    context = contexts[name]
    cluster, user = clusters.get(str(context.get("cluster")), {}), users.get(str(context.get("user")), {})
    if not cluster.get("server"):
        raise BadInput(f"The context {name!r} names no cluster that has a server in {place}. Mend that file.")
    if any(user.get(field) for field in ("as", "as-uid", "as-groups")):
        # The client would leave it out, and act with all the rights of the real user.
        raise BadInput(f"The context {name!r} impersonates a user, which agonize cannot do. Give one that does not.")
    return kubeconfig_of(name, cluster, user, context)


def _paths(kubeconfig: str | None) -> list[Path]:
    listed = kubeconfig or os.environ.get("KUBECONFIG") or str(Path.home() / ".kube/config")
    paths = [Path(each).absolute() for each in ([listed] if kubeconfig else listed.split(os.pathsep)) if each]
    if not (present := [path for path in paths if os.path.exists(path)]):  # noqa: PTH110 (Path's may raise)
        raise BadInput(f"There is no kubeconfig at {listed}, or it is out of your reach. Check --kubeconfig.")
    return present


def _read(path: Path) -> _Kubeconfig:
    try:
        with reading(path, "the kubeconfig", _SIZE_LIMIT, "Check --kubeconfig.", may_be_pipe=True) as content:
            return msgspec.convert(yaml.load(content, yaml.CSafeLoader) or {}, _Kubeconfig)
    except yaml.MarkedYAMLError as error:
        # Not the parser's own message, which may quote a token.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadInput(f"The kubeconfig {path} is not valid YAML at line {line}. Mend that file.") from None
    except yaml.YAMLError:
        raise BadInput(f"The kubeconfig {path} is not text in UTF-8. Save it again.") from None


def _entries(files: dict[Path, _Kubeconfig], kind: str) -> dict[str, Json]:
    """As with kubectl, the first file to use a name wins."""
    entries: dict[str, Json] = {}
    for path, file in files.items():
        for each in getattr(file, f"{kind}s") or ():
            if isinstance(each.get(kind), dict):
                entries.setdefault(str(each.get("name")), _anchored(each[kind], path.parent))
    return entries


def _anchored(entry: Json, folder: Path) -> Json:
    """Its paths are relative to the folder of its file."""
    entry = entry | {key: str(folder / str(entry[key])) for key in _FILE_FIELDS if entry.get(key)}
    plugin = entry.get("exec")
    if isinstance(plugin, dict) and "/" in (command := str(plugin.get("command"))):
        entry["exec"] = plugin | {"command": str(folder / command)}
    return entry
