"""`index.html`: the last night, and the trends that lead up to it."""

from collections.abc import Sequence

from agonize.measure.figures import figure_of
from agonize.nightly import wording
from agonize.nightly.comparison import MARKS, Comparison, Trend
from agonize.nightly.state import Night
from agonize.report import verdict
from agonize.report.html import render
from agonize.report.plots.canvas import Plot
from agonize.report.plots.trends import bars_by_night, lines_by_night
from agonize.report.summary import Outcome

_MOST_TRENDS = 48
# Drawn even if they have not moved, the first ones first.
_WATCHED = ("converge", "highest_rate", "p99", "recover")
_NOT_PASSED: tuple[Outcome, ...] = ("failed", "inconclusive", "flaky", "known-fault")


def night_html(night: Night, comparison: Comparison) -> str:
    nights = [*comparison.earlier, night]
    steady = [each for each in comparison.trends if not each.change and "storm" not in each.test]
    watched = [each for name in _WATCHED for each in steady if figure_of(each.measurement["name"]) == name]
    return render(
        "agonize.nightly",
        "night.html",
        night=night,
        comparison=comparison,
        overview=_overview(nights) if night.summaries else [],
        trends=[_plot(each, nights) for each in [*comparison.moved, *watched][:_MOST_TRENDS]],
        marks=MARKS,
        words=wording,
        verdict=verdict,
    )


def _overview(nights: Sequence[Night]) -> list[Plot]:
    outcomes = {
        str(name): [sum(each.count(name) for each in night.summaries) for night in nights] for name in _NOT_PASSED
    }
    minutes = [{run.name: run.summary.seconds / 60 for run in night.runs if run.summary} for night in nights]
    by_suite = {name: [each.get(name) for each in minutes] for name in minutes[-1]}
    labels = _labels(nights)
    return [
        bars_by_night("Tests that did not simply pass", labels, outcomes),
        lines_by_night("Time of each suite", labels, "time (min)", by_suite),
    ]


def _plot(trend: Trend, nights: Sequence[Night]) -> Plot:
    found = trend.measurement
    values = [*(trend.earlier.get(night.name) for night in nights[:-1]), found["value"]]
    title = f"{trend.test.rpartition('::')[2]}: {found['name']}" + f", {trend.change}" * bool(trend.change)
    unit = f"{figure_of(found['name'])} ({found['unit']})"
    return lines_by_night(title, _labels(nights), unit, {f"{found['better']} is better": values})


def _labels(nights: Sequence[Night]) -> list[str]:
    days = [night.title[5:10] for night in nights]
    return days if len(set(days)) == len(days) else [night.title[5:] for night in nights]
