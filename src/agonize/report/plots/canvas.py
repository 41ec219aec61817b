"""What all plots share: their colours, their frame, and the faults shaded behind them."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from agonize.report.story.story import FaultSpan
from agonize.report.words import one_line, visible

# Okabe and Ito's colours, which readers with any kind of colour blindness can tell apart, on white and on black.
ORANGE, SKY, GREEN, YELLOW = "#e69f00", "#56b4e9", "#009e73", "#f0e442"
BLUE, VERMILION, PURPLE, GREY = "#0072b2", "#d55e00", "#cc79a7", "#999999"
INK = "#010203"  # becomes the colour of the page's text

SMALL = (400, 240)
TIME = "time since the history began (s)"

_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 11,
    "font.sans-serif": ["DejaVu Sans"],
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": INK,
    "grid.alpha": 0.12,
    "lines.linewidth": 1.6,
    "legend.frameon": False,
    "legend.fontsize": 10,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.0,
    "legend.labelspacing": 0.25,
    "legend.borderpad": 0,
}
_LEGEND_ROW = 14
_FAULT_NAMES = 3


@dataclass
class Plot:
    title: str
    svg: str = ""

    def alone(self) -> str:
        """For a file of its own, where no page gives it colours."""
        return visible(self.svg).replace("<svg ", '<svg style="background: white; color: black" ', 1)


@contextmanager
def drawing(
    plot: Plot, size: tuple[float, float] = SMALL, left: float = 56, above: float = 0, columns: int = 3
) -> Iterator[Axes]:
    """Fills in `plot` as the block ends. Sizes are in pixels. Margins are fixed, since fitting them takes longest."""
    width, height = size
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        figure = Figure()
        axes = figure.add_axes((0, 0, 1, 1))
        yield axes
        handles = {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
        top = above + 10 + _LEGEND_ROW * max(2, -(-len(handles) // columns))
        height += top - 2 * _LEGEND_ROW
        figure.set_size_inches(width / 72, height / 72)
        axes.set_position((left / width, 38 / height, 1 - (left + 14) / width, 1 - (38 + top) / height))
        if handles:
            figure.legend(handles.values(), handles, loc="upper left", ncols=columns, borderaxespad=0.2)
        file = io.StringIO()
        figure.savefig(
            file, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    svg = file.getvalue().partition("<svg ")[2].replace(f": {INK}", ": currentColor")
    plot.svg = f'<svg role="img" aria-label="{escape(plot.title)}" {svg}'


def over_time(axes: Axes, unit: str, span: tuple[float, float], faults: Sequence[FaultSpan]) -> None:
    """Call it last, so that the faults come last in the legend."""
    axes.set(xlabel=TIME, ylabel=unit, xlim=span)
    if axes.get_yscale() == "linear":
        axes.set_ylim(0, axes.get_ylim()[1] * (1.05 + 0.09 * len(named(faults))))
    axes.grid(axis="y")
    shade(axes, faults, span)


def named(faults: Sequence[FaultSpan]) -> list[FaultSpan]:
    """Those that get their name written: the first of each kind, unless there are too many."""
    first = {each.name: each for each in reversed(faults)}
    return sorted(first.values(), key=lambda each: each.begun) if len(first) <= _FAULT_NAMES else []


def shade(axes: Axes, faults: Sequence[FaultSpan], span: tuple[float, float]) -> None:
    """Each from its injection until its victims worked again."""
    for fault in faults:
        start, stop = max(fault.begun, span[0]), min(fault.healed, span[1])
        axes.axvspan(start, stop, color=ORANGE, alpha=0.2, linewidth=0, zorder=0, label="under a fault")
        if fault.begun >= span[0]:
            axes.axvline(start, color=ORANGE, linewidth=1, zorder=0)
    for row, fault in enumerate(named(faults)):
        start = max(fault.begun, span[0])
        side = -1 if start > span[0] + 0.7 * (span[1] - span[0]) else 1
        axes.annotate(
            one_line(fault.name, 30),
            (start, 1),
            (3 * side, -10 - 11 * row),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            fontsize=9,
        )
