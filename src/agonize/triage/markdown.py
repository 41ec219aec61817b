"""The report as a comment for a pull request. Whatever a log said goes in a code span, where nothing is markup."""

import re
from collections.abc import Iterator, Sequence

from agonize.triage import wording
from agonize.triage.findings import FailingTest, Report, Section, Signature
from agonize.triage.states import MARKS
from agonize.triage.wording import duration

MARKER = "<!-- agonize triage -->"  # by which a bot can find its earlier comment


def report_markdown(report: Report, top: int) -> str:
    blocks = [MARKER, "## Triage report", wording.selected(report.selection, _code)]
    for title, section in report.sections:
        blocks += _section(title, section, top)
    blocks.append(f"{report.cost} {MARKS}" if report.sections else "There are no runs.")
    return "\n\n".join(filter(None, blocks))


def _section(title: str, section: Section, top: int) -> Iterator[str]:
    yield f"### {title}"
    if section.caveat:
        yield f"> {section.caveat}"
    yield " ".join(wording.overview(section, _code))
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
        yield "\n".join(f"- {_code(each.source)}: {_code(each.what)}" for each in section.unread[:top])


def _heading(title: str, rows: Sequence[object], top: int) -> str:
    return f"#### {title}" + f" (the first {top} of {len(rows):,})" * (len(rows) > top)


def _signature(signature: Signature) -> Iterator[str]:
    yield f"- **{duration(signature.cost)}** {_code(signature.reason)}"
    yield f"  - {_code(signature.signature)}, {wording.seen(signature, _code)}" + "; **new this week**" * signature.new
    if signature.rate:
        yield f"  - hit {wording.how_often(signature)}"
    yield f"  - in {wording.tests_hit(signature, _code)}"
    if signature.causes:
        yield f"  - cause: {wording.tallied(signature.causes, _code)}"
    if issue := signature.issue:
        yield f"  - known issue: {f'<{issue}>' if wording.is_web_address(issue) else _code(issue)}"


def _row(test: FailingTest) -> str:
    name = _code(test.test) + f" in {_code(test.package)}" * bool(test.package)
    why = wording.explanation(test, _code)
    cells = [duration(test.cost), name, test.state, wording.how_often(test), _code(test.recent), why]
    # A pipe ends a cell even within a code span.
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _code(text: str) -> str:
    line = wording.one_line(text) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    padding = " " * (len(fence) > 1)
    return f"{fence}{padding}{line}{padding}{fence}"
