"""What measurements are held to: limits such as `p99 <= 2s`, and an earlier run."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from msgspec import Struct

from agonize.errors import BadInput
from agonize.files import decode_versioned, reading
from agonize.measure.figures import KINDS, figure_of
from agonize.report.summary import FORMAT, SIZE_LIMIT, Summary

_FORM = re.compile(
    r"(?:(?P<test>.*\S)\s*:\s+)?(?P<name>[\w.*?-]+)\s*(?P<sign><=|>=)\s*(?P<limit>-?\d+(\.\d+)?)\s*(?P<unit>[A-Za-z%/]*)"
)
_LONGEST = 500
_IN_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}

Measurement = dict[str, Any]
# Chosen wide: timings on a small machine vary from run to run, and a false alarm costs more than a late one.
_NOISE_FACTOR = 1.5


@dataclass(frozen=True)
class Budget:
    text: str
    test: str  # a part of a test's id
    name: str  # a pattern, for a measurement or for its figure alone
    sign: str
    limit: float
    unit: str

    @classmethod
    def parse(cls, text: str) -> "Budget":
        found = _FORM.fullmatch(text.strip()) if len(text) <= _LONGEST else None
        if not found:
            raise BadInput(f"{text[:80]!r} is no budget. Write it like 'p99 <= 2s' or 'test_x: up.converge <= 60s'.")
        limit, unit = _plain(float(found["limit"]), found["unit"])
        budget = cls(text.strip(), found["test"] or "", found["name"], found["sign"], limit, unit)
        if (kind := KINDS.get(figure_of(budget.name))) and unit not in ("", kind.unit):
            raise BadInput(f"The budget {budget.text!r} is in {unit}, and that figure is in {kind.unit}.")
        return budget

    def applies(self, test: str, measurement: Measurement) -> bool:
        named = any(fnmatchcase(name, self.name) for name in (measurement["name"], figure_of(measurement["name"])))
        return named and self.test in test and self.unit in ("", _plain(0, measurement["unit"])[1])

    def holds(self, measurement: Measurement) -> bool:
        value: float = _plain(measurement["value"], measurement["unit"])[0] if self.unit else measurement["value"]
        return value <= self.limit if self.sign == "<=" else value >= self.limit


def parse_budgets(texts: Iterable[str]) -> list[Budget]:
    return [Budget.parse(str(text)) for text in texts]


def default_budgets(servers: int) -> list[Budget]:
    """Far beyond what Agones shows on two busy cores, where its status lags more as it has more to make.

    Upstream's own test lets a rollout overshoot by 75%.
    """
    return [Budget.parse(f"status_lag <= {max(90, 0.15 * servers):.0f}s"), Budget.parse("overshoot <= 75%")]


def _plain(value: float, unit: str) -> tuple[float, str]:
    return (value * _IN_SECONDS[unit], "s") if unit in _IN_SECONDS else (value, unit)


def binding(test: str, measurement: Measurement, budgets: Sequence[Budget]) -> list[Budget]:
    """Of the budgets that apply to a measurement, the last with each sign counts."""
    return list({budget.sign: budget for budget in budgets if budget.applies(test, measurement)}.values())


def over_budget(test: str, measurements: Iterable[Measurement], budgets: Sequence[Budget]) -> Iterator[str]:
    for each in measurements:
        for budget in binding(test, each, budgets):
            if not budget.holds(each):
                yield f"{each['name']} is {each['value']:g} {each['unit']}, which breaks the budget {budget.text}"


def unused(budgets: Iterable[Budget], measured: Sequence[tuple[str, Measurement]]) -> list[Budget]:
    return [budget for budget in budgets if not any(budget.applies(*each) for each in measured)]


class _Figure(Struct):
    name: str
    value: float | None  # as JSON has what is not a number


class _Test(Struct):
    id: str
    outcome: str
    nodes: str = "real"
    measurements: list[_Figure] = []


class Baseline(Struct):
    """As much of a `summary.json` as a comparison needs."""

    format: int
    cluster: str
    system: dict[str, str]
    tests: list[_Test]
    kubernetes: str = ""
    conditions: dict[str, int | str] = {}

    @classmethod
    def read(cls, run: Path) -> "Baseline":
        file = run / "summary.json" if run.is_dir() else run
        with reading(file, "the baseline", SIZE_LIMIT, "Give --baseline a run's folder.") as content:
            baseline = decode_versioned(file, content, cls, FORMAT)
        baseline.tests = [test for test in baseline.tests if test.measurements and test.outcome == "passed"]
        if not baseline.tests:
            raise BadInput(f"The baseline {file} has no test that passed and measured something. Give another.")
        return baseline

    def unlikenesses(self, now: Mapping[str, object]) -> list[str]:
        then = conditions_of(self)
        return [f"{name} {then.get(name)}, not {now[name]}" for name in now if then.get(name) != now[name]]

    def regressions(self, test: str, nodes: str, measurements: Iterable[Measurement]) -> Iterator[str]:
        earlier = self.figures_of(test, nodes)
        for each in measurements:
            if (before := earlier.get(each["name"])) is not None and is_clearly_worse(each, each["value"], before):
                yield f"{each['name']} is {each['value']:g} {each['unit']}, and was {before:g} in the baseline"

    def figures_of(self, test: str, nodes: str) -> dict[str, float | None]:
        alike = (each for each in self.tests if (each.id, each.nodes) == (test, nodes))
        return {figure.name: figure.value for each in alike for figure in each.measurements}


def is_clearly_worse(measurement: Measurement, value: float, than: float) -> bool:
    """Of two values of that measurement. Only headline figures, and a user's own, are ever so."""
    kind = KINDS.get(figure_of(measurement["name"]))
    noise = kind.noise if kind else 0
    worse, better = (value, than) if measurement["better"] == "lower" else (than, value)
    return noise is not None and worse - better > abs(better) * (_NOISE_FACTOR - 1) + noise


def conditions_of(run: Baseline | Summary) -> dict[str, object]:
    """Agones's version and gates may differ: comparing those is what a baseline is for."""
    return {"cluster": run.cluster, "Kubernetes": run.kubernetes, "system": run.system.get("name"), **run.conditions}
