"""What a run's figures are compared with: an earlier run, or the nights in a nightly folder."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agonize.errors import BadInput
from agonize.files import decode_versioned, reading
from agonize.measure.figures import is_compared
from agonize.measure.spread import (
    ENOUGH_NIGHTS,
    NightValue,
    Scale,
    Standing,
    against_a_run,
    against_nights,
    before_the_step,
    risk_for_each,
    usual_nights,
)
from agonize.report.files import NIGHT_FILE, NIGHTS_FOLDER, SUMMARY_FILE
from agonize.report.summary import FORMAT, SIZE_LIMIT, Result, Summary, names_in_timing

_NIGHTS_READ = 45


class _Figure(Struct):
    name: str
    value: float | None  # as JSON has what is not a number


class _Attempt(Struct):
    figures: dict[str, float] = {}


class _Fault(Struct):
    name: str


class _Test(Struct):
    id: str
    outcome: str
    nodes: str = "real"
    faults: list[_Fault] = []
    measurements: list[_Figure] = []
    attempts: list[_Attempt] = []
    timing: list[str] = []


class _Run(Struct):
    """As much of a `summary.json` as a comparison needs."""

    format: int
    cluster: str
    system: dict[str, str]
    tests: list[_Test]
    kubernetes: str = ""
    conditions: dict[str, int | str] = {}
    night: str = ""


class _Suite(Struct):
    summary: _Run | None = None


class _Night(Struct):
    runs: list[_Suite] = []


class Drift(NamedTuple):
    """A figure that looks worse than the baseline."""

    standing: Standing
    words: str


class Baseline(Struct):
    runs: list[_Run]  # oldest first
    of_nights: bool = False

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        if (path / NIGHTS_FOLDER).is_dir():
            return cls(list(_runs_of_nights(path / NIGHTS_FOLDER)), of_nights=True)
        file = path / SUMMARY_FILE if path.is_dir() else path
        with reading(file, "the baseline", SIZE_LIMIT, "Give --baseline a run's folder.") as content:
            run = decode_versioned(file, content, _Run, FORMAT)
        run.tests = [test for test in run.tests if test.measurements and test.outcome == "passed"]
        if not run.tests:
            raise BadInput(f"The baseline {file} has no test that passed and measured something. Give another.")
        return cls([run])

    @classmethod
    def of(cls, nights: Mapping[str, Sequence[Summary]]) -> "Baseline":
        runs = ((name, msgspec.to_builtins(each)) for name, summaries in nights.items() for each in summaries)
        return cls([_of_a_night(name, msgspec.convert(run, _Run)) for name, run in runs], of_nights=True)

    def alike(self, now: Mapping[str, object]) -> "Baseline":
        """Nights under other conditions are left out, and a single such run is refused."""
        if not self.of_nights and (unlike := _unlikenesses(self.runs[0], now)):
            raise BadInput(f"The baseline cannot be compared with this run. It had {'; '.join(unlike)}.")
        return Baseline([run for run in self.runs if conditions_of(run) == now], True) if self.of_nights else self

    def values_of(self, test: Result) -> dict[str, list[NightValue]]:
        """By the measurement's name."""
        found: defaultdict[str, list[NightValue]] = defaultdict(list)
        for night, was in self._results_of(test):
            last = {each.name: each.value for each in was.measurements if each.value is not None}
            for figures in [each.figures for each in was.attempts if each.figures] or [last]:
                for name, value in figures.items():
                    found[name].append(NightValue(night, value, name in names_in_timing(was.timing)))
        return found

    def not_measured(self, passes: Sequence[Result]) -> list[str]:
        """The figures that the test had when it last ran there, and that none of these attempts has."""
        measured = {name for each in passes for name in each.figures}
        last = [each for _, was in self._results_of(passes[-1])[-1:] for each in was.measurements]
        had = (each.name for each in last if each.value is not None and is_compared(each.name))
        return [name for name in had if name not in measured]

    def _results_of(self, test: Result) -> list[tuple[str, _Test]]:
        """With their nights. Only runs with the same faults count, so storms of other seeds do not."""
        wanted = (test.id, test.nodes, sorted(each["name"] for each in test.faults))
        every = ((run.night, each) for run in self.runs for each in run.tests)
        return [(night, each) for night, each in every if (each.id, each.nodes, _fault_names(each)) == wanted]

    def _count_figures(self) -> int:
        """Of the fullest night, since the last may be tonight, which has not yet run every suite."""
        nights: Counter[str] = Counter()
        for run in self.runs:
            nights[run.night] += sum(is_compared(each.name) for test in run.tests for each in test.measurements)
        return max([1, *nights.values()])

    def usual_values(self, test: Result) -> dict[str, list[float]]:
        """Of those of its measurements that can be compared."""
        earlier, found = self.values_of(test), {}
        for each in test.measurements:
            if (values := earlier.get(each["name"])) and is_compared(each["name"]):
                values = usual_nights(values, Scale.of(each)) if self.of_nights else values
                if len(values) >= ENOUGH_NIGHTS or not self.of_nights:
                    found[each["name"]] = [one.value for one in values]
        return found

    def drifts(self, passes: Sequence[Result]) -> Iterator[Drift]:
        """Over the attempts at one test that passed. One that lacks a figure says nothing about it."""
        latest = {each["name"]: each for attempt in passes for each in attempt.measurements}
        usual = self.usual_values(replace(passes[-1], measurements=list(latest.values())))
        figures, risk = [each.figures for each in passes], risk_for_each(self._count_figures())
        against = against_nights if self.of_nights else against_a_run
        for name, earlier in usual.items():
            now, scale = [each[name] for each in figures if name in each], Scale.of(latest[name])
            if now and (found := against(earlier, now, scale, risk)) != "usual":
                before = before_the_step(earlier, scale.best(now)) if self.of_nights else earlier
                yield Drift(found, _in_words(latest[name], now, before))


def conditions_of(run: _Run | Summary) -> dict[str, object]:
    """Agones's version and gates may differ: comparing those is what a baseline is for."""
    return {"cluster": run.cluster, "Kubernetes": run.kubernetes, "system": run.system.get("name"), **run.conditions}


def _unlikenesses(run: _Run, now: Mapping[str, object]) -> list[str]:
    then = conditions_of(run)
    return [f"{name} {then.get(name)}, not {now[name]}" for name in now if then.get(name) != now[name]]


def _fault_names(test: _Test) -> list[str]:
    return sorted(each.name for each in test.faults)


def _runs_of_nights(folder: Path) -> Iterator[_Run]:
    for file in sorted(folder.glob(f"*/{NIGHT_FILE}"))[-_NIGHTS_READ:]:
        # The nightly run has warned of one that cannot be read.
        with suppress(OSError, UnicodeError, msgspec.DecodeError):
            suites = decode_versioned(file, file.read_bytes(), _Night, FORMAT).runs
            yield from (_of_a_night(file.parent.name, each.summary) for each in suites if each.summary)


def _of_a_night(night: str, run: _Run) -> _Run:
    """A test that failed only by its figures still measured them."""
    run.night, run.tests = night, [test for test in run.tests if test.outcome in ("passed", "flaky") or test.timing]
    for test in run.tests:
        test.measurements, test.attempts = [each for each in test.measurements if is_compared(each.name)], []
    return run


def _in_words(measurement: dict[str, Any], now: Sequence[float], earlier: Sequence[float]) -> str:
    def summed_up(values: Sequence[float]) -> str:
        spread = "" if math.isclose(min(values), max(values)) else f", from {min(values):.3g} to {max(values):.3g}"
        return f"{fmean(values):.3g} {measurement['unit']}" + f" ({len(values)} times{spread})" * (len(values) > 1)

    return f"{measurement['name']} is {summed_up(now)}, and was {summed_up(earlier)} in the baseline"
