"""The simulated nodes of one test, and the KWOK that plays them."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address
from pathlib import Path

from agonize.cluster.companion import Companion
from agonize.cluster.kube import NODES, ApiError, Json, Kube
from agonize.cluster.nodes import is_ready
from agonize.cluster.polling import wait_out
from agonize.cluster.progress import Progress
from agonize.cluster.provider import Cluster
from agonize.cluster.simulated.program import find_kwok
from agonize.errors import Unavailable

# On each node, as a label and as a taint. Its value names the test's namespace.
SIMULATED_LABEL = "agonize.dev/simulated"

_SERVERS_PER_NODE = 100
# With room for a rollout's surge, and for the servers that are being replaced.
_CAPACITY = {"pods": "250", "cpu": "1000", "memory": "1000Gi", "ephemeral-storage": "1000Gi"}
# Whatever is sent to such a node stays on the machine that sends it, and kind's network can route to it.
_FIRST_ADDRESS = IPv4Address("127.1.0.1")
_STAGES = Path(__file__).with_name("stages.yaml")


def placement(owner: str) -> Json:
    """The part of a Pod's spec that sends it to these nodes."""
    return {"nodeSelector": {SIMULATED_LABEL: owner}, "tolerations": [{"key": SIMULATED_LABEL, "operator": "Exists"}]}


@contextmanager
def simulated_nodes(
    cluster: Cluster, kube: Kube, owner: str, servers: int, log: Path, progress: Progress
) -> Iterator[Companion]:
    """Ready nodes for so many servers. Yields KWOK."""
    ours = f"{SIMULATED_LABEL}={owner}"
    options = [
        f"--kubeconfig={cluster.kubeconfig}",
        f"--config={_STAGES}",
        f"--manage-nodes-with-label-selector={ours}",
    ]
    options += ["--node-lease-duration-seconds=40", "--cidr=127.2.0.1/16", "--v=WARN"]
    # It would also read the user's own KWOK settings.
    env = {name: value for name, value in os.environ.items() if not name.startswith("KWOK_")}
    env["KWOK_WORKDIR"] = str(cluster.folder / "kwok")
    kwok = Companion(cluster.inside([find_kwok(progress), *options]), log, env)

    def obstacle() -> str | None:
        if kwok.ended:
            raise Unavailable(f"KWOK ended: {kwok.last_words()}")
        # Its own taint stays. The node controller lifts another a moment after a node is Ready.
        found = kube.items(NODES.path(), labelSelector=ours)
        unready = sum(not is_ready(node) or len(node["spec"]["taints"]) > 1 for node in found)
        return f"{unready} are not Ready" if unready else None

    try:
        for number in range(max(2, math.ceil(servers / _SERVERS_PER_NODE))):
            kube.create(NODES.path(), _node(owner, number, cluster.architecture))
        wait_out(obstacle, "the simulated nodes", timeout=120)
        yield kwok
    finally:
        kwok.close()
        with suppress(ApiError):  # the next run deletes what this leaves
            kube.delete(NODES.path(), labelSelector=ours)


def delete_earlier_nodes(kube: Kube) -> None:
    kube.delete(NODES.path(), labelSelector=SIMULATED_LABEL)


def _node(owner: str, number: int, architecture: str) -> Json:
    name = f"simulated-{owner.rpartition('-')[2]}-{number + 1}"
    labels = {SIMULATED_LABEL: owner, "kubernetes.io/hostname": name, "kubernetes.io/arch": architecture}
    address = str(_FIRST_ADDRESS + number)
    return NODES.manifest(
        # With no label for its system, the DaemonSets of kind stay away.
        metadata={"name": name, "labels": labels},
        spec={"taints": [{"key": SIMULATED_LABEL, "value": owner, "effect": "NoSchedule"}]},
        status={
            "addresses": [{"type": "InternalIP", "address": address}, {"type": "Hostname", "address": name}],
            "capacity": _CAPACITY,
            "allocatable": _CAPACITY,
        },
    )
