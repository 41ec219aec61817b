"""How Fleets followed what was asked of them, and how their status followed the truth."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, MaxNLocator, NullLocator

from agonize.measure.figures import STARTING_STATES
from agonize.measure.series import Series
from agonize.report.plots.canvas import BLUE, GREEN, INK, PURPLE, SKY, VERMILION, Plot, drawing, over_time
from agonize.report.story import Story
from agonize.report.story.lives import DELETING

_IN_ORDER = (*STARTING_STATES, "Ready", "Reserved", "Allocated", "Unhealthy", "Error", "Shutdown", DELETING)
_BRIEFEST = 0.001


def scaling_plots(story: Story) -> list[Plot]:
    """Of all the test's Fleets together."""
    totals, span = story.scaling.totals(), (0.0, story.end or 1)
    if not totals.desired.highest(*span):
        return []
    faults = story.faults.during(*span)
    with drawing(size := Plot("Servers: desired, real and reported")) as axes:
        _steps(axes, totals.real["live"], story.end, "real", BLUE, "-")
        _steps(axes, totals.reported["live"], story.end, "reported", VERMILION, ":")
        _steps(axes, totals.desired, story.end, "desired", INK, "--")
        over_time(axes, "servers", span, faults)
    with drawing(use := Plot("Ready and Allocated: real and reported")) as axes:
        for state, real, reported in (("Ready", GREEN, INK), ("Allocated", SKY, PURPLE)):
            if state == "Ready" or totals.real[state].highest(*span):
                _steps(axes, totals.real[state], story.end, state, real, "-")
                _steps(axes, totals.reported[state], story.end, f"reported {state}", reported, ":")
        over_time(axes, "servers", span, faults)
    return [size, use, *_time_in_states(story)]


def _steps(axes: Axes, series: Series, end: float, label: str, colour: str, line: str) -> None:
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
