"""What the harness asks of a cluster, whoever provides it."""

import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

from agonize.cluster.commands import Command
from agonize.cluster.images.archive import Archive
from agonize.cluster.progress import Progress

Transport = Literal["UDP", "TCP"]


class Cluster(Protocol):
    provider: str
    # The harness's own files about this cluster. It is named after the cluster, and goes with it.
    folder: Path
    # An image with `python` on its path, which the game server runs on.
    python_image: str
    # Whether nodes can reach a registry. If not, every image must be loaded.
    pulls_images: bool

    @property
    def kubeconfig(self) -> Path: ...

    @property
    def nodes(self) -> list[str]: ...

    @property
    def running(self) -> bool: ...

    @property
    def kept(self) -> bool: ...

    def start(self, nodes: int, progress: Progress) -> None:
        """Return when the nodes are Ready. Unless it is kept, the cluster ends with this process."""

    def keep(self) -> None: ...

    def destroy(self) -> None:
        """Remove all that there is of the cluster, however little was made or is left."""

    def connect(self, address: str, port: int, transport: Transport, timeout: float) -> socket.socket:
        """A socket to a node's or a Pod's address, which the host may have no route to."""

    def inside(self, command: Command) -> Command:
        """A command line that runs `command` where the cluster's addresses can be reached."""

    def load_images(self, archives: Sequence[Archive]) -> None:
        """Put the archives' images on every node, in place of any with the same names."""

    def pause_node(self, node: str) -> None: ...

    def resume_node(self, node: str) -> None: ...

    def kill_node(self, node: str) -> None:
        """As if the power failed: nothing on the node gets to say goodbye."""

    def restart_node(self, node: str) -> None:
        """Boot a node again with its disk, killing it first if it runs. Does not wait for Ready."""
