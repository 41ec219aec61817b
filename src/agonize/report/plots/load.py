"""A test's loads over time: their rate, their latency and how their requests ended."""

from collections.abc import Mapping

import numpy as np
from matplotlib.ticker import FormatStrFormatter, NullLocator
from numpy.typing import NDArray

from agonize.measure.allocations import ENDINGS
from agonize.report.plots import canvas
from agonize.report.plots.canvas import INK, Plot, drawing, over_time
from agonize.report.story import Story
from agonize.report.words import short_number

Numbers = NDArray[np.float64]

_MOST_BINS = 60
_PERCENTILES = {50: (canvas.GREEN, "o"), 90: (canvas.BLUE, "s"), 99: (canvas.VERMILION, "^")}
_ENDINGS = dict(zip(ENDINGS, (canvas.BLUE, canvas.GREY, canvas.YELLOW, canvas.VERMILION, canvas.PURPLE), strict=True))
_LEAST_LATENCY = 0.0001


def load_plots(story: Story, latency_marks: Mapping[str, float]) -> list[Plot]:
    """`latency_marks` are the `budget` and the `baseline` of p99, which are drawn as level lines."""
    if not story.requests:
        return []
    due, answered, ending = map(np.asarray, (story.requests.due, story.requests.answered, story.requests.ending))
    first, last = due.min(), np.fmax(due, answered).max()
    step = max(1.0, np.ceil((last - first) / _MOST_BINS))
    edges = first + step * np.arange((last - first) // step + 2)
    span = (edges[0], edges[-1])
    faults = story.faults.during(*span)

    def rate_of(times: Numbers) -> Numbers:
        return np.asarray(np.histogram(times, edges)[0] / step)

    with drawing(rate := Plot("Rate: offered and achieved")) as axes:
        allocated = answered[ending == ENDINGS.index("allocated")]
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
    with drawing(outcomes := Plot("Outcomes")) as axes:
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
