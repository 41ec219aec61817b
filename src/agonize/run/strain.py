"""Signs that the API server or a machine could not keep up, which no history holds."""

import csv
import os
from collections import Counter

import psutil

from agonize.cluster.kube import ApiError, Kube
from agonize.cluster.machine import Usage, usage_elsewhere
from agonize.cluster.provider import Cluster

_PRIORITY_LEVELS = "/debug/api_priority_and_fairness/dump_priority_levels"
# The suites keep every core busy by design, so only a queue far longer than theirs counts.
_RUNNABLE_A_CORE = 16
_LEAST_FREE_MEMORY = 0.02


class Throttling:
    """Counts the requests that the API server turns away. Agones's clients try again and log nothing."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._before = self._rejected()

    def since_then(self) -> str | None:
        now = self._rejected()
        if self._before is None or now is None or not (more := now - self._before):
            return None
        level, count = more.most_common(1)[0]
        return f"the API server turned away {count} requests of the priority level {level} with 429"

    def _rejected(self) -> Counter[str] | None:
        try:
            table = self._kube.read("GET", _PRIORITY_LEVELS).decode(errors="replace")
        except ApiError:  # not everybody may ask
            return None
        rows = csv.DictReader(table.splitlines(), skipinitialspace=True)
        counts = ((row.get("PriorityLevelName", ""), (row.get("RejectedRequests") or "").strip()) for row in rows)
        return Counter({level: int(count) for level, count in counts if count.isdigit()})


def starvation(cluster: Cluster) -> str | None:
    """Of the nodes' machine, or of the one that runs the tests."""
    memory = psutil.virtual_memory()
    here = Usage(os.getloadavg()[0], os.cpu_count() or 1, memory.available, memory.total)
    there = usage_elsewhere(cluster)
    return (_starved("Docker's machine", there) if there else None) or _starved("this machine", here)


def _starved(name: str, usage: Usage) -> str | None:
    """The load average is of the last minute, which is about as long as a wait takes to fail."""
    if usage.available < usage.total * _LEAST_FREE_MEMORY:
        return f"{name} had {usage.available >> 20} MiB free of {usage.total >> 20}"
    if usage.load >= usage.cores * _RUNNABLE_A_CORE:
        return f"{name} had a load of {usage.load:.0f} on {usage.cores} cores"
    return None
