"""Addresses and paths, as they are seen from inside. Every cluster has the same, each in its own namespaces."""

from dataclasses import dataclass
from pathlib import Path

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
