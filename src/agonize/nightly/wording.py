"""The phrases that a night's page, its Markdown and the terminal share."""

from agonize.nightly.comparison import NIGHTS_COMPARED, Comparison
from agonize.nightly.state import Night, SuiteRun
from agonize.report.verdict import HEADLINES, Standing, outcomes_in_words, standing_of, subject_of
from agonize.report.words import counted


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
        f"Tests: {changes or 'no change'}. Of {figures} measured before, {moves.count('worse')} clearly worse and "
        f"{moves.count('better')} clearly better than the median of up to {NIGHTS_COMPARED} nights."
    )
