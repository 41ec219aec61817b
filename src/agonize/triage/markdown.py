"""The report as a comment for a pull request. Whatever a log said goes in a code span, where nothing is markup."""

from collections.abc import Iterator, Sequence

from agonize.report.words import code_span, duration, markdown_row
from agonize.triage import phrases
from agonize.triage.findings import FailingTest, ReportSection, Signature, TriageReport
from agonize.triage.states import MARKS

MARKER = "<!-- agonize triage -->"  # by which a bot can find its earlier comment


def report_markdown(report: TriageReport, top: int) -> str:
    blocks = [MARKER, "## Triage report", phrases.selected(report.selection, code_span)]
    for title, section in report.sections:
        blocks += _section(title, section, top)
    if report.has_failures:
        blocks.append(f"{report.cost} {MARKS}")
    elif not report.sections:
        blocks.append("There are no runs.")
    return "\n\n".join(filter(None, blocks))


def _section(title: str, section: ReportSection, top: int) -> Iterator[str]:
    yield f"### {title}"
    if section.caveat:
        yield f"> {section.caveat}"
    yield " ".join(phrases.overview(section, code_span))
    for heading, signatures in (("Failures", section.signatures), ("Package failures", section.package_failures)):
        if signatures:
            yield _heading(f"{heading} by cost", signatures, top)
            yield "\n".join(line for each in signatures[:top] for line in _signature(each))
    if section.tests:
        yield _heading("Tests by cost", section.tests, top)
        header = ["| Cost | Test | State | Failed | Recent | Why |", "|--:|---|---|---|---|---|"]
        yield "\n".join([*header, *map(_row, section.tests[:top])])
    if section.unread:
        yield _heading("Not read", section.unread, top)
        yield "\n".join(f"- {code_span(each.source)}: {code_span(each.what)}" for each in section.unread[:top])


def _heading(title: str, rows: Sequence[object], top: int) -> str:
    return f"#### {title}" + f" (the first {top} of {len(rows):,})" * (len(rows) > top)


def _signature(signature: Signature) -> Iterator[str]:
    yield f"- **{duration(signature.cost)}** {code_span(signature.reason)}"
    yield (
        f"  - {code_span(signature.signature)}, {phrases.seen(signature, code_span)}"
        + "; **new this week**" * signature.new
    )
    yield from (f"  - {fact}" for fact in phrases.facts(signature, code_span))
    if issue := signature.issue:
        yield f"  - known issue: {f'<{issue}>' if phrases.is_web_address(issue) else code_span(issue)}"


def _row(test: FailingTest) -> str:
    name = code_span(test.test) + f" in {code_span(test.package)}" * bool(test.package)
    why = phrases.explanation(test, code_span)
    return markdown_row(duration(test.cost), name, test.state, phrases.how_often(test), code_span(test.recent), why)
