"""What all providers do alike with nodes."""

import socket
from collections.abc import Sequence

from agonize.cluster.kube import NODES, Json, Kube
from agonize.cluster.provider import Transport


def is_ready(node: Json) -> bool:
    return any(each["type"] == "Ready" and each["status"] == "True" for each in node["status"].get("conditions", ()))


def unready_nodes(kube: Kube, names: Sequence[str]) -> str | None:
    # The node controller lifts the not-ready taint a moment after the kubelet reports Ready.
    found = kube.items(NODES.path())
    ready = {node["metadata"]["name"] for node in found if is_ready(node) and not node["spec"].get("taints")}
    unready = [name for name in names if name not in ready]
    return f"{', '.join(unready)} not Ready" if unready else None


def require_node(name: str, names: Sequence[str]) -> str:
    if name not in names:
        raise ValueError(f"There is no node {name!r}; there are {', '.join(names)}")
    return name


def new_socket(transport: Transport) -> socket.socket:
    if transport == "UDP":
        return socket.socket(type=socket.SOCK_DGRAM)
    line = socket.socket()
    line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return line


def connected(line: socket.socket, address: str, port: int, timeout: float) -> socket.socket:
    try:
        line.settimeout(timeout)
        line.connect((address, port))
    except OSError:
        line.close()
        raise
    return line
