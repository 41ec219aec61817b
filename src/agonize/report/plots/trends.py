"""Values from night to night."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from agonize.report.plots.canvas import BLUE, GREEN, GREY, ORANGE, PURPLE, VERMILION, Plot, drawing
from agonize.report.words import one_line

_SIZE = (400, 190)
_LINES = ((BLUE, "o"), (ORANGE, "s"), (GREEN, "^"), (PURPLE, "D"))
_LABELS_SHOWN = 4


def lines_by_night(title: str, nights: Sequence[str], unit: str, lines: Mapping[str, Sequence[float | None]]) -> Plot:
    with drawing(plot := Plot(title), _SIZE) as axes:
        for (name, values), (colour, marker) in zip(lines.items(), cycle(_LINES)):
            axes.plot(
                np.array(values, dtype=float), color=colour, marker=marker, markersize=4, label=one_line(name, 20)
            )
        _frame(axes, nights, unit)
    return plot


def bars_by_night(title: str, nights: Sequence[str], counts: Mapping[str, Sequence[int]]) -> Plot:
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
