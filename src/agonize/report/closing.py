"""What a run prints at its end: figures, flakes, and a last screen that ends with the report's path."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from agonize.measure.figures import KINDS
from agonize.report import verdict
from agonize.report.summary import Result, Summary
from agonize.report.words import duration, one_line, short_number

_SHOWN = 4
_ATTEMPTS_SHOWN = 5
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


def closing_lines(summary: Summary, last_words: Sequence[str], width: int) -> list[str]:
    """Findings are cut to `width`, and commands and paths never are."""
    findings, headline = list(_findings(summary)), verdict.HEADLINES[verdict.standing_of(summary)]
    lines = [f"{headline}: {verdict.outcomes_in_words(summary)}, in {duration(summary.seconds)}."]
    for title, reason in findings[:_SHOWN]:
        lines += [f"  {one_line(title, width - 2)}", f"    {one_line(reason, width - 4)}"]
    if len(findings) > _SHOWN:
        lines.append(f"  ... and {len(findings) - _SHOWN} more")
    if known := sorted({test.known_fault or "" for test in summary.tests if test.outcome == "known-fault"}):
        lines.append(f"Known faults of Agones, reproduced: {', '.join(known)}")
    lines += [one_line(f"Skipped {count}: {reason}", width) for reason, count in summary.skip_reasons]
    verdicts = Counter(test.verdict for test in summary.tests if test.history)
    tally = ", ".join(f"{count} {name}" for name, count in sorted(verdicts.items())) or "none"
    simulated = sum(test.nodes == "simulated" for test in summary.tests)
    nodes = f", {simulated} of the tests on simulated nodes" * bool(simulated)
    *advice, last = last_words
    return [
        *lines,
        f"Tested {verdict.subject_of(summary)} on the {summary.cluster} cluster{nodes}, with seed {summary.seed}.",
        f"Histories of tests: {tally}. Of the whole run: {summary.verdict}.",
        *advice,
        f"{summary.caveat} {last}" if summary.caveat else last,
    ]


def _findings(summary: Summary) -> Iterator[tuple[str, str]]:
    for violation in summary.violations:
        yield f"across tests: {violation.check}", violation.message
    for test in verdict.troubled(summary):
        yield f"{'quarantined' if test.excused else test.outcome}: {test.id}", verdict.why(test)
    for doubt in summary.doubts if summary.interrupted else summary.open_questions:
        yield "across tests: could not tell", doubt


def flake_lines(tests: Sequence[Result]) -> Iterator[str]:
    for test in tests:
        failures = [(number, each) for number, each in enumerate(test.attempts, 1) if each.cause]
        if not (failures or test.failure_rate or test.quarantine):
            continue
        how_often = f", {len(failures)} of {len(test.attempts)} attempts failed" * (len(test.attempts) > 1)
        how_often = f", {verdict.rate_in_words(test.failure_rate)}" if test.failure_rate else how_often
        yield f"{test.outcome.capitalize()}: {test.id}{how_often}"
        if test.quarantine:
            in_vain = ", which excuses no violation" * (test.went_wrong and not test.excused)
            yield f"  Quarantined{in_vain}: {test.quarantine}"
        for number, attempt in failures[:_ATTEMPTS_SHOWN]:
            assert attempt.cause
            title = f"Attempt {number}" if len(test.attempts) > 1 else "Cause"
            yield f"  {title}: {verdict.cause_in_words(attempt.cause)}"
            if attempt.history and (test.outcome == "flaky" or test.excused):  # pytest shows nothing of these
                yield f"    {attempt.history.removesuffix('history.jsonl')}"
        if len(failures) > _ATTEMPTS_SHOWN:
            yield f"  ... and {len(failures) - _ATTEMPTS_SHOWN} more in summary.json"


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
