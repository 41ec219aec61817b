"""Plots of a whole test: its loads' rate, latency and outcomes, and its Fleets' sizes."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, MaxNLocator, NullLocator
from numpy.typing import NDArray

from agonize.measure.allocations import ENDINGS
from agonize.measure.figures import STARTING_STATES
from agonize.measure.scaling import Series
from agonize.report.plots import canvas
from agonize.report.plots.canvas import BLUE, GREEN, INK, PURPLE, SKY, VERMILION, Plot, drawing, over_time
from agonize.report.story.lives import DELETING
from agonize.report.story.story import Story
from agonize.report.words import short_number

Numbers = NDArray[np.float64]

_FEWEST_BINS, _MOST_BINS = 6, 60
# With fewer, a steady rate would be drawn as a comb.
_REQUESTS_A_BIN = 8
_PERCENTILES = {50: (canvas.GREEN, "o"), 90: (canvas.BLUE, "s"), 99: (canvas.VERMILION, "^")}
_ENDINGS = dict(
    zip(ENDINGS, (canvas.BLUE, canvas.GREY, canvas.YELLOW, canvas.VERMILION, canvas.PURPLE, canvas.ORANGE), strict=True)
)
_LEAST_LATENCY = 0.0001

_IN_ORDER = (*STARTING_STATES, "Ready", "Reserved", "Allocated", "Unhealthy", "Error", "Shutdown", DELETING)
_BRIEFEST = 0.001


def load_plots(story: Story, latency_marks: Mapping[str, float]) -> list[Plot]:
    """`latency_marks` are the `budget` and the `baseline` of p99, which are drawn as level lines."""
    if not story.requests:
        return []
    due, answered, ending = map(np.asarray, (story.requests.due, story.requests.answered, story.requests.ending))
    first, last = due.min(), np.fmax(due, answered).max()
    step = max(1.0, np.ceil((last - first) / min(_MOST_BINS, max(_FEWEST_BINS, len(due) / _REQUESTS_A_BIN))))
    edges = first + step * np.arange((last - first) // step + 2)
    span = (edges[0], edges[-1])
    faults = story.faults.during(*span)

    def rate_of(times: Numbers) -> Numbers:
        return np.asarray(np.histogram(times, edges)[0] / step)

    with drawing(rate := Plot("Rate: offered and achieved")) as axes:
        allocated = answered[np.isin(ending, [ENDINGS.index("allocated"), ENDINGS.index("unanswered")])]
        axes.stairs(rate_of(allocated), edges, color=canvas.BLUE, label="achieved", linewidth=2.2, baseline=None)
        axes.stairs(rate_of(due), edges, color=INK, label="offered", linestyle="--", linewidth=1.2, baseline=None)
        over_time(axes, "allocations / s", span, faults)
    with drawing(latency := Plot("Latency, from when each request was due")) as axes:
        by_bin = _percentiles(np.searchsorted(edges, due, "right") - 1, answered - due, len(edges) - 1)
        for (percent, (colour, marker)), values in zip(_PERCENTILES.items(), by_bin, strict=True):
            axes.plot(edges[:-1] + step / 2, values, color=colour, label=f"p{percent}", marker=marker, ms=2.5, lw=1.1)
        for name, value in latency_marks.items():
            label = f"p99 {name} {short_number(value)} s"
            axes.axhline(value, color=INK, linewidth=1, linestyle="--" if name == "budget" else ":", label=label)
        shown = np.log10(np.clip([*by_bin[~np.isnan(by_bin)], *latency_marks.values()] or [1], _LEAST_LATENCY, None))
        axes.set(yscale="log", ylim=(10 ** np.floor(shown.min() - 0.05), 10 ** np.ceil(shown.max() + 0.05)))
        axes.yaxis.set(major_formatter=FormatStrFormatter("%g"), minor_locator=NullLocator())
        over_time(axes, "latency (s, logarithmic)", span, faults)
    with drawing(outcomes := Plot(f"Outcomes, in steps of {step:g} s")) as axes:
        below = np.zeros(len(edges) - 1)
        for place, (name, colour) in enumerate(_ENDINGS.items()):
            if (share := rate_of(due[ending == place])).any():
                axes.stairs(below + share, edges, baseline=below, fill=True, color=colour, label=name, linewidth=0)
                below = below + share
        over_time(axes, "requests / s", span, faults)
    return [rate, latency, outcomes]


def _percentiles(bins: NDArray[np.intp], latencies: Numbers, count: int) -> Numbers:
    """A row for each percentile, with a hole for each bin that had no answer."""
    found = np.full((len(_PERCENTILES), count), np.nan)
    known = ~np.isnan(latencies)
    for each in np.unique(bins[known]):
        found[:, each] = np.percentile(latencies[known & (bins == each)], list(_PERCENTILES), method="inverted_cdf")
    return found.clip(_LEAST_LATENCY)


def scaling_plots(story: Story) -> list[Plot]:
    """How all the test's Fleets together followed what was asked of them, and how their status followed the truth."""
    totals, span = story.scaling.totals(), (0.0, story.end or 1)
    if not totals.desired.highest(*span):
        return []
    faults = story.faults.during(*span)
    with drawing(size := Plot("Servers: desired, real and reported")) as axes:
        step_line(axes, totals.real["live"], story.end, "real", BLUE, "-")
        step_line(axes, totals.reported["live"], story.end, "reported", VERMILION, ":")
        step_line(axes, totals.desired, story.end, "desired", INK, "--")
        over_time(axes, "servers", span, faults)
    with drawing(use := Plot("Ready and Allocated: real and reported")) as axes:
        for state, real, reported in (("Ready", GREEN, INK), ("Allocated", SKY, PURPLE)):
            if state == "Ready" or totals.real[state].highest(*span):
                step_line(axes, totals.real[state], story.end, state, real, "-")
                step_line(axes, totals.reported[state], story.end, f"reported {state}", reported, ":")
        over_time(axes, "servers", span, faults)
    return [size, use, *_time_in_states(story)]


def step_line(axes: Axes, series: Series, end: float, label: str, colour: str, line: str) -> None:
    times, _, values = zip(*series.spans(end), strict=True)
    width = 2.2 if line == "-" else 1.4
    axes.step([*times, end], [*values, values[-1]], line, where="post", color=colour, label=label, linewidth=width)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))


def _time_in_states(story: Story) -> list[Plot]:
    stays = story.lives.stays()
    states = [state for state in _IN_ORDER if state in stays]
    if not states:
        return []
    medians, slowest = np.array([np.percentile(stays[state], (50, 99)) for state in states]).clip(_BRIEFEST).T
    with drawing(plot := Plot("Time in each state"), left=96) as axes:
        axes.hlines(states, medians, slowest, color=BLUE, linewidth=1)
        axes.plot(medians, states, "o", color=BLUE, label="median")
        axes.plot(slowest, states, "|", color=VERMILION, label="p99", markersize=10, markeredgewidth=2)
        axes.set(xscale="log", xlabel="time (s, logarithmic)", ylim=(len(states) - 0.5, -0.5))
        axes.set_xlim(10 ** np.floor(np.log10(medians.min() * 0.9)), 10 ** np.ceil(np.log10(slowest.max() * 1.1)))
        axes.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_locator=NullLocator())
        axes.grid(axis="x")
    return [plot]
