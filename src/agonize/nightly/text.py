"""A night in words: its summary in Markdown, whose phrases the page and the terminal share."""

from collections.abc import Iterator, Sized

from agonize.nightly.comparison import MARKS, Comparison, RecentResults
from agonize.nightly.state import GENERATOR, Night, SuiteRun, title_of
from agonize.report.verdict import HEADLINES, Standing, outcomes_in_words, standing_of, subject_of, why
from agonize.report.words import code_span, counted, duration, markdown_row, short_number

_SHOWN = 20


def standing_of_run(run: SuiteRun) -> Standing:
    standing = standing_of(run.summary) if run.summary else "failed" if run.status == 1 else "inconclusive"
    return "inconclusive" if run.status and standing == "passed" else standing


def standing_of_night(night: Night) -> Standing:
    found = {standing_of_run(run) for run in night.runs} | ({"unfinished"} if not night.finished else set())
    return next(standing for standing in HEADLINES if standing in found)


def outcome_of(run: SuiteRun) -> str:
    return outcomes_in_words(run.summary) if run.summary else f"it left no results (exit status {run.status})"


def tested(night: Night) -> str:
    subject = next((f"{subject_of(each)} on the {each.cluster} cluster" for each in night.summaries), "nothing")
    return f"Tested {subject}, with seed {night.seed}."


def caveat_of(night: Night) -> str | None:
    return next((each.caveat for each in night.summaries if each.caveat), None)


def compared(night: Night, comparison: Comparison) -> str:
    if not night.summaries:
        return "Tonight has no results to compare."
    if not comparison.earlier:
        return "There is no earlier night to compare with."
    changes = ", ".join(f"{len(records)} {change.lower()}" for change, records in comparison.changes.items())
    last = comparison.earlier[-1].title
    moves = [each.change for each in comparison.moved]
    figures = counted(sum(bool(each.earlier) for each in comparison.trends), "figure")
    return (
        f"Compared with {counted(len(comparison.earlier), 'earlier night')}, the last at {last} UTC. "
        f"Tests: {changes or 'no change'}. Of {figures} measured before, {moves.count('worse')} worse and "
        f"{moves.count('better')} better than they used to be."
        + f" {counted(comparison.not_measured, 'figure')} could no longer be measured."
        * bool(comparison.not_measured)
    )


def night_markdown(night: Night, comparison: Comparison, triage: str) -> str:
    """As a CI job shows it. Whatever a test or a log said goes in a code span."""
    caveat = caveat_of(night)
    blocks = [
        f"<!-- {GENERATOR} -->",
        f"# {HEADLINES[standing_of_night(night)]}: the night of {night.title} UTC",
        caveat and f"> {caveat}",
        tested(night),
        "\n".join(_suites(night)),
        "\n".join(_across_tests(night)),
        "## Since earlier nights",
        compared(night, comparison),
        "\n".join(f"- Unlike the last night, {code_span(each)}" for each in comparison.differences),
        *(block for change, records in comparison.changes.items() for block in _tests(change, records)),
        MARKS * bool(comparison.changes),
        "\n".join(_figures(comparison)),
        triage,
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _suites(night: Night) -> Iterator[str]:
    yield "| Suite | Verdict | Tests | Time |\n|---|---|---|--:|"
    for run in night.runs:
        outcome = outcome_of(run) + f": {code_span(run.complaint)}" * bool(run.complaint)
        seconds = duration(run.summary.seconds) if run.summary else ""
        yield markdown_row(code_span(run.name), HEADLINES[standing_of_run(run)], outcome, seconds)


def _across_tests(night: Night) -> Iterator[str]:
    for summary in night.summaries:
        for each in summary.violations[:_SHOWN]:
            yield f"- Across tests, {code_span(each.check)} was broken: {code_span(each.message)}"
        yield from (f"- Could not tell, across tests: {code_span(doubt)}" for doubt in summary.doubts[:_SHOWN])


def _heading(title: str, rows: Sized) -> str:
    return f"### {title}" + f" (the first {_SHOWN} of {len(rows)})" * (len(rows) > _SHOWN)


def _tests(change: str, records: list[RecentResults]) -> Iterator[str]:
    yield _heading(change, records)
    lines = []
    for record in records[:_SHOWN]:
        test = record.test
        lines.append(f"- {code_span(test.id)} {code_span(record.recent)}{', quarantined' * test.excused}")
        if test.cause or test.went_wrong:
            lines.append(f"  - {code_span(why(test))}")
            lines += [f"  - repeat: {code_span(test.repeat, 2000)}"] * bool(test.repeat)
    yield "\n".join(lines)


def _figures(comparison: Comparison) -> Iterator[str]:
    if comparison.moved:
        yield _heading("Figures that moved", comparison.moved)
        yield "\n| Test | Figure | Tonight | Before | | Since |\n|---|---|--:|--:|---|---|"
    for trend in comparison.moved[:_SHOWN]:
        found, shift = trend.measurement, trend.shift
        assert shift
        values = (code_span(f"{short_number(value)} {found['unit']}") for value in (found["value"], shift.usual))
        yield markdown_row(
            code_span(trend.test), code_span(found["name"]), *values, shift.direction, title_of(shift.since)
        )
