"""Signs that the API server or this machine could not keep up, which no history holds."""

import csv
import os
from collections import Counter

import psutil

from agonize.cluster.kube import ApiError, Kube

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


def starvation() -> str | None:
    """The load average is of the last minute, which is about as long as a wait takes to fail."""
    load, cores, memory = os.getloadavg()[0], os.cpu_count() or 1, psutil.virtual_memory()
    if memory.available < memory.total * _LEAST_FREE_MEMORY:
        return f"this machine had {memory.available >> 20} MiB free of {memory.total >> 20}"
    if load >= cores * _RUNNABLE_A_CORE:
        return f"this machine had a load of {load:.0f} on {cores} cores"
    return None
