"""Where the allocator listens, and the certificates that it takes."""

import ssl
import tempfile
from base64 import b64decode
from typing import Literal, NamedTuple

from agonize.agones.install.rendering import Rendering
from agonize.cluster.kube import DEPLOYMENTS, NODES, SECRETS, SERVICES, Kube
from agonize.cluster.nodes import is_ready

Protocol = Literal["grpc", "rest"]

_NAME = "agones-allocator"


class NoRoute(Exception):
    """The cluster offers no way to the allocator."""


class Route(NamedTuple):
    address: str
    port: int
    tls: ssl.SSLContext | None


def find_route(kube: Kube, protocol: Protocol, rendering: Rendering) -> Route:
    namespace = rendering.home.namespace
    address, port = _ready_node_address(kube), _node_port(kube, protocol, namespace)
    return Route(address, port, _tls(kube, protocol, namespace, rendering.game_namespace))


def _ready_node_address(kube: Kube) -> str:
    for node in filter(is_ready, kube.items(NODES.path())):
        for each in node["status"].get("addresses", ()):
            if each["type"] == "InternalIP":
                return str(each["address"])
    raise NoRoute("no node is Ready")


def _node_port(kube: Kube, protocol: Protocol, namespace: str) -> int:
    ports = kube.get(SERVICES.path(namespace, _NAME))["spec"]["ports"]
    # The chart gives both protocols one port, or lists gRPC's second. Their names are the user's to choose.
    port = ports[-1 if protocol == "grpc" else 0]
    if "nodePort" not in port:
        raise NoRoute(f"the Service {_NAME} has no node port: set agones.allocator.service.serviceType=NodePort")
    return int(port["nodePort"])


def _tls(kube: Kube, protocol: Protocol, namespace: str, game_namespace: str) -> ssl.SSLContext | None:
    container = kube.get(DEPLOYMENTS.path(namespace, _NAME))["spec"]["template"]["spec"]["containers"][0]
    switched_on = {each["name"] for each in container.get("env", ()) if each.get("value") == "true"}
    if "DISABLE_TLS" in switched_on:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # the chart's certificate names no host
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # given a certificate, the chart offers it as its own CA
    context.set_alpn_protocols(["h2" if protocol == "grpc" else "http/1.1"])
    context.load_verify_locations(cadata=_secret(kube, namespace, "allocator-tls-ca", "tls-ca.crt").decode())
    if "DISABLE_MTLS" not in switched_on:
        identity = _secret(kube, game_namespace, "allocator-client.default", "tls.crt", "tls.key")
        # The ssl module takes a key only from a file. This one is private, and gone at once.
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(identity)
            context.load_cert_chain(file.name)
    return context


def _secret(kube: Kube, namespace: str, name: str, *keys: str) -> bytes:
    data = kube.get(SECRETS.path(namespace, name)).get("data", {})
    if missing := [key for key in keys if not data.get(key)]:
        raise NoRoute(f"the Secret {namespace}/{name} has no {' or '.join(missing)}")
    return b"\n".join(b64decode(data[key]) for key in keys)
