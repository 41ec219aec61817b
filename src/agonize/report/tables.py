"""The headline measurements as text, with the variants of one test side by side."""

from collections import defaultdict
from collections.abc import Iterable

from agonize.measure.figures import KINDS, figure_of
from agonize.report.summary import Result


def measurement_tables(tests: Iterable[Result]) -> list[str]:
    """A row for each phase or load of each variant, and a column for each figure."""
    tables: defaultdict[tuple[str, str], defaultdict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for test in tests:
        function, _, variant = test.id.removesuffix("]").partition("[")
        for each in test.measurements:
            part, _, figure = each["name"].rpartition(".")
            if (kind := KINDS.get(figure_of(each["name"]))) and kind.noise is not None:
                unit = "" if len(each["unit"]) > 2 else f" {each['unit']}"
                tables[function, test.nodes][f"{variant} {part}".strip()][figure] = f"{_short(each['value'])}{unit}"
    return [line for (test, nodes), rows in tables.items() for line in (f"{test}, on {nodes} nodes", *_aligned(rows))]


def _aligned(rows: dict[str, dict[str, str]]) -> list[str]:
    """Rows with the same figures share a heading."""
    grids: dict[tuple[str, ...], list[list[str]]] = {}
    for name, cells in rows.items():
        grids.setdefault(tuple(cells), [["", *cells]]).append([name, *cells.values()])
    return [line for grid in grids.values() for line in _lines(grid)]


def _lines(grid: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return ["  ".join(["", row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in grid]


def _short(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{round(value, 2):.3g}"
