"""A timeline's axis of time. The seconds around the evidence get the room, and long waits between them are folded."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from agonize.report.plots.canvas import INK

Span = tuple[float, float]

_LEAST_FOLDED = 5.0  # seconds between two moments
_MOST_FOLDS = 3
_LEAST_MARGIN = 0.25
_MARGIN_AT_A_FOLD = 1.0
_FOLD = 0.12  # of the width
_PIXELS_A_TICK = 70


def windows_around(moments: Sequence[float]) -> list[Span]:
    ordered = sorted(moments)
    waits = sorted(pairwise(ordered), key=lambda wait: wait[0] - wait[1])[:_MOST_FOLDS]
    edges = sorted(edge for wait in waits if wait[1] - wait[0] >= _LEAST_FOLDED for edge in wait)
    edges = [ordered[0], *edges, ordered[-1]]
    margin = _MARGIN_AT_A_FOLD if len(edges) > 2 else max(_LEAST_MARGIN, 0.3 * (ordered[-1] - ordered[0]))
    return [(max(0, first - margin), last + margin) for first, last in zip(edges[::2], edges[1::2], strict=True)]


class Zoom:
    """Nothing is left out: what happened in a fold is drawn there, squeezed."""

    def __init__(self, windows: Sequence[Span], pixels: float) -> None:
        self.windows, self.pixels = windows, pixels
        self.start, self.end = windows[0][0], windows[-1][1]
        self._folds = [(before[1], after[0]) for before, after in pairwise(windows)]
        self._per_second = pixels * (1 - _FOLD * len(self._folds)) / sum(last - first for first, last in windows)
        widths = [width for first, last in windows for width in ((last - first) * self._per_second, _FOLD * pixels)]
        self._times = [edge for window in windows for edge in window]
        self._places = [0.0, *accumulate(widths[:-1])]

    def pixel(self, time: float) -> float:
        return float(np.interp(time, self._times, self._places))

    def time(self, pixel: float) -> float:
        return float(np.interp(pixel, self._places, self._times))

    def lay_out(self, axes: Axes) -> None:
        if self._folds:
            times, places = self._times, self._places
            there, back = (lambda each: np.interp(each, times, places)), (lambda each: np.interp(each, places, times))
            axes.set_xscale("function", functions=(there, back))
            ticks = [tick for window in self.windows for tick in self._ticks(*window)]
            axes.set_xticks(ticks, [f"{round(tick, 3):g}" for tick in ticks])
        for first, last in self._folds:
            axes.axvspan(first, last, color=INK, alpha=0.07, linewidth=0, zorder=0)
            middle = self.time((self.pixel(first) + self.pixel(last)) / 2)
            place, words = axes.get_xaxis_transform(), f"+{last - first:.0f} s"
            axes.annotate(words, (middle, 0), (0, 3), place, "offset points", ha="center", size=9, style="italic")
        axes.set_xlim(self.start, self.end)

    def _ticks(self, first: float, last: float) -> list[float]:
        room = max(1, int((last - first) * self._per_second / _PIXELS_A_TICK))
        ticks = MaxNLocator(room, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(first, last)
        return [float(tick) for tick in ticks if first <= tick <= last]
