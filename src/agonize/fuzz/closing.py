"""What the fuzzer prints at its end."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from agonize.report import verdict
from agonize.report.summary import Finding, Summary
from agonize.report.tallies import tallies_in_a_line
from agonize.report.text import explain_violations, shown_path
from agonize.report.words import counted, duration, one_line


def closing_lines(summary: Summary, out: Path, last_words: Sequence[str]) -> Iterator[str]:
    results, explored = {each.id: each for each in summary.tests}, summary.exploration
    new = [each for each in summary.findings if results[each.result].went_wrong]
    for number, finding in enumerate(new, 1):
        yield from ("", f"{number}. {finding.signature}: {_figures(finding)}")
        yield from (f"   {one_line(each.message)}" for each in results[finding.result].violations)
        yield from (f"   Report: {shown_path(out / finding.report)}", f"   Repeat: {results[finding.result].repeat}")
    if known := [each for each in summary.findings if each not in new]:
        width = max(len(each.signature) for each in known)
        yield from ("", f"Known faults of Agones, each with a test in {shown_path((out / known[0].test).parent)}:")
        yield from (f"  {each.signature:{width}}  {_figures(each)}" for each in known)
    if summary.violations:
        yield from ("", "Outside any trial:", explain_violations(summary.violations))
    yield ""
    yield f"{verdict.HEADLINES[verdict.standing_of(summary)]}: {verdict.outcomes_in_words(summary)}."
    yield from (f"  Could not tell: {one_line(each)}" for each in summary.open_questions if not summary.interrupted)
    if explored:
        effort = f"{counted(summary.operations, 'operation')} in {duration(explored.seconds)}"
        subject = f"{verdict.subject_of(summary)} on the {summary.cluster} cluster"
        yield f"Fuzzed {subject} with seed {summary.seed}: {effort}."
        yield from [f"Trials that could not tell: {sum(explored.undecided.values())}."] * bool(explored.undecided)
        yield from [
            f"The corpus has {counted(explored.corpus, 'program')}, {explored.new_in_corpus} of them new."
        ] * bool(explored.corpus)
    yield from [one_line(tallies_in_a_line(summary.tallies), 200)] * bool(summary.tallies)
    *advice, last = last_words or [""]
    yield from (*advice, f"{summary.caveat} {last}" if summary.caveat else last)


def _figures(finding: Finding) -> str:
    rate = f"showed in {finding.reproduced} of {finding.tries} tries"
    return f"found after {duration(finding.found_after)}, {counted(finding.steps, 'step')}, {rate}"
