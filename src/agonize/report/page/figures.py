"""A test's measurements as the page shows them: a group for each phase, load or fault."""

from typing import NamedTuple

from agonize.measure.figures import KINDS
from agonize.report.baseline import is_clearly_worse
from agonize.report.budgets import Budget, Measurement
from agonize.report.summary import Result


class Row(NamedTuple):
    figure: str
    value: float | None
    unit: str
    budgets: list[str]
    baseline: float | None
    broken: bool
    headline: bool


def figure_groups(test: Result) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for each in test.measurements:
        name = each["name"]
        part, _, figure = name.rpartition(".")
        budgets = test.budgets.get(name, [])
        broken = bool(test.timing) and _is_too_far(each, budgets, test.baseline.get(name))
        headline = bool(budgets) or figure not in KINDS or KINDS[figure].noise is not None
        row = Row(figure, each["value"], each["unit"], budgets, test.baseline.get(name), broken, headline)
        groups.setdefault(part, []).append(row)
    return groups


def _is_too_far(measurement: Measurement, budgets: list[str], baseline: float | None) -> bool:
    if measurement["value"] is None:  # what is not a number keeps no budget
        return bool(budgets)
    fell_behind = baseline is not None and is_clearly_worse(measurement, measurement["value"], baseline)
    return fell_behind or not all(Budget.parse(text).holds(measurement) for text in budgets)
