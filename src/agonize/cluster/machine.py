"""The machine whose kernel runs the nodes. Under Docker Desktop and Colima it is a virtual one, not this one."""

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
