"""A few servers around one moment: the values at fault, their states as bars, and what was done to them as marks."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from agonize.report.plots import canvas
from agonize.report.plots.canvas import INK, Plot, drawing, shade
from agonize.report.plots.tracks import LETTER, draw_track
from agonize.report.plots.zoom import Span, Zoom
from agonize.report.story.lives import DELETING, Life
from agonize.report.story.story import Story
from agonize.report.story.tracks import Track
from agonize.report.words import one_line

WIDE, NARROW = 960, 400

_LANE = 70  # pixels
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


def timeline(
    story: Story,
    lives: Sequence[Life],
    tracks: Sequence[Track],
    windows: Sequence[Span],
    numbered: Sequence[float],
    width: int,
) -> Plot:
    """`numbered` are the moments of a violation's evidence."""
    names = [life.name for life in lives] or [track.title for track in tracks]
    plot, zoom = Plot(f"Timeline of {one_line(', '.join(names))}"), Zoom(windows, width - 28)
    span = (zoom.start, zoom.end)
    faults, lanes = story.faults.during(*span), len(tracks) + len(lives)
    headroom = 0.05 + 0.16 * len(canvas.named(faults))
    size = (width, 76 + _LANE * (lanes + headroom))
    titles = [each.title for each in tracks] + [("" if each.kind == "server" else "Pod ") + each.name for each in lives]
    with drawing(plot, size, left=14, above=16 * bool(numbered), columns=width // 110) as axes:
        zoom.lay_out(axes)
        axes.set(ylim=(lanes + 0.15 * (len(windows) > 1), -headroom), yticks=[], xlabel=canvas.TIME)
        axes.spines["left"].set_visible(False)
        for row, title in enumerate(titles):
            axes.text(zoom.start, row + 0.2, one_line(title, int(width / 7)), fontweight="bold")
        for row, track in enumerate(tracks):
            draw_track(axes, track, row, zoom, story.end)
        for row, life in enumerate(lives, len(tracks)):
            _bars(axes, life, row, zoom, story.end)
        for row, life in enumerate(lives, len(tracks)):
            _marks(axes, life, row, zoom)
        shade(axes, faults, span)
        _numbers(axes, numbered, zoom)
    return plot


def _bars(axes: Axes, life: Life, row: int, zoom: Zoom, end: float) -> None:
    by_name: dict[str, list[tuple[float, float]]] = {}
    for begins, ends, state in life.spans(end):
        start, stop = max(begins, zoom.start), min(ends, zoom.end)
        if start > stop:
            continue
        name = state if state in _STATES else "starting"
        by_name.setdefault(name, []).append((start, stop - start))
        if zoom.pixel(stop) - zoom.pixel(start) > LETTER * (len(state) + 1):
            colour = _STATES.get(state, _STARTING)[1]
            middle = zoom.time((zoom.pixel(start) + zoom.pixel(stop)) / 2)
            axes.text(middle, row + 0.43, one_line(state), color=colour, ha="center", va="center", size=10)
    # The briefest on top, and with an edge, so that a state of a few milliseconds still shows.
    for name, spans in by_name.items():
        brevity = 1 / (2 + min(length for _, length in spans))
        colour = _STATES.get(name, _STARTING)[0]
        axes.broken_barh(spans, (row + 0.28, 0.28), color=colour, linewidth=1.5, label=name, zorder=2 + brevity)


def _marks(axes: Axes, life: Life, row: int, zoom: Zoom) -> None:
    marks = sorted(mark for mark in life.marks if zoom.start <= mark.time <= zoom.end)
    for kind, marker in _MARKERS.items():
        if times := [mark.time for mark in marks if mark.kind == kind]:
            axes.plot(times, [row + 0.66] * len(times), marker, color=INK, markersize=6, label=kind, zorder=4)
    free_from = 0.0
    for mark in marks:
        text = one_line(mark.text, 32)
        half = LETTER * len(text) / 2
        middle = min(max(zoom.pixel(mark.time), half), zoom.pixels - half)
        if middle - half >= free_from:
            axes.text(zoom.time(middle), row + 0.88, text, ha="center", size=9.5)
            free_from = middle + half + 4


def _numbers(axes: Axes, moments: Sequence[float], zoom: Zoom) -> None:
    """Those too close to be told apart share a label."""
    groups: list[tuple[float, list[str]]] = []
    for number, time in enumerate(moments, 1):
        axes.axvline(time, color=INK, linestyle=":", linewidth=1, zorder=1)
        if not groups or zoom.pixel(time) - zoom.pixel(groups[-1][0]) > 12 + 10 * len(groups[-1][1]):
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
