"""The work that Agones's programs did. Counts hardly move with a machine's noise, and say where a regression is."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from agonize.history.events import Completed, Event, GameServerSeen
from agonize.measure.figures import STARTING_STATES, Figures
from agonize.model.states import IN_SERVICE

_REQUESTS = re.compile(r"^agones_k8s_client_http_request_total\{(.*)\} (\S+)", re.MULTILINE)
_OF_THE_PROCESS = re.compile(r"^(process_\w+) (\S+)", re.MULTILINE)
# The counter appears with a program's first request. With the processor doing their work, these need make none.
_MAY_BE_SILENT = ("extensions", "allocator")


class ProgramUsage(NamedTuple):
    """Of one process, since it started."""

    role: str
    started: float
    memory: float  # resident, in MB
    work: dict[str, float]

    @classmethod
    def of(cls, role: str, metrics: str) -> "ProgramUsage | None":
        """None if the page does not tell."""
        process = {name: float(value) for name, value in _OF_THE_PROCESS.findall(metrics)}
        requests = [(labels, float(value)) for labels, value in _REQUESTS.findall(metrics)]
        if "process_cpu_seconds_total" not in process or not (requests or role in _MAY_BE_SILENT):
            return None
        work = {
            "api_requests": sum(count for _, count in requests),
            "api_writes": sum(count for each, count in requests if 'code="2' in each and 'verb="GET"' not in each),
            "conflicts": sum(count for each, count in requests if 'code="409"' in each),
            "cpu": process["process_cpu_seconds_total"],
        }
        memory = process.get("process_resident_memory_bytes", 0) / 1e6
        return cls(role, process.get("process_start_time_seconds", 0), memory, work)


Reading = Mapping[str, ProgramUsage]  # by the UID of the Pod


class WorkMeter:
    def __init__(self, first: Reading, starting: Iterable[str]) -> None:
        """`starting` are the UIDs of the servers that have yet to be Ready for the first time."""
        self._first = self._last = first
        self._peaks: defaultdict[str, float] = defaultdict(float)
        self._starting = set(starting)
        self._counts: Counter[str] = Counter()
        self.read(first)

    def read(self, reading: Reading) -> None:
        self._last = reading
        for role in {each.role for each in reading.values()}:
            self._peaks[role] = max(self._peaks[role], sum(each.memory for each in _of(role, reading).values()))

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            uid, state = event.object.metadata.uid, event.object.status.state
            self._counts["stored_writes"] += 1
            if event.change == "added" and state in STARTING_STATES:
                self._starting.add(uid)
            elif uid in self._starting and (event.gone or state in IN_SERVICE):
                self._starting.remove(uid)
                self._counts["server"] += not event.gone
        elif isinstance(event, Completed) and event.result.get("state") == "Allocated":
            self._counts["allocation"] += 1

    @property
    def is_whole(self) -> bool:
        """Whether the same processes answered at the start and at the end."""
        before, after = self._first, self._last
        if not before or before.keys() != after.keys():
            return False
        return all(_is_same_process(before[pod], after[pod]) for pod in before)

    def figures(self) -> Figures:
        """If one program was restarted, none has any: what is left would pass for all of Agones's work."""
        figures = self._with_shares({"stored_writes": self._counts["stored_writes"]})
        before, after = self._first, self._last
        if not self.is_whole:
            return figures
        for role in sorted({each.role for each in after.values()}):
            work: defaultdict[str, float] = defaultdict(float)
            for pod, usage in _of(role, after).items():
                for name, value in usage.work.items():
                    work[name] += value - before[pod].work[name]
            shown = self._with_shares(work) | {"peak_memory": self._peaks[role]}
            figures |= {f"{role}.{name}": value for name, value in shown.items()}
        return figures

    def _with_shares(self, totals: Mapping[str, float]) -> Figures:
        shares = {
            f"{name}_per_{unit}": value * (1000 if name == "cpu" else 1) / self._counts[unit]
            for unit in ("server", "allocation")
            if self._counts[unit]
            for name, value in totals.items()
        }
        return {**totals, **shares}


def _of(role: str, reading: Reading) -> dict[str, ProgramUsage]:
    return {pod: each for pod, each in reading.items() if each.role == role}


def _is_same_process(before: ProgramUsage, after: ProgramUsage) -> bool:
    """Its start is worked out from the time of the boot, which can move by a second."""
    return abs(after.started - before.started) < 2 and all(after.work[name] >= was for name, was in before.work.items())
