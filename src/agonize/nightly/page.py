"""`index.html`: the last night, and the trends that lead up to it."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from agonize.measure.figures import figure_of
from agonize.nightly import text
from agonize.nightly.comparison import MARKS, Comparison, FigureTrend
from agonize.nightly.state import Night, title_of
from agonize.report import verdict
from agonize.report.html import render
from agonize.report.plots.canvas import BLUE, GREEN, GREY, ORANGE, PURPLE, VERMILION, Plot, drawing
from agonize.report.summary import Outcome
from agonize.report.words import one_line

_MOST_TRENDS = 48
# Drawn even if they have not moved, the first ones first.
_WATCHED = ("converge", "highest_rate", "p99", "recover")
_NOT_PASSED: tuple[Outcome, ...] = ("failed", "inconclusive", "flaky", "known-fault")

_SIZE = (400, 190)
_LINES = ((BLUE, "o"), (ORANGE, "s"), (GREEN, "^"), (PURPLE, "D"))
_LABELS_SHOWN = 4


def night_html(night: Night, comparison: Comparison) -> str:
    nights = [*comparison.earlier, night]
    steady = [each for each in comparison.trends if not each.change and (each.earlier or not comparison.earlier)]
    watched = [each for name in _WATCHED for each in steady if figure_of(each.measurement["name"]) == name]
    return render(
        "agonize.nightly",
        "night.html",
        night=night,
        comparison=comparison,
        overview=_overview(nights) if night.summaries else [],
        trends=[_plot(each, nights) for each in [*comparison.moved, *watched][:_MOST_TRENDS]],
        marks=MARKS,
        words=text,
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
        _bars_by_night("Tests that did not simply pass", labels, outcomes),
        _lines_by_night("Time of each suite", labels, "time (min)", by_suite),
    ]


def _plot(trend: FigureTrend, nights: Sequence[Night]) -> Plot:
    found = trend.measurement
    values = [*(trend.earlier.get(night.name) for night in nights[:-1]), found["value"]]
    title = f"{trend.test.rpartition('::')[2]}: {found['name']}"
    began = None
    if shift := trend.shift:
        title += f", {shift.direction} since {title_of(shift.since)}"
        began = [night.name for night in nights].index(shift.since)
    unit = f"{figure_of(found['name'])} ({found['unit']})"
    return _lines_by_night(title, _labels(nights), unit, {f"{found['better']} is better": values}, began)


def _labels(nights: Sequence[Night]) -> list[str]:
    days = [night.title[5:10] for night in nights]
    return days if len(set(days)) == len(days) else [night.title[5:] for night in nights]


def _lines_by_night(
    title: str, nights: Sequence[str], unit: str, lines: Mapping[str, Sequence[float | None]], change: int | None = None
) -> Plot:
    with drawing(plot := Plot(title), _SIZE) as axes:
        for (name, values), (colour, marker) in zip(lines.items(), cycle(_LINES)):
            axes.plot(
                np.array(values, dtype=float), color=colour, marker=marker, markersize=4, label=one_line(name, 20)
            )
        if change is not None:
            axes.axvline(change, color=VERMILION, linewidth=1, linestyle="--", label="the change began")
        _frame(axes, nights, unit)
    return plot


def _bars_by_night(title: str, nights: Sequence[str], counts: Mapping[str, Sequence[int]]) -> Plot:
    with drawing(plot := Plot(title), _SIZE, columns=4) as axes:
        below = np.zeros(len(nights))
        for (name, values), colour in zip(counts.items(), cycle((VERMILION, GREY, ORANGE, BLUE))):
            axes.bar(range(len(nights)), values, 0.6, below, color=colour, label=name)
            below = below + values
        axes.set_ylim(0, max(1, below.max()))
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        _frame(axes, nights, "tests")
    return plot


def _frame(axes: Axes, nights: Sequence[str], unit: str) -> None:
    places = range(len(nights) - 1, -1, -len(nights) // _LABELS_SHOWN)
    low, high = axes.get_ylim()
    margin = max(0.5, len(nights) / 9)
    axes.set(xlabel="night (UTC)", ylabel=one_line(unit, 24), xlim=(-margin, len(nights) - 1 + margin))
    axes.set_ylim(low if axes.dataLim.ymin < 0 else 0, high * 1.1 if high > 0 else high)
    axes.set_xticks(places, [nights[place] for place in places], size=10)
    axes.grid(axis="y")
