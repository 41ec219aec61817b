"""Limits on measurements, such as `p99 <= 2s`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from agonize.errors import BadInput
from agonize.measure.figures import KINDS, figure_of

_FORM = re.compile(
    r"(?:(?P<test>.*\S)\s*:\s+)?(?P<name>[\w.*?-]+)\s*(?P<sign><=|>=)\s*(?P<limit>-?\d+(\.\d+)?)\s*(?P<unit>[A-Za-z%/]*)"
)
_LONGEST = 500
_IN_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}

Measurement = dict[str, Any]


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
        if (kind := KINDS.get(figure_of(budget.name))) and unit not in ("", _plain(0, kind.unit)[1]):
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
