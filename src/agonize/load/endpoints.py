"""Where Locust sends its requests, and as whom. No relay is ever between, since it would limit the load."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from agonize.cluster.endpoint import Endpoint, Route, Tls
from agonize.cluster.kube import (
    ALLOCATIONS,
    ROLE_BINDINGS,
    ROLES,
    SERVICE_ACCOUNTS,
    SERVICES,
    Kube,
    client_settings,
    unless_missing,
)
from agonize.cluster.progress import wait_out
from agonize.cluster.provider import PUBLISHED_PORT
from agonize.errors import BadInput
from agonize.install.allocator_route import SERVICE, NoRoute, find_allocator, find_tls
from agonize.install.rendering import Rendering
from agonize.load.arrivals import MAX_SECONDS
from agonize.scenario.workspace import Workspace

_MATCHMAKER = "agonize-matchmaker"
_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


def kubernetes_endpoint(workspace: Workspace) -> Endpoint:
    """As a matchmaker would come: with an account that may only allocate, and only in this namespace."""
    kube, namespace = workspace.kube, workspace.namespace
    _create_matchmaker(kube, namespace)
    request = {"spec": {"expirationSeconds": MAX_SECONDS + 3600}}
    token = kube.create(SERVICE_ACCOUNTS.path(namespace, _MATCHMAKER, "token"), request)["status"]["token"]
    settings = client_settings(workspace.cluster.kubeconfig)
    server = urlsplit(settings.host)
    authority = Path(settings.ssl_ca_cert).read_text() if settings.ssl_ca_cert else ""
    tls = Tls(authority, server_name=settings.tls_server_name or server.hostname) if server.scheme == "https" else None
    path = server.path.rstrip("/") + ALLOCATIONS.path(namespace)
    return Endpoint("kubernetes", server.hostname, server.port or (443 if tls else 80), tls, path, token)


def allocator_endpoint(workspace: Workspace, rendering: Rendering, route: Route, given: str | None) -> Endpoint:
    """Raises NoRoute if only a relay leads there."""
    kube, cluster = workspace.kube, workspace.cluster
    place = host_and_port(given) if given else None
    if place is None and cluster.owned:
        on_node = find_allocator(kube, route, rendering)
        place = cluster.direct(on_node.host, on_node.port)
        if place is None:
            _publish(kube, rendering.home.namespace, on_node.port)
            place = cluster.direct(on_node.host, PUBLISHED_PORT)
    if place is None:
        raise NoRoute("load on the allocator of an existing cluster takes --allocator HOST:PORT")
    return Endpoint(route, *place, find_tls(kube, rendering))


def host_and_port(text: str) -> tuple[str, int]:
    with suppress(ValueError):
        place = urlsplit(f"//{text}")
        if place.hostname and place.port and place.netloc == text and not place.username:
            return place.hostname, place.port
    raise BadInput(f"--allocator takes HOST:PORT, not {text[:80]!r}.")


def _create_matchmaker(kube: Kube, namespace: str) -> None:
    group, metadata = ALLOCATIONS.api_version.partition("/")[0], {"name": _MATCHMAKER}
    rule = {"apiGroups": [group], "resources": [ALLOCATIONS.plural], "verbs": ["create"]}
    binding = {
        "roleRef": {"apiGroup": ROLES.api_version.partition("/")[0], "kind": ROLES.kind, **metadata},
        "subjects": [{"kind": SERVICE_ACCOUNTS.kind, "namespace": namespace, **metadata}],
    }
    for resource, fields in ((SERVICE_ACCOUNTS, {}), (ROLES, {"rules": [rule]}), (ROLE_BINDINGS, binding)):
        kube.create(resource.path(namespace), resource.manifest(metadata=metadata, **fields))
    wish = {"namespace": namespace, "group": group, "resource": ALLOCATIONS.plural, "verb": "create"}
    review = {"spec": {"user": f"system:serviceaccount:{namespace}:{_MATCHMAKER}", "resourceAttributes": wish}}
    wait_out(lambda: None if kube.create(_ACCESS_REVIEWS, review)["status"]["allowed"] else "denied", "its role", 30)


def _publish(kube: Kube, namespace: str, node_port: int) -> None:
    """A twin of the allocator's Service, on the one node port that Docker publishes."""
    spec = kube.get(SERVICES.path(namespace, SERVICE))["spec"]
    port = next(each for each in spec["ports"] if each.get("nodePort") == node_port) | {"nodePort": PUBLISHED_PORT}
    twin = {"type": "NodePort", "selector": spec["selector"], "ports": [port]}
    with unless_missing():
        kube.patch(SERVICES.path(namespace, _MATCHMAKER), {"spec": twin})
        return
    kube.create(SERVICES.path(namespace), SERVICES.manifest(metadata={"name": _MATCHMAKER}, spec=twin))
