"""`agonize check` and `agonize report`: judge and draw what was saved."""

from pathlib import Path

import msgspec

from agonize.checks.base import Verdict, worst
from agonize.checks.catalog import CHECKS
from agonize.checks.judge import Judgement, judge
from agonize.errors import BadInput
from agonize.history.file import WHAT_TO_GIVE, HistoryError
from agonize.history.saved import Printed, Recorded, find_histories
from agonize.report.files import HISTORY_FILE, PAGE_FILE, SUMMARY_FILE, UNFINISHED_FILE, is_foreign
from agonize.report.page import page_of
from agonize.report.saved import read_run
from agonize.report.terminal import TerminalProgress, say, say_json, warn
from agonize.report.text import explain_violations
from agonize.report.verdict import HEADLINES, outcomes_in_words, standing_of

EXIT_STATUS: dict[Verdict, int] = {"valid": 0, "invalid": 1, "unknown": 3}

_NOTICES_SHOWN = 20


def check_paths(paths: list[Path], as_json: bool) -> int:
    judgement, histories = judge_paths(paths)
    if as_json:
        say_json(judgement)
    else:
        say(in_words(judgement, histories))
    return EXIT_STATUS[judgement.verdict]


def judge_paths(paths: list[Path]) -> tuple[Judgement, int]:
    """One judgement of all the histories there, and their number."""
    try:
        judgements = {str(history): _judged(history) for history in find_histories(paths, warn)}
    except HistoryError as error:
        raise BadInput(str(error)) from None
    except OSError as error:
        raise BadInput(f"Cannot read {error.filename or 'a history'}: {error.strerror}. {WHAT_TO_GIVE}") from None
    return _added_up(judgements), len(judgements)


def in_words(judgement: Judgement, histories: int, postscript: str = "") -> str:
    width = max(map(len, judgement.checks))
    notices = [f"Notice: {notice}" for notice in judgement.notices[:_NOTICES_SHOWN]]
    if (more := len(judgement.notices) - _NOTICES_SHOWN) > 0:
        notices.append(f"... and {more} more notices, which --json lists")
    parts = [
        judgement.caveat,
        explain_violations(judgement.violations),
        "\n".join(f"Could not tell: {doubt}" for doubt in judgement.doubts),
        "\n".join(notices),
        "\n".join(f"{name:{width}}  {verdict}" for name, verdict in judgement.checks.items()),
        f"{judgement.verdict}: {judgement.events} events in {histories} {'history' if histories == 1 else 'histories'}"
        + postscript,
        judgement.caveat,
    ]
    return "\n\n".join(filter(None, parts))


def _judged(history: Recorded | Printed) -> Judgement:
    judgement = judge(history.read(warn), CHECKS)
    if judgement.events:
        return judgement
    # Not even a header: its record is lost, which the valid histories beside it must not hide.
    return msgspec.structs.replace(judgement, verdict="unknown", doubts=["the file is empty"])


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
    )


def draw_run(run: Path, html: Path | None) -> None:
    folder = run.parent if run.name in (SUMMARY_FILE, UNFINISHED_FILE, HISTORY_FILE, PAGE_FILE) else run
    file = html or folder / PAGE_FILE
    try:
        if not html and is_foreign(file):
            raise BadInput(f"{file} is not agonize's, and would be overwritten. --html names another file.")
        with TerminalProgress().step("Drawing the run"):
            summary = read_run(folder)
            page = page_of(folder, summary)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page, encoding="utf-8")
    except OSError as error:
        raise BadInput(f"Cannot use {error.filename or file}: {error.strerror}. --html names another file.") from None
    say(f"{HEADLINES[standing_of(summary)]}: {outcomes_in_words(summary)}.")
    say(" ".join(filter(None, (summary.caveat, f"Report: {file}"))))
