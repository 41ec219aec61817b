"""Whose failure it is, when no guarantee was broken: the test's, or that of a strained API server or machine."""

import csv
import os
from collections import Counter
from collections.abc import Iterable

import psutil
from msgspec.structs import replace

from agonize.cluster.kube import ApiError, Kube
from agonize.cluster.machine import Usage, usage_elsewhere
from agonize.cluster.provider import Cluster
from agonize.errors import BadInput, SetupError
from agonize.record.recorder import RecordingFailed
from agonize.report.environment import PRECEDENCE, environment, throttling_in
from agonize.report.summary import Cause
from agonize.scenario.game import GameSilent
from agonize.scenario.workspace import GameFailed, Refused, WaitFailed

_EQUIPMENT = (ApiError, RecordingFailed, SetupError)
_PRIORITY_LEVELS = "/debug/api_priority_and_fairness/dump_priority_levels"
# The suites keep every core busy by design, so only a queue far longer than theirs counts.
_RUNNABLE_A_CORE = 16
_LEAST_FREE_MEMORY = 0.02


class OutOfTime(BaseException):
    was_waiting = False  # for the cluster


def cause_of(error: BaseException, troubles: Iterable[Cause] = ()) -> Cause:
    """`troubles` are what was wrong around the test. They explain only a failure that they could have caused."""
    words = str(error).strip().partition("\n")[0]
    last_state = error.last_state if isinstance(error, WaitFailed) else None
    if isinstance(error, BadInput):
        return Cause("test", "input", words)
    if _depends_on_the_cluster(error) and (cause := foremost([*troubles, *throttling_in(str(error))])):
        return replace(cause, last_state=last_state)
    if isinstance(error, GameFailed):
        return Cause("test", "game", words)
    if isinstance(error, _EQUIPMENT) and not (isinstance(error, ApiError) and error.refused):
        return environment("equipment", words)
    if isinstance(error, OutOfTime):
        return Cause("test", "time-limit", words)
    if isinstance(error, AssertionError):
        return Cause("test", "assertion", words, last_state)
    return Cause("test", "error", f"{type(error).__name__}: {words}")


def foremost(troubles: Iterable[Cause]) -> Cause | None:
    return min(troubles, key=lambda cause: PRECEDENCE.index(cause.name), default=None)


def _depends_on_the_cluster(error: BaseException) -> bool:
    if isinstance(error, OutOfTime):
        return error.was_waiting
    waited = (WaitFailed, Refused, GameSilent, TimeoutError, ConnectionError, *_EQUIPMENT)
    return isinstance(error, waited) or (not isinstance(error, AssertionError) and bool(throttling_in(str(error))))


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
