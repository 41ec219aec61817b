"""The machine whose kernel runs the nodes, and how many game Pods it has room for.

Under Docker Desktop and Colima it is a virtual one, not this one.
"""

import math
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from agonize.cluster.commands import CommandFailed
from agonize.cluster.docker import Engine, docker, engine
from agonize.cluster.kind.program import node_image
from agonize.cluster.kind.provider import KindCluster
from agonize.cluster.processors import usable_cores, usable_memory
from agonize.cluster.provider import Cluster

_INOTIFY = Path("/proc/sys/fs/inotify")
_LIMITS = ("max_user_instances", "max_user_watches")

# The figures are estimates, and docs/reference/clusters.md lists them.
FEWEST_PODS = 6  # what the largest tests of e2e run at once
MOST_WORKERS = 16
_PODS_A_CORE = 8

_BASE_MEMORY, _NODE_MEMORY, _POD_MEMORY, _WORKER_MEMORY = 1.2e9, 0.2e9, 0.05e9, 0.15e9
_NODE_DISK = 0.8e9
# The limit on inotify instances is for all of root's processes together. Under cgroup v2, containerd takes one for each
# container, the sandbox included, and the kubelet takes one for each log that is followed.
_POD_INSTANCES = 5
_OTHER_INSTANCES = 36  # of the machine's own services, and of Agones
_CONTROL_PLANE_INSTANCES = {"kind": 45, "embedded": 13}
_NODE_INSTANCES = {"kind": 16, "embedded": 10}


@dataclass(frozen=True)
class Machine:
    """None stands for what cannot be known yet, or does not apply."""

    is_this_one: bool
    cores: int
    memory: int
    inotify_instances: int | None = None
    inotify_watches: int | None = None
    free_for_docker: int | None = None

    @property
    def name(self) -> str:
        return "This machine" if self.is_this_one else "Docker's machine"


class Usage(NamedTuple):
    load: float
    cores: int
    available: int
    total: int


def machine_of(cluster: Cluster) -> Machine:
    """Of a cluster of ours, whether it runs yet or not."""
    if not isinstance(cluster, KindCluster):
        return Machine(True, usable_cores(), usable_memory(), *_own_inotify_limits())
    found = engine()
    if not found.runs_here:
        return Machine(False, found.cores, found.mem_total, *_seen_from_a_container(cluster))
    # The engine does not count the limits of a container that it shares with us.
    cores, memory = min(found.cores, usable_cores()), min(found.mem_total, usable_memory())
    return Machine(True, cores, memory, *_own_inotify_limits(), _free_for(found))


def usage_elsewhere(cluster: Cluster) -> Usage | None:
    """Of the nodes' machine, if that is not this one and it answers."""
    if isinstance(cluster, KindCluster) and not cluster.runs_here:
        with suppress(CommandFailed, ValueError, KeyError):
            script = "getconf _NPROCESSORS_ONLN; cat /proc/loadavg /proc/meminfo"
            cores, load, *rest = docker("exec", cluster.control_plane, "sh", "-c", script, timeout=10).splitlines()
            memory = {name: int(kilobytes) << 10 for name, kilobytes, *_ in map(str.split, rest)}
            return Usage(float(load.split()[0]), int(cores), memory["MemAvailable:"], memory["MemTotal:"])
    return None


def _own_inotify_limits() -> tuple[int | None, int | None]:
    try:
        instances, watches = (int((_INOTIFY / name).read_text()) for name in _LIMITS)
    except OSError:
        return None, None
    return instances, watches


def _free_for(found: Engine) -> int | None:
    try:
        return shutil.disk_usage(found.docker_root_dir).free
    except OSError:
        return None


def _seen_from_a_container(cluster: KindCluster) -> tuple[int | None, int | None, int | None]:
    """Docker itself tells none of these. It takes the node image, which is not pulled for this."""
    script = "; ".join([*(f"cat {_INOTIFY / name}" for name in _LIMITS), "stat -f -c '%a %S' /var"])
    if cluster.running:
        shell = ["exec", cluster.control_plane, "sh"]
    else:
        shell = ["run", "--rm", "--pull=never", "--network=none", "--entrypoint=sh", "--", node_image(cluster.settings)]
    try:
        instances, watches, blocks, block_size = map(int, docker(*shell, "-c", script, timeout=60).split())
    except (CommandFailed, ValueError):
        return None, None, None
    return instances, watches, blocks * block_size


@dataclass(frozen=True)
class Sizing:
    machine: Machine
    provider: str
    nodes: int

    @property
    def pods_for_cores(self) -> int:
        return _PODS_A_CORE * self.machine.cores

    @property
    def pod_budget(self) -> int:
        """Never under the fewest: a machine with no room for those is refused."""
        fitting = (pods for pods in range(self.pods_for_cores, FEWEST_PODS, -1) if not self.shortages(pods))
        return next(fitting, FEWEST_PODS)

    def shortages(self, pods: int) -> list[str]:
        """Each is a cause and, on a second line, its remedy."""
        return [each for each in (self._memory_shortage(pods), self._inotify_shortage(pods)) if each]

    def disk_shortage(self) -> str | None:
        """For a cluster that is yet to start."""
        free, needed = self.machine.free_for_docker, (self.nodes + 1) * _NODE_DISK
        if free is None or free >= needed:
            return None
        return (
            f"Docker has {free / 1e9:.1f} GB of disk free, and the nodes need about {needed / 1e9:.1f} GB.\n"
            "Free some: `docker system df` shows what takes it."
        )

    def _memory_shortage(self, pods: int) -> str | None:
        machine = self.machine
        workers = workers_for(pods) if machine.is_this_one else 0
        needed = _BASE_MEMORY + self.nodes * _NODE_MEMORY + pods * _POD_MEMORY + workers * _WORKER_MEMORY
        if machine.memory >= needed:
            return None
        enough = max(4, math.ceil(needed / 1e9))
        remedy = f"Run on a machine, or in a container, with {enough} GB."
        if not machine.is_this_one:
            remedy = (
                f"Give it {enough} GB: under Resources in Docker Desktop, or with `colima start --memory {enough}`."
            )
        return (
            f"{machine.name} has {machine.memory / 1e9:.1f} GB of memory, "
            f"and {self._load(pods)} need about {needed / 1e9:.1f} GB.\n{remedy}"
        )

    def _inotify_shortage(self, pods: int) -> str | None:
        limit, needed = self.machine.inotify_instances, self._instances(self.nodes, pods)
        if limit is None or limit >= needed:
            return None
        remedy = raising(self.machine, "max_user_instances", max(1024, needed))
        if self._instances(1, pods) <= limit:
            remedy += " Or give --nodes 1."
        return (
            f"{self.machine.name} allows {limit} inotify instances, and {self._load(pods)} need about {needed}. "
            f"Without them, logs break off.\n{remedy}"
        )

    def _instances(self, nodes: int, pods: int) -> int:
        cluster = _CONTROL_PLANE_INSTANCES[self.provider] + nodes * _NODE_INSTANCES[self.provider]
        return _OTHER_INSTANCES + cluster + pods * _POD_INSTANCES

    def _load(self, pods: int) -> str:
        return f"the cluster and {pods} game Pod{'s' * (pods > 1)}"


def workers_for(pods: int) -> int:
    """Each test holds a Pod at least, and most hold more."""
    return min(pods // 2, MOST_WORKERS)


def raising(machine: Machine, limit: str, value: int) -> str:
    """How to raise a limit of inotify."""
    command = f"sudo sysctl fs.inotify.{limit}={value}"
    return (
        f"Run `{command}`." if machine.is_this_one else f"Run `{command}` there. On Colima, `colima ssh` gets you in."
    )


def default_pod_budget(cluster: Cluster) -> int:
    if not cluster.owned:  # nothing is known of its machines
        return _PODS_A_CORE * usable_cores()
    return Sizing(machine_of(cluster), cluster.provider, len(cluster.nodes)).pod_budget
