"""What a run prints at its end: figures, flakes, the causes of its failures, its verdict and the report's path."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from agonize.measure.figures import KINDS
from agonize.report import verdict
from agonize.report.grouping import CauseGroup, account_of, grouped_by_cause
from agonize.report.summary import Result, Summary, telling_attempt
from agonize.report.tallies import tallies_in_a_line
from agonize.report.words import counted, duration, one_line, short_number

_CAUSES_IN_FULL = 10
_CAUSES_NAMED = 30
_TESTS_NAMED = 8
_DOUBTS_SHOWN = 4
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
    """Each cause, and then the verdict. Lists are fitted to `width`, and commands and paths never are."""
    headline = verdict.HEADLINES[verdict.standing_of(summary)]
    lines = [*_causes(grouped_by_cause(summary), width)]
    lines.append(f"{headline}: {verdict.outcomes_in_words(summary)}, in {duration(summary.seconds)}.")
    doubts = summary.doubts if summary.interrupted else summary.open_questions
    lines += [f"  Could not tell, across tests: {one_line(doubt)}" for doubt in doubts[:_DOUBTS_SHOWN]]
    if len(doubts) > _DOUBTS_SHOWN:
        lines.append(f"  ... and {len(doubts) - _DOUBTS_SHOWN} more")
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
        *[one_line(tallies_in_a_line(summary.tallies), 200)] * bool(summary.tallies),
        *advice,
        f"{summary.caveat} {last}" if summary.caveat else last,
    ]


def _causes(groups: list[CauseGroup], width: int) -> Iterator[str]:
    wrapper = textwrap.TextWrapper(max(width, 40), " " * 3, " " * 10, break_long_words=False, break_on_hyphens=False)
    for number, group in enumerate(groups[:_CAUSES_IN_FULL], 1):
        yield f"{number}. {one_line(group.title)}"
        yield from (f"   {_cut(line)}" for line in account_of(group.example))
        if group.hit:
            yield from wrapper.wrap(f"Tests: {_names(group.hit)}")
        attempts = group.example.attempts
        if attempts and (history := attempts[telling_attempt(attempts)].history):
            yield f"   Its files: {history.rpartition('/')[0]}/"
        if group.example.repeat:
            yield f"   Repeat: {group.example.repeat}"
        yield ""
    for number, group in enumerate(groups[_CAUSES_IN_FULL:_CAUSES_NAMED], _CAUSES_IN_FULL + 1):
        yield f"{number}. {one_line(group.title)}, such as {_names(group.tests[:1])}"
    if len(groups) > _CAUSES_NAMED:
        yield f"... and {counted(len(groups) - _CAUSES_NAMED, 'more cause')}"
    yield from [""] * (len(groups) > _CAUSES_IN_FULL)


def _cut(line: str) -> str:
    """It keeps its indent, which aligns the times of evidence."""
    return " " * (len(line) - len(line.lstrip(" "))) + one_line(line)


def _names(tests: list[Result]) -> str:
    """The variants of one function count as one name."""
    variants: defaultdict[str, list[str]] = defaultdict(list)
    for test in tests:
        variants[test.id.partition("[")[0]].append(test.id)
    names = [ids[0] if len(ids) == 1 else f"{name}[x{len(ids)}]" for name, ids in variants.items()]
    shown = [one_line(name.partition("::")[2] or name, 120) for name in names[:_TESTS_NAMED]]
    more = sum(map(len, list(variants.values())[_TESTS_NAMED:]))
    return ", ".join(shown) + f" and {more} more" * bool(more)


def flake_lines(tests: Sequence[Result]) -> Iterator[str]:
    for test in tests:
        failures = [(number, each) for number, each in enumerate(test.attempts, 1) if each.cause]
        if not ((failures and len(test.attempts) > 1) or test.failure_rate or test.quarantine):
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
                yield f"    {attempt.history.rpartition('/')[0]}/"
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
            if (kind := KINDS.get(figure)) and kind.is_headline and figure not in _OF_FAULTS:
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
