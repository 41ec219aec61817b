"""A night's summary in Markdown, as a CI job shows it. Whatever a test or a log said goes in a code span."""

from collections.abc import Iterator, Sized

from agonize.nightly import wording
from agonize.nightly.comparison import MARKS, Comparison, Record
from agonize.nightly.state import GENERATOR, Night
from agonize.report.verdict import HEADLINES, why
from agonize.report.words import code_span, duration, markdown_row, short_number

_SHOWN = 20


def night_markdown(night: Night, comparison: Comparison, triage: str) -> str:
    caveat = wording.caveat_of(night)
    blocks = [
        f"<!-- {GENERATOR} -->",
        f"# {HEADLINES[wording.standing_of_night(night)]}: the night of {night.title} UTC",
        caveat and f"> {caveat}",
        wording.tested(night),
        "\n".join(_suites(night)),
        "\n".join(_across_tests(night)),
        "## Since earlier nights",
        wording.compared(night, comparison),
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
        outcome = wording.outcome_of(run) + f": {code_span(run.complaint)}" * bool(run.complaint)
        seconds = duration(run.summary.seconds) if run.summary else ""
        yield markdown_row(code_span(run.name), HEADLINES[wording.standing_of_run(run)], outcome, seconds)


def _across_tests(night: Night) -> Iterator[str]:
    for summary in night.summaries:
        for each in summary.violations[:_SHOWN]:
            yield f"- Across tests, {code_span(each.check)} was broken: {code_span(each.message)}"
        yield from (f"- Could not tell, across tests: {code_span(doubt)}" for doubt in summary.doubts[:_SHOWN])


def _heading(title: str, rows: Sized) -> str:
    return f"### {title}" + f" (the first {_SHOWN} of {len(rows)})" * (len(rows) > _SHOWN)


def _tests(change: str, records: list[Record]) -> Iterator[str]:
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
        yield "\n| Test | Figure | Tonight | Usual | |\n|---|---|--:|--:|---|"
    for trend in comparison.moved[:_SHOWN]:
        found = trend.measurement
        values = (code_span(f"{short_number(value)} {found['unit']}") for value in (found["value"], trend.usual))
        yield markdown_row(code_span(trend.test), code_span(found["name"]), *values, trend.change or "")
