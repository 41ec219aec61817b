"""A few servers around one moment: their states as bars, and what was done to them as marks."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from agonize.report.plots import canvas
from agonize.report.plots.canvas import INK, Plot, drawing, shade
from agonize.report.story.lives import DELETING, Life
from agonize.report.story.story import Story
from agonize.report.words import one_line

WIDE, NARROW = 960, 400

_LANE = 70  # pixels
_LETTER = 6.2
# The colour of each state's bar, and that of the word on it.
_STATES = {
    "Ready": (canvas.GREEN, "black"),
    "Running": (canvas.GREEN, "black"),
    "Reserved": (canvas.YELLOW, "black"),
    "Allocated": (canvas.BLUE, "white"),
    **dict.fromkeys(("Unhealthy", "Error", "Failed", "Not ready"), (canvas.VERMILION, "black")),
    **dict.fromkeys(("Shutdown", "Succeeded", DELETING), (canvas.PURPLE, "black")),
}
_STARTING = (canvas.GREY, "black")
_MARKERS = {"allocation": "^", "SDK call": "o", "fault": "X", "container exit": "s"}


class _Scale(NamedTuple):
    start: float
    end: float
    pixels: float

    def pixel(self, time: float) -> float:
        return (time - self.start) / (self.end - self.start) * self.pixels


def timeline(
    story: Story, lives: Sequence[Life], span: tuple[float, float], numbered: Sequence[float], width: int
) -> Plot:
    """`numbered` are the moments of a violation's evidence."""
    plot = Plot(f"Timeline of {one_line(', '.join(life.name for life in lives))}")
    scale, faults = _Scale(*span, width - 28), story.faults.during(*span)
    headroom = 0.05 + 0.16 * len(canvas.named(faults))
    size = (width, 76 + _LANE * (len(lives) + headroom))
    with drawing(plot, size, left=14, above=16 * bool(numbered), columns=width // 110) as axes:
        axes.set(xlim=span, ylim=(len(lives), -headroom), yticks=[], xlabel=canvas.TIME)
        axes.spines["left"].set_visible(False)
        for row, life in enumerate(lives):
            title = one_line(life.name if life.kind == "server" else f"Pod {life.name}", int(width / 7))
            axes.text(span[0], row + 0.2, title, fontweight="bold")
            _bars(axes, life, row, scale, story.end)
        for row, life in enumerate(lives):
            _marks(axes, life, row, scale)
        shade(axes, faults, span)
        _numbers(axes, numbered, scale)
    return plot


def _bars(axes: Axes, life: Life, row: int, scale: _Scale, end: float) -> None:
    by_name: dict[str, list[tuple[float, float]]] = {}
    for begins, ends, state in life.spans(end):
        start, stop = max(begins, scale.start), min(ends, scale.end)
        if start > stop:
            continue
        name = state if state in _STATES else "starting"
        by_name.setdefault(name, []).append((start, stop - start))
        if scale.pixel(stop) - scale.pixel(start) > _LETTER * (len(state) + 1):
            colour = _STATES.get(state, _STARTING)[1]
            axes.text((start + stop) / 2, row + 0.43, one_line(state), color=colour, ha="center", va="center", size=10)
    # The briefest on top, and with an edge, so that a state of a few milliseconds still shows.
    for name, spans in by_name.items():
        brevity = 1 / (2 + min(length for _, length in spans))
        colour = _STATES.get(name, _STARTING)[0]
        axes.broken_barh(spans, (row + 0.28, 0.28), color=colour, linewidth=1.5, label=name, zorder=2 + brevity)


def _marks(axes: Axes, life: Life, row: int, scale: _Scale) -> None:
    marks = sorted(mark for mark in life.marks if scale.start <= mark.time <= scale.end)
    for kind, marker in _MARKERS.items():
        if times := [mark.time for mark in marks if mark.kind == kind]:
            axes.plot(times, [row + 0.66] * len(times), marker, color=INK, markersize=6, label=kind, zorder=4)
    free_from = 0.0
    for mark in marks:
        text = one_line(mark.text, 32)
        half = _LETTER * len(text) / 2
        middle = min(max(scale.pixel(mark.time), half), scale.pixels - half)
        if middle - half >= free_from:
            time = scale.start + middle / scale.pixels * (scale.end - scale.start)
            axes.text(time, row + 0.88, text, ha="center", size=9.5)
            free_from = middle + half + 4


def _numbers(axes: Axes, moments: Sequence[float], scale: _Scale) -> None:
    """Those too close to be told apart share a label."""
    groups: list[tuple[float, list[str]]] = []
    for number, time in enumerate(moments, 1):
        axes.axvline(time, color=INK, linestyle=":", linewidth=1, zorder=1)
        if not groups or scale.pixel(time) - scale.pixel(groups[-1][0]) > 12 + 10 * len(groups[-1][1]):
            groups.append((time, []))
        groups[-1][1].append(str(number))
    for time, numbers in groups:
        axes.annotate(
            ",".join(numbers),
            (time, 1),
            (0, 5),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            ha="center",
            size=10,
            bbox={"boxstyle": "round,pad=0.2", "facecolor": "none", "edgecolor": INK, "linewidth": 0.7},
        )
