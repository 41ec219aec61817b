"""Reads a run's folder, however far the run came."""

import time
from pathlib import Path

import msgspec

from agonize.checks.catalog import CHECKS
from agonize.checks.judge import Judge, Judgement
from agonize.errors import BadInput
from agonize.history.events import Ended, Header
from agonize.history.file import WHAT_TO_GIVE, HistoryError, read_history
from agonize.history.standin import caveat_for
from agonize.report.files import HISTORY_FILE, SUMMARY_FILE, UNFINISHED_FILE
from agonize.report.summary import FORMAT, Cause, Result, Summary, combined, format_of

_SIZE_LIMIT = 256 * 2**20


def read_run(folder: Path) -> Summary:
    """Its summary. What a run that was cut short had not summed up is judged here, from the histories."""
    whole = folder / SUMMARY_FILE
    summary = _read_summary(whole) if whole.is_file() else _without_its_end(folder)
    if summary.interrupted:
        named = {attempt.history for test in summary.tests for attempt in test.attempts}
        for file in sorted(folder.glob(f"attempts/*/{HISTORY_FILE}"), key=lambda each: each.parent.name):
            if (history := file.relative_to(folder).as_posix()) not in named:
                _add_attempt(summary, _cut_short(file, history))
    return summary


def _read_summary(file: Path) -> Summary:
    try:
        if file.stat().st_size > _SIZE_LIMIT:
            raise ValueError(f"it is larger than {_SIZE_LIMIT >> 20} MiB")
        text = file.read_text(encoding="utf-8-sig")
        if (version := format_of(text)) > FORMAT:
            raise BadInput(f"{file} has format {version}, and this agonize reads up to {FORMAT}. Upgrade agonize.")
        return msgspec.json.decode(text, type=Summary)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise BadInput(f"Cannot read {file}: {error}. Without it, the histories alone give a report.") from None


def _without_its_end(folder: Path) -> Summary:
    """Of a run that was killed, or of `agonize watch`, which writes only a history."""
    own, so_far = folder / HISTORY_FILE, folder / UNFINISHED_FILE
    header, judgement, seconds, whole = _judged(own)
    if so_far.is_file():
        summary = _read_summary(so_far)
    elif first := header or next(filter(None, (_judged(each)[0] for each in folder.glob("attempts/*/*.jsonl"))), None):
        summary = Summary(seed=None, cluster="", system=first.system, gates=first.gates, images={})
        summary.caveat, summary.started = caveat_for(first.system), first.started
    else:
        raise BadInput(
            f"{folder} is not the folder of a run: it has no {SUMMARY_FILE} and no history that can be read."
        )
    summary.interrupted = not (header and whole and (header.observed or header.namespace))
    summary.verdict, summary.checks, summary.violations = judgement.verdict, judgement.checks, judgement.violations
    summary.doubts, summary.seconds = judgement.doubts, seconds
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
        reason="Its history is whole, but its outcome was lost." if whole else "The run ended before this test did.",
        detail="\n".join(judgement.doubts),
    )
    for first in judgement.violations[:1]:
        result.outcome, result.cause = "failed", Cause("agones", first.check, first.message)
    return result


def _add_attempt(summary: Summary, attempt: Result) -> None:
    result = combined([attempt])
    for place, earlier in enumerate(summary.tests):
        if earlier.id == result.id:
            graver = result if attempt.violations and not earlier.violations else earlier
            attempts = [*earlier.attempts, *result.attempts]
            summary.tests[place] = msgspec.structs.replace(graver, attempts=attempts, repeat=earlier.repeat)
            return
    summary.tests.append(result)


def _judged(file: Path) -> tuple[Header | None, Judgement, float, bool]:
    """With its length in seconds, and whether it has its end. It is judged as far as it can be read."""
    judge, header, last, doubts = Judge(CHECKS), None, None, []
    try:
        for last in read_history(file):
            header = header or (last if isinstance(last, Header) else None)
            judge.observe(last)
    except (HistoryError, OSError) as error:
        doubts.append(str(error).removesuffix(WHAT_TO_GIVE))
    judgement = judge.finish()
    judgement.doubts.extend(doubts)
    return header, judgement, last.time if last else 0.0, isinstance(last, Ended)


def started_at(summary: Summary) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(summary.started)) if summary.started else ""
