"""The processor and the memory that this process has. In a container that can be far less than the machine's."""

import math
import os
import platform
from contextlib import suppress
from pathlib import Path

import psutil


def architecture(machine: str = platform.machine()) -> str:
    """A processor as images name it."""
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)


def usable_cores(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # another version of cgroups, or the quota "max"
            quota, period = (int(word) for file in files for word in (cgroups / file).read_text().split())
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


def usable_memory(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    limits = [psutil.virtual_memory().total]
    for file in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # another version of cgroups, or the limit "max"
            limits.append(int((cgroups / file).read_text()))
    return min(limits)
