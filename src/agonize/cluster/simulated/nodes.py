"""The simulated nodes of one test, and the KWOK that plays them."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address
from pathlib import Path

from agonize.cluster.commands import BackgroundProcess
from agonize.cluster.docker import engine
from agonize.cluster.go_programs import KWOK
from agonize.cluster.kube import NODES, ApiError, Json, Kube
from agonize.cluster.processors import usable_cores, usable_memory
from agonize.cluster.progress import Progress, wait_out
from agonize.cluster.provider import Cluster, is_ready
from agonize.cluster.simulated.queueing import delete_queues, queued_writes
from agonize.errors import BadInput, Unavailable

# On each node, as a label and as a taint. Its value names the test's namespace. Their Pods have it too.
SIMULATED_LABEL = "agonize.dev/simulated"

_SERVERS_PER_NODE = 100
# With room for a rollout's surge, and for the servers that are being replaced.
_CAPACITY = {"pods": "250", "cpu": "1000", "memory": "1000Gi", "ephemeral-storage": "1000Gi"}
# Whatever is sent to such a node stays on the machine that sends it, and kind's network can route to it.
_FIRST_ADDRESS = IPv4Address("127.1.0.1")
# The memory of the control plane, Agones, KWOK and the harness together. docs/performance.md has the measurement.
_IDLE = 1.5e9
_PER_SERVER = 1.7e6
_STAGES = Path(__file__).with_name("stages.yaml")


def placement(owner: str) -> Json:
    """The part of a Pod's spec that sends it to these nodes."""
    return {"nodeSelector": {SIMULATED_LABEL: owner}, "tolerations": [{"key": SIMULATED_LABEL, "operator": "Exists"}]}


@contextmanager
def simulated_nodes(
    cluster: Cluster, kube: Kube, owner: str, servers: int, log: Path, progress: Progress
) -> Iterator[BackgroundProcess]:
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
    env |= {"KWOK_WORKDIR": str(cluster.folder / "kwok"), "GOGC": "400", "GOMAXPROCS": "1"}
    kwok = BackgroundProcess(cluster.inside([KWOK.obtain(progress), *options]), log, env)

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
        cores = engine().cores if cluster.provider == "kind" else usable_cores()
        with queued_writes(kube, owner, cores, {SIMULATED_LABEL: owner}):
            wait_out(obstacle, "the simulated nodes", timeout=120)
            yield kwok
    finally:
        kwok.close()
        with suppress(ApiError):  # the next run deletes what this leaves
            kube.delete(NODES.path(), labelSelector=ours)


def delete_earlier_nodes(kube: Kube) -> None:
    kube.delete(NODES.path(), labelSelector=SIMULATED_LABEL)
    delete_queues(kube, SIMULATED_LABEL)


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


class TooManyServers(BadInput):
    def __init__(self, need: str, fitting: int) -> None:
        advice = f"Level {fitting // 100} is the most that fits." if fitting else "Not even level 1 fits."
        super().__init__(f"{need} {advice}")
        self.need, self.fitting = need, fitting


def require_memory(servers: int, provider: str) -> None:
    needed = _IDLE + servers * _PER_SERVER
    there = engine().mem_total if provider == "kind" else usable_memory()  # the first may be a virtual machine's
    if needed > there:
        raise TooManyServers(
            f"{servers:,} simulated servers need about {needed / 1e9:.1f} GB of memory, "
            f"and the cluster can have {there / 1e9:.1f} GB.",
            fitting=max(0, int((there - _IDLE) / _PER_SERVER / 100)) * 100,
        )
