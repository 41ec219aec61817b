"""Where the allocator listens, and the certificates that it takes."""

from base64 import b64decode

from agonize.cluster.endpoint import Endpoint, Route, Tls
from agonize.cluster.kube import DEPLOYMENTS, NODES, SECRETS, SERVICES, Kube
from agonize.cluster.provider import is_ready
from agonize.cluster.simulated.nodes import SIMULATED_LABEL
from agonize.errors import Unsupported
from agonize.install.rendering import Rendering

SERVICE = "agones-allocator"


class NoRoute(Unsupported):
    """The cluster offers no way to the allocator."""


def find_allocator(kube: Kube, route: Route, rendering: Rendering) -> Endpoint:
    address, port = _ready_node_address(kube), _node_port(kube, route, rendering.home.namespace)
    return Endpoint(route, address, port, find_tls(kube, rendering))


def _ready_node_address(kube: Kube) -> str:
    for node in filter(is_ready, kube.items(NODES.path(), labelSelector=f"!{SIMULATED_LABEL}")):
        for each in node["status"].get("addresses", ()):
            if each["type"] == "InternalIP":
                return str(each["address"])
    raise NoRoute("no node is Ready")


def _node_port(kube: Kube, route: Route, namespace: str) -> int:
    ports = kube.get(SERVICES.path(namespace, SERVICE))["spec"]["ports"]
    # The chart gives both protocols one port, or lists gRPC's second. Their names are the user's to choose.
    port = ports[-1 if route == "grpc" else 0]
    if "nodePort" not in port:
        raise NoRoute(f"the Service {SERVICE} has no node port: set agones.allocator.service.serviceType=NodePort")
    return int(port["nodePort"])


def find_tls(kube: Kube, rendering: Rendering) -> Tls | None:
    namespace, game_namespace = rendering.home.namespace, rendering.game_namespace
    container = kube.get(DEPLOYMENTS.path(namespace, SERVICE))["spec"]["template"]["spec"]["containers"][0]
    switched_on = {each["name"] for each in container.get("env", ()) if each.get("value") == "true"}
    if "DISABLE_TLS" in switched_on:
        return None
    authority = _secret(kube, namespace, "allocator-tls-ca", "tls-ca.crt").decode()
    if "DISABLE_MTLS" in switched_on:
        return Tls(authority)
    return Tls(authority, _secret(kube, game_namespace, "allocator-client.default", "tls.crt", "tls.key"))


def _secret(kube: Kube, namespace: str, name: str, *keys: str) -> bytes:
    data = kube.get(SECRETS.path(namespace, name)).get("data", {})
    if missing := [key for key in keys if not data.get(key)]:
        raise NoRoute(f"the Secret {namespace}/{name} has no {' or '.join(missing)}")
    return b"\n".join(b64decode(data[key]) for key in keys)
