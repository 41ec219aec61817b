"""`comparison.html`: each figure's change with its interval, and the turns behind those that moved."""

import math
from collections.abc import Sequence
from itertools import groupby

from matplotlib.ticker import MaxNLocator

from agonize.compare import text
from agonize.compare.outcome import Comparison
from agonize.compare.ratios import TOLERANCE, Ratio, Verdict
from agonize.report.html import render
from agonize.report.plots.canvas import BLUE, GREEN, GREY, INK, ORANGE, VERMILION, Plot, drawing

_MARKS: dict[Verdict, tuple[str, str]] = {
    "worse": (VERMILION, "D"),
    "better": (GREEN, "s"),
    "no change": (BLUE, "o"),
    "could not tell": (GREY, "x"),
}
_STATES: dict[Verdict, str] = {"worse": "failed", "better": "passed", "no change": "", "could not tell": "unknown"}
_TICKS = {0.5: "-50%", 0.8: "-20%", 1: "0", 1.2: "+20%", 2: "+100%"}
_WIDEST = 2.4


def comparison_html(comparison: Comparison) -> str:
    groups = {name: list(found) for name, found in groupby(comparison.measured, lambda each: each.workload)}
    moved = [each for each in comparison.measured if each.looks_changed]
    return render(
        "agonize.compare",
        "comparison.html",
        comparison=comparison,
        groups=groups,
        intervals=[_intervals(name, figures) for name, figures in groups.items()],
        turns=list(map(_turns, moved)),
        states=_STATES,
        words=text,
    )


def _intervals(workload: str, figures: Sequence[Ratio]) -> Plot:
    """Each name stands above its interval, where it has room on a narrow screen too."""

    def placed(ratio: float | None, otherwise: float) -> float:
        return math.log(min(max(ratio or otherwise, 1 / _WIDEST), _WIDEST))

    with drawing(plot := Plot(workload), (400, 80 + 28 * len(figures)), left=14, columns=4) as axes:
        edge = math.log(_WIDEST) * 1.04
        axes.axvspan(-math.log1p(TOLERANCE), math.log1p(TOLERANCE), color=GREY, alpha=0.15, linewidth=0)
        axes.axvline(0, color=INK, linewidth=0.5, alpha=0.4)
        for row, each in enumerate(figures):
            colour, marker = _MARKS[each.verdict]
            axes.plot([placed(each.low, 1 / _WIDEST), placed(each.high, _WIDEST)], [row, row], color=colour)
            axes.plot(placed(each.ratio, 1), row, marker, color=colour, markersize=5, label=each.verdict)
            axes.text(-edge, row - 0.22, each.name, size=10)
        axes.set(xlim=(-edge, edge), ylim=(len(figures) - 0.6, -0.8), yticks=[], xlabel="change, with its interval")
        axes.set_xticks(list(map(math.log, _TICKS)), list(_TICKS.values()))
        axes.spines["left"].set_visible(False)
    return plot


def _turns(figure: Ratio) -> Plot:
    with drawing(plot := Plot(f"{figure.name}: {figure.verdict}"), (400, 190)) as axes:
        pairs = range(1, len(figure.before) + 1)
        axes.plot(pairs, figure.before, "o-", color=BLUE, markersize=4, label="from")
        axes.plot(pairs, figure.after, "s-", color=ORANGE, markersize=4, label="to")
        axes.set(xlabel=f"pair of turns ({figure.better} is better)", ylabel=figure.unit)
        axes.set_ylim(0, 1.1 * max(*figure.before, *figure.after))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(axis="y")
    return plot
