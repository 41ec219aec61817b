"""What the harness asks of a cluster, whoever provides it, and what all providers do alike."""

import os
import shutil
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from agonize.cluster.commands import Command
from agonize.cluster.images.archive import Archive
from agonize.cluster.images.assemble import python_image_name
from agonize.cluster.kube import NODES, Json, Kube
from agonize.cluster.programs import HELM, find_kubectl, kubernetes_is_packaged
from agonize.cluster.progress import Progress
from agonize.cluster.signals import uninterrupted
from agonize.errors import BadInput
from agonize.settings import Settings

Transport = Literal["UDP", "TCP"]

# On every namespace that the harness makes for itself. Its value is the name of the cluster's folder.
RUN_LABEL = "agonize.dev/run"
# A node port that is `direct` on every cluster that the harness makes. Kubernetes picks from this range last.
PUBLISHED_PORT = 30080
KEPT_MARK = "kept"  # a file in the folder of a cluster that outlives its run


def kubeconfig_of(name: str, cluster: Json, user: Json, context: Json) -> Json:
    """One that holds a single context."""
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": context | {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
    }


class Cluster(Protocol):
    """Providers subclass it, for the few methods that have a body."""

    provider: str
    # The harness's own files about this cluster. It is named after the cluster, and goes with it.
    folder: Path
    # Whether the harness made it. Only then does it load images, and act on nodes.
    owned: bool

    @property
    def settings(self) -> Settings:
        """What it was, or will be, made from."""

    @property
    def architecture(self) -> str:
        """The nodes' processor, as images name it. Known before `start`."""

    @property
    def python_image(self) -> str:
        """An image with `python` on its path, which the game server runs on."""
        return python_image_name(self.architecture)

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    @property
    def nodes(self) -> list[str]:
        """Those that run Pods."""

    @property
    def running(self) -> bool: ...

    @property
    def kept(self) -> bool:
        return (self.folder / KEPT_MARK).exists()

    def start(self, nodes: int, progress: Progress) -> None:
        """Return when the nodes are Ready. Call `destroy` even if this fails."""

    def keep(self) -> None:
        (self.folder / KEPT_MARK).touch()

    def destroy(self) -> None:
        """Remove all that the harness made, however little that was or is left."""
        with uninterrupted():
            self._tear_down()
            shutil.rmtree(self.folder, ignore_errors=True)

    def _tear_down(self) -> None:
        """Remove what is outside the folder. If this raises, the folder stays for another try."""

    def connect(self, address: str, port: int, transport: Transport, timeout: float) -> socket.socket:
        """A socket to a node's or a Pod's address, which the host may have no route to. For UDP, use send and recv."""

    def direct(self, address: str, node_port: int) -> tuple[str, int] | None:
        """Where a command `inside` reaches this port of a node with no relay between, if it does."""

    def inside(self, command: Command) -> Command:
        """A command line that runs `command` as near to the cluster's network as it can get."""
        return command

    def load_images(self, archives: Sequence[Archive]) -> None:
        """Put the archives' images on every node, in place of any with the same names."""

    def export_logs(self, folder: Path) -> None:
        """Write what can be had of the logs of Kubernetes itself."""

    def pause_node(self, node: str) -> None: ...

    def resume_node(self, node: str) -> None: ...

    def kill_node(self, node: str) -> None:
        """As if the power failed: nothing on the node gets to say goodbye."""

    def restart_node(self, node: str) -> None:
        """Boot a node again with its disk, killing it first if it runs. Does not wait for Ready."""

    def run_on_node(self, node: str, command: Command) -> str:
        """Run a command as root on a node that is up, and return its output. Raises `CommandFailed`."""

    def kill_api_server(self) -> None:
        """With SIGKILL. The cluster starts it again."""


class Launch(NamedTuple):
    words: list[str]
    environment: dict[str, str]


def launch_inside(cluster: Cluster, command: list[str], progress: Progress) -> Launch:
    """How to start a command in the cluster's network, with its kubeconfig, kubectl and helm."""
    tools = [str(HELM.obtain(progress) / "bin")]
    if kubernetes_is_packaged():
        tools.append(str(find_kubectl(progress).parent))
    elif command[0] == "kubectl":
        find_kubectl(progress)  # to say where to get it
    path = os.pathsep.join([*tools, os.environ.get("PATH", os.defpath)])
    if not shutil.which(command[0], path=path):
        raise BadInput(f"There is no program {command[0]!r}. Try `agonize exec -- kubectl get gameservers -A`.")
    words = list(map(str, cluster.inside(command)))
    return Launch(words, os.environ | {"PATH": path, "KUBECONFIG": str(cluster.kubeconfig)})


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
