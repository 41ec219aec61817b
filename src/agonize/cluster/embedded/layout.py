"""What `init.py` is told about a machine. Addresses and paths are as seen from inside, the same in every cluster."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from agonize.cluster.provider import KEPT_MARK

MAX_NODES = 32

CONTROL_PLANE = "control-plane"
CONTROL_PLANE_ADDRESS = "10.77.0.1"
SERVICE_NETWORK = "10.96.0.0/16"
KUBERNETES_SERVICE_ADDRESS = "10.96.0.1"
POD_NETWORK = "10.244.0.0/16"

SHARED = Path("/run/agonize")
STATE = SHARED / "state"  # the cluster's folder
PROGRAMS = SHARED / "programs"
DISTRIBUTION = SHARED / "distribution"
ETCD = SHARED / "etcd"  # the folder that holds the program
CONFIG = STATE / "config"
LOGS = STATE / "logs"
# Made by the provider once the API server answers. Clients that start sooner back off for seconds.
API_READY = STATE / "api-ready"
KEPT = STATE / KEPT_MARK
CONTAINERD_SOCKET = Path("/run/containerd/containerd.sock")


@dataclass(frozen=True)
class Node:
    number: int

    @property
    def name(self) -> str:
        return f"node-{self.number}"

    @property
    def address(self) -> str:
        return f"10.77.0.{100 + self.number}"

    @property
    def mac(self) -> str:
        """Fixed, so that its peers' ARP entries still hold after a restart."""
        return f"02:77:00:00:00:{self.number:02x}"

    @property
    def pod_network(self) -> str:
        return f"10.244.{self.number}.0/24"

    @property
    def disk(self) -> Path:
        """In the control plane's memory, where it outlasts the node but not the cluster."""
        return Path("/run/nodes", self.name)


Words = list[str | Path]


class Service(Struct):
    name: str
    command: Words
    needs: list[Path] = []  # files that must exist first
    inherits: list[int] = []  # open descriptors


class BootPlan(Struct):
    name: str
    cgroups: list[Path]
    env: dict[str, str]
    setup: list[Words]
    services: list[Service]
    # A pipe whose closing ends the machine, unless the file exists by then.
    lifeline: tuple[int, Path] | None = None
    logs: Path = LOGS


def mount(*arguments: str | Path) -> Words:
    # Without --no-mtab, mount writes to the host's /run.
    return ["mount", "--no-mtab", *arguments]


def ip(arguments: str) -> Words:
    return ["ip", *arguments.split()]


def pod_routes(nodes: Iterable[Node]) -> list[Words]:
    return [ip(f"route add {node.pod_network} via {node.address}") for node in nodes]
