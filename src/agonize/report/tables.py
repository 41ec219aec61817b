"""The headline measurements as text, with the variants of one test side by side."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from agonize.measure.figures import KINDS
from agonize.report.summary import Result
from agonize.report.words import short_number

_OF_FAULTS = {
    "detect": "detect",
    "recover": "recover",
    "failed_requests": "failed",
    "unknown_requests": "unknown",
    "refused_requests": "refused",
    "matches_lost": "lost",
    "silence": "silence",
    "orphaned": "orphaned",
}


def measurement_tables(tests: Iterable[Result]) -> list[str]:
    """A row for each phase or load of each variant, and a column for each figure."""
    faults: list[list[str]] = []
    tables: defaultdict[tuple[str, str], defaultdict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for test in tests:
        faults += _fault_rows(test)
        function, _, variant = test.id.removesuffix("]").partition("[")
        for each in test.measurements:
            part, _, figure = each["name"].rpartition(".")
            if (kind := KINDS.get(figure)) and kind.noise is not None and figure not in _OF_FAULTS:
                tables[function, test.nodes][f"{variant} {part}".strip()][figure] = _cell(each)
    lines = [line for (test, nodes), rows in tables.items() for line in (f"{test}, on {nodes} nodes", *_aligned(rows))]
    return lines + (["Faults, and what they cost", *_lines([["", *_OF_FAULTS.values()], *faults])] if faults else [])


def _fault_rows(test: Result) -> list[list[str]]:
    """All tests share one table of these, in which a test's name stands above its faults."""
    rows: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for each in test.measurements:
        fault, _, figure = each["name"].rpartition(".")
        if figure in _OF_FAULTS:
            rows[fault][figure] = _cell(each)
    cells = [[f"  {fault}", *(row.get(figure, "-") for figure in _OF_FAULTS)] for fault, row in rows.items()]
    return [[test.id.rpartition("::")[2]], *cells] if cells else []


def _cell(measurement: dict[str, Any]) -> str:
    unit = measurement["unit"]
    return short_number(measurement["value"]) + ("" if len(unit) > 2 else f" {unit}")


def _aligned(rows: dict[str, dict[str, str]]) -> list[str]:
    """Rows with the same figures share a heading."""
    grids: dict[tuple[str, ...], list[list[str]]] = {}
    for name, cells in rows.items():
        grids.setdefault(tuple(cells), [["", *cells]]).append([name, *cells.values()])
    return [line for grid in grids.values() for line in _lines(grid)]


def _lines(grid: list[list[str]]) -> list[str]:
    """A row of one cell is a heading, which widens no column."""
    widths = [max(map(len, column)) for column in zip(*(row for row in grid if len(row) > 1), strict=True)]
    return ["  ".join(["", row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in grid]
