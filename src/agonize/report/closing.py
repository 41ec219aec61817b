"""The last lines of a run: one screen, which ends with the report's path."""

from collections import Counter
from collections.abc import Iterator, Sequence

from agonize.report.summary import Summary
from agonize.report.verdict import HEADLINES, outcomes_in_words, standing_of, subject_of, troubled, why
from agonize.report.words import duration, one_line

_SHOWN = 4


def closing_lines(summary: Summary, last_words: Sequence[str], width: int) -> list[str]:
    """Findings are cut to `width`, and commands and paths never are."""
    findings = list(_findings(summary))
    lines = [f"{HEADLINES[standing_of(summary)]}: {outcomes_in_words(summary)}, in {duration(summary.seconds)}."]
    for title, reason in findings[:_SHOWN]:
        lines += [f"  {one_line(title, width - 2)}", f"    {one_line(reason, width - 4)}"]
    if len(findings) > _SHOWN:
        lines.append(f"  ... and {len(findings) - _SHOWN} more")
    if known := sorted({test.known_fault or "" for test in summary.tests if test.outcome == "known-fault"}):
        lines.append(f"Known faults of Agones, reproduced: {', '.join(known)}")
    lines += [one_line(f"Skipped {count}: {reason}", width) for reason, count in summary.skip_reasons]
    verdicts = Counter(test.verdict for test in summary.tests if test.history)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items())) or "none"
    simulated = sum(test.nodes == "simulated" for test in summary.tests)
    nodes = f", {simulated} of the tests on simulated nodes" * bool(simulated)
    *advice, last = last_words
    return [
        *lines,
        f"Tested {subject_of(summary)} on the {summary.cluster} cluster{nodes}, with seed {summary.seed}.",
        f"Histories of tests: {tally}. Of the whole run: {summary.verdict}.",
        *advice,
        f"{summary.caveat} {last}" if summary.caveat else last,
    ]


def _findings(summary: Summary) -> Iterator[tuple[str, str]]:
    for violation in summary.violations:
        yield f"across tests: {violation.check}", violation.message
    for test in troubled(summary):
        yield f"{'quarantined' if test.excused else test.outcome}: {test.id}", why(test)
    for doubt in summary.doubts if summary.interrupted else summary.open_questions:
        yield "across tests: could not tell", doubt
