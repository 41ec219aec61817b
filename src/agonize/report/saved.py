"""Reads and judges what was saved: a run's folder, however far the run came, or histories from anywhere."""

import time
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from agonize.checks.base import worst
from agonize.checks.catalog import CHECKS
from agonize.checks.judge import Judge, Judgement, judge, rare_collections
from agonize.errors import BadInput
from agonize.files import decode_versioned, reading
from agonize.history.events import Ended, Header
from agonize.history.file import HistoryError, read_history
from agonize.history.saved import Printed, Recorded, find_histories
from agonize.history.standin import caveat_for
from agonize.report.files import SUMMARY_FILE, UNFINISHED_FILE, attempt_histories, history_in
from agonize.report.summary import FORMAT, SIZE_LIMIT, Cause, Result, Summary, combined
from agonize.report.tallies import added_up
from agonize.report.terminal import warn


class _Judged(NamedTuple):
    header: Header | None
    judgement: Judgement
    seconds: float
    is_whole: bool


def read_watched(folder: Path) -> tuple[Summary, Judgement]:
    """What `agonize watch` has just recorded, judged once for its page and for its verdict: a day takes minutes."""
    judged = _judged(history := history_in(folder))
    return _without_its_end(folder, judged), _added_up({str(history): judged.judgement})


def read_run(folder: Path) -> Summary:
    """Its summary. What a run that was cut short had not summed up is judged here, from the histories."""
    whole = folder / SUMMARY_FILE
    summary = _read_summary(whole) if whole.is_file() else _without_its_end(folder, _judged(history_in(folder)))
    if summary.interrupted and not summary.exploration:  # the fuzzer lists its findings, and not its trials
        named = {attempt.history for test in summary.tests for attempt in test.attempts}
        for file in attempt_histories(folder):
            if (history := file.relative_to(folder).as_posix()) not in named:
                _add_attempt(summary, _cut_short(file, history))
    return summary


def _read_summary(file: Path) -> Summary:
    with reading(file, "the summary", SIZE_LIMIT, "Without it, the histories alone give a report.") as content:
        return decode_versioned(file, content, Summary, FORMAT)


def _without_its_end(folder: Path, own: _Judged) -> Summary:
    """Of a run that was killed, or of `agonize watch`, which writes only a history."""
    header, judgement, seconds, whole = own
    so_far = folder / UNFINISHED_FILE
    if so_far.is_file():
        summary = _read_summary(so_far)
    elif first := header or next(filter(None, (_judged(each).header for each in attempt_histories(folder))), None):
        summary = Summary(seed=None, cluster="", system=first.system, gates=first.gates, images={})
        summary.caveat, summary.started = caveat_for(first.system), first.started
    else:
        raise BadInput(
            f"{folder} is not the folder of a run: it has no {SUMMARY_FILE} and no history that can be read."
        )
    summary.interrupted = not (header and whole and (header.observed or header.namespace))
    summary.verdict, summary.checks, summary.violations = judgement.verdict, judgement.checks, judgement.violations
    summary.doubts, summary.seconds = judgement.doubts, seconds
    summary.tallies = added_up([judgement.tallies, *(test.tallies for test in summary.tests)])
    return summary


def _cut_short(file: Path, history: str) -> Result:
    header, judgement, seconds, whole = _judged(file)
    result = Result(
        id=header.name if header else file.parent.name,
        outcome="inconclusive",
        verdict=judgement.verdict,
        nodes="simulated" if header and header.simulated else "real",
        seconds=seconds,
        history=history,
        violations=judgement.violations,
        checks=judgement.checks,
        tallies=judgement.tallies,
        reason="Its history is whole, but its outcome was lost." if whole else "The run ended before this test did.",
        detail="\n".join(judgement.doubts),
    )
    for first in judgement.violations[:1]:
        result.outcome, result.cause = "failed", Cause.of(first)
    return result


def _add_attempt(summary: Summary, attempt: Result) -> None:
    result = combined([attempt])
    summary.tallies = added_up([summary.tallies, result.tallies])
    for place, earlier in enumerate(summary.tests):
        if earlier.id == result.id:
            graver = result if attempt.violations and not earlier.violations else earlier
            attempts, tallies = [*earlier.attempts, *result.attempts], added_up([earlier.tallies, result.tallies])
            summary.tests[place] = replace(graver, attempts=attempts, tallies=tallies, repeat=earlier.repeat)
            return
    summary.tests.append(result)


def _judged(file: Path) -> _Judged:
    """As far as it can be read."""
    running, header, last, doubts = Judge(CHECKS), None, None, []
    try:
        with rare_collections():
            for last in read_history(file):
                header = header or (last if isinstance(last, Header) else None)
                running.observe(last)
    except HistoryError as error:
        doubts.append(error.complaint)
    judgement = running.finish()
    judgement.doubts.extend(doubts)
    return _Judged(header, judgement, last.time if last else 0.0, isinstance(last, Ended))


def started_at(summary: Summary) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(summary.started)) if summary.started else ""


def judge_paths(paths: list[Path]) -> tuple[Judgement, int]:
    """One judgement of all the histories there, and their number."""
    try:
        judgements = {str(history): _judged_whole(history) for history in find_histories(paths, warn)}
    except OSError as error:
        raise HistoryError(f"Cannot read {error.filename or 'a history'}: {error.strerror}.", wrong_file=True) from None
    return _added_up(judgements), len(judgements)


def _judged_whole(history: Recorded | Printed) -> Judgement:
    judgement = judge(history.read(warn), CHECKS)
    if judgement.events:
        return judgement
    # Not even a header: its record is lost, which the valid histories beside it must not hide.
    return replace(judgement, verdict="unknown", doubts=["the file is empty"])


def _added_up(judgements: dict[str, Judgement]) -> Judgement:
    every = judgements.values()
    verdict = worst(each.verdict for each in every)
    doubts = [f"{name}: {doubt}" for name, each in judgements.items() for doubt in each.doubts]
    if verdict == "not-checked":
        verdict, doubts = "unknown", ["no check found anything to judge"]
    return Judgement(
        verdict=verdict,
        events=sum(each.events for each in every),
        checks={check.name: worst(each.checks[check.name] for each in every) for check in CHECKS},
        violations=[violation for each in every for violation in each.violations],
        doubts=doubts,
        notices=[notice for each in every for notice in each.notices],
        caveat=next((each.caveat for each in every if each.caveat), None),
        tallies=added_up(each.tallies for each in every),
    )
