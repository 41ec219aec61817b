"""What the commands print: reports, answers, and what was read in a source."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

import msgspec

from agonize.report.words import counted, duration, one_line
from agonize.triage import findings, phrases
from agonize.triage.findings import FailingTest, Match, ReportSection, Search, SearchAnswer, Signature, TriageReport
from agonize.triage.records import AttemptRecord, PackageFailure, Record, RecordCounts, ResultRecord
from agonize.triage.signatures import is_unexplained
from agonize.triage.states import MARKS

_NO_RUNS = "There are no runs. Run a suite or save a CI log, then give it to `agonize triage add`."


def report_text(report: TriageReport, top: int) -> str:
    blocks = [f"Triage report. {phrases.selected(report.selection, one_line)}".strip()]
    for title, section in report.sections:
        blocks += _section(title, section, top)
    if report.has_failures:
        blocks.append(f"{report.cost}\n{MARKS}")
    return "\n\n".join(blocks if report.sections else [*blocks, _NO_RUNS])


def search_text(search: Search, top: int) -> str:
    blocks = ["\n".join(_answer(answer, top)) for answer in search.answers[:top]]
    if (more := len(search.answers) - top) > 0:
        blocks.append(f"... and {counted(more, 'more signature')}, which --top or --json shows")
    nothing = "No failure was read" if search.unread else "Nothing failed"
    blocks = blocks or [f"{nothing} in that input, so there is nothing to look for."]
    blocks += ["\n".join(f"Not read: {one_line(what)}" for what in search.unread)] * bool(search.unread)
    if search.stored_as:
        blocks.append(f"The counts include this input, which was added as {one_line(search.stored_as)}.")
    return "\n\n".join(blocks)


def _section(title: str, section: ReportSection, top: int) -> Iterator[str]:
    yield "\n".join(filter(None, [f"== {title} ==", section.caveat, *phrases.overview(section, one_line)]))
    for heading, signatures in (("Failures", section.signatures), ("Package failures", section.package_failures)):
        if signatures:
            yield _heading(f"{heading} by cost", signatures, top)
            yield from ("\n".join(_signature(each)) for each in signatures[:top])
    if section.tests:
        yield _heading("Tests by cost", section.tests, top)
        yield "\n".join(line for test in section.tests[:top] for line in _test(test))
    if section.unread:
        yield _heading("Not read", section.unread, top)
        yield "\n".join(f"  {one_line(each.source)}: {one_line(each.what)}" for each in section.unread[:top])


def _heading(title: str, rows: Sequence[object], top: int) -> str:
    return f"{title}:" if len(rows) <= top else f"{title} (the first {top} of {len(rows):,}; --top shows more):"


def _signature(signature: Signature) -> Iterator[str]:
    yield f"{duration(signature.cost):>9}  {one_line(signature.signature)}  {one_line(signature.reason)}"
    facts = [phrases.seen(signature, one_line) + "; new this week" * signature.new, *_facts(signature)]
    yield from (f"{'':11}{fact}" for fact in facts)


def _facts(signature: Signature) -> Iterator[str]:
    yield from phrases.facts(signature, one_line)
    if signature.issue:
        yield f"known issue: {one_line(signature.issue)}"


def _test(test: FailingTest) -> Iterator[str]:
    package = f"  ({one_line(test.package)})" * bool(test.package)
    yield f"{duration(test.cost):>9}  {test.state:7}  {one_line(test.test)}{package}"
    yield f"{'':20}{phrases.how_often(test)}"
    yield f"{'':20}[{test.recent}] {phrases.explanation(test, one_line)}"


def _answer(answer: SearchAnswer, top: int) -> Iterator[str]:
    if answer.signature:
        yield f"{one_line(answer.signature)}  {one_line(answer.reason)}"
        more = len(answer.tests) - 3
        yield f"  here in {', '.join(map(one_line, answer.tests[:3]))}" + f" and {more:,} more" * (more > 0)
    else:
        yield f"Looked for the words: {one_line(answer.reason, 100)}"
    if answer.signature and is_unexplained(answer.reason):
        yield "  with no reason, it cannot be matched"
    elif not any(not match.standin for match in answer.seen):
        yield "  never seen before" + " in a real run" * bool(answer.seen)
    for match in answer.seen[:top]:
        if match.found.signature != answer.signature:
            yield f"\n{one_line(match.found.signature)}  {one_line(match.found.reason)}"
        yield from (f"  {line}" for line in _history(match))
    if (more := len(answer.seen) - top) > 0:
        yield f"\n... and {more:,} more, which --top or --json shows"
    for match in answer.near:
        found = match.found
        yield f"  hint, a near match: {one_line(found.signature)}  {one_line(found.reason)}"
        yield f"    {_seen(match)}" + (f"; known issue: {one_line(found.issue)}" if found.issue else "")


def _history(match: Match) -> Iterator[str]:
    yield _seen(match)
    lines = list(_facts(match.found))
    lines += (f"{one_line(key)}: {phrases.tallied(values, one_line)}" for key, values in match.found.labels.items())
    last = match.found.last
    commit = f", commit {one_line(phrases.short_commit(last.commit))}" if last.commit else ""
    yield from (f"  {line}" for line in [*lines, f"last in {one_line(last.source)}{commit}"])


def _seen(match: Match) -> str:
    return "on the stand-in: " * match.standin + phrases.seen(match.found, one_line)


def write_parsed_json(records: Iterable[Record], out: TextIO) -> None:
    """The lists wait in files: they may be of any length, and a source that fails must leave no half of an answer."""
    counts = RecordCounts()
    with tempfile.TemporaryFile("w+") as attempts, tempfile.TemporaryFile("w+") as packages:
        lists, separators = {AttemptRecord: attempts, PackageFailure: packages}, dict[type, str]()
        for record in counts.counting(records):
            if isinstance(record, ResultRecord):
                kind = type(record)
                lists[kind].write(separators.get(kind, "\n") + json.dumps(msgspec.to_builtins(record)))
                separators[kind] = ",\n"
        about = {key: value for key, value in msgspec.to_builtins(counts.source).items() if key != "traits"}
        out.write(json.dumps({"generator": findings.GENERATOR} | about).removesuffix("}"))
        for key, items in (("attempts", attempts), ("package_failures", packages)):
            items.seek(0)
            out.write(f',\n"{key}": [')
            shutil.copyfileobj(items, out)
            out.write("]")
        out.write("}\n")


def parsed_lines(records: Iterable[Record], name: str) -> Iterator[str]:
    counts = RecordCounts.of(records)
    for signature, group in sorted(counts.signatures.items(), key=lambda each: -each[1].tests.total()):
        yield f"{one_line(signature)}  {one_line(group.reason)}"
        for test, failures in group.tests.most_common():
            yield f"  in {one_line(test)}" + f" ({failures:,} times)" * (failures > 1)
        yield ""
    yield from (f"Not read: {one_line(what)}" for what in counts.source.unread)
    parents = f", besides {counted(counts.parents, 'parent')} of subtests" * bool(counts.parents)
    yield f"{one_line(name)}: {counts}{parents}"
