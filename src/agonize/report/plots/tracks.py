"""A lane of a timeline that shows a value as it changes: numbers as steps, and text as bars."""

from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes

from agonize.history.fields import value_in_words
from agonize.report.plots import canvas
from agonize.report.plots.zoom import Zoom
from agonize.report.story.tracks import Steps, Track
from agonize.report.words import one_line

LETTER = 6.2  # pixels

_MOST_BARS = 200
_MOST_NUMBERS = 60
_LINES = {
    "reported": (canvas.VERMILION, ":"),
    "allocated": (canvas.VERMILION, ":"),
    "autoscaler": (canvas.PURPLE, "-."),
    **dict.fromkeys(("desired", "capacity"), (canvas.INK, "--")),
}
# The height within a lane of its lowest and its highest value.
_BOTTOM, _TOP = 0.92, 0.42

_Stay = tuple[float, float, Any]


def draw_track(axes: Axes, track: Track, row: int, zoom: Zoom, end: float) -> None:
    stays = {name: _stays(steps, zoom, end) for name, steps in track.lines.items()}
    if "value" in stays:
        _bars(axes, stays["value"], row, zoom)
    elif any(stays.values()):
        _steps(axes, stays, row, zoom)


def _stays(steps: Steps, zoom: Zoom, end: float) -> list[_Stay]:
    found = ((start, stop, value) for (start, value), (stop, _) in pairwise([*steps, (end, None)]) if value is not None)
    within = ((max(start, zoom.start), min(stop, zoom.end), value) for start, stop, value in found)
    return [each for each in within if each[0] <= each[1]]


def _bars(axes: Axes, stays: list[_Stay], row: int, zoom: Zoom) -> None:
    spans = [(start, stop - start) for start, stop, _ in stays[-_MOST_BARS:]]
    shades = [(canvas.SKY, 0.25), (canvas.SKY, 0.55)]
    axes.broken_barh(spans, (row + 0.28, 0.28), facecolors=shades, edgecolor=canvas.INK, linewidth=0.6)
    free_from = 0.0
    for start, stop, value in stays[-_MOST_BARS:]:
        text, left, right = one_line(value_in_words(value)), zoom.pixel(start), zoom.pixel(stop)
        width = LETTER * (len(text) + 1)
        if right - left > width:
            axes.text(zoom.time((left + right) / 2), row + 0.43, text, ha="center", va="center", size=10)
        elif (left := min(left, zoom.pixels - width)) >= free_from:  # a brief value may be the very damage
            axes.text(zoom.time(left), row + 0.76, text, size=9.5)
            free_from = left + width


def _steps(axes: Axes, stays: dict[str, list[_Stay]], row: int, zoom: Zoom) -> None:
    values = {name: [value for *_, value in each] for name, each in stays.items() if each}
    # A capacity far above the count would flatten it.
    counts = [value for name, each in values.items() if name != "capacity" for value in each] or values["capacity"]
    ceiling = 3 * max(counts) + 5
    shown = {name: [each for each in stays[name] if each[2] <= ceiling] for name in values}
    lowest, highest = (pick(value for each in shown.values() for *_, value in each) for pick in (min, max))

    def height(value: int) -> float:
        share = (value - lowest) / (highest - lowest) if highest > lowest else 0.5
        return row + _BOTTOM + (_TOP - _BOTTOM) * share

    written: list[tuple[float, float, float]] = []
    for name, each in shown.items():
        colour, style = _LINES.get(name, (canvas.BLUE, "-"))
        times = [time for start, stop, _ in each for time in (start, stop)]
        heights = [height(value) for *_, value in each for _ in range(2)]
        if each:
            axes.plot(times, heights, linestyle=style, color=colour, linewidth=2.4 if style == "-" else 1.6, label=name)
        # The last values first, since the damage is usually there.
        for start, _, value in each[: -_MOST_NUMBERS - 1 : -1]:
            width = LETTER * (len(str(value)) + 0.5)
            left, level = min(zoom.pixel(start) + 3, zoom.pixels - width), height(value) - 0.045
            if all(left >= right or left + width <= other or abs(level - at) > 0.14 for other, right, at in written):
                axes.text(zoom.time(left), level, str(value), size=9.5, zorder=5)
                written.append((left, left + width, level))
