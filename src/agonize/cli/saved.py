"""What `agonize check`, `watch` and `report` print about what was saved."""

from pathlib import Path

import msgspec

from agonize.checks.base import Verdict, worst
from agonize.checks.judge import Judgement
from agonize.errors import BadInput, CannotWrite
from agonize.report.files import HISTORY_FILE, LONG_HISTORY_FILE, PAGE_FILE, SUMMARY_FILE, UNFINISHED_FILE, is_foreign
from agonize.report.saved import judge_paths, read_run, read_watched
from agonize.report.tallies import table_of_checks
from agonize.report.terminal import TerminalProgress, say, say_aside, say_json
from agonize.report.text import explain_violations, shown_path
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


def in_words(judgement: Judgement, histories: int, postscript: str = "") -> str:
    notices = [f"Notice: {notice}" for notice in judgement.notices[:_NOTICES_SHOWN]]
    if (more := len(judgement.notices) - _NOTICES_SHOWN) > 0:
        notices.append(f"... and {more} more notices, which --json lists")
    parts = [
        judgement.caveat,
        explain_violations(judgement.violations),
        "\n".join(f"Could not tell: {doubt}" for doubt in judgement.doubts),
        "\n".join(notices),
        "\n".join(table_of_checks(judgement.checks, judgement.tallies)),
        f"{judgement.verdict}: {judgement.events} events in {histories} {'history' if histories == 1 else 'histories'}"
        + postscript,
        judgement.caveat,
    ]
    return "\n\n".join(filter(None, parts))


def report_watched(history: Path, unwritable: CannotWrite | None, status: int | None, as_json: bool) -> int:
    from agonize.report.page import write_page  # slow to load, and `check` draws nothing

    summary, judgement = read_watched(history.parent)
    if unwritable:
        verdict = worst([judgement.verdict, "unknown"])
        judgement = msgspec.structs.replace(judgement, verdict=verdict, doubts=[str(unwritable), *judgement.doubts])
    try:
        write_page(history.parent, summary)
        say_aside(f"Report: {shown_path(history.with_name(PAGE_FILE))}")
    except OSError as error:  # no picture is worth the verdict
        say_aside(f"agonize: {CannotWrite(history.parent, error)} What was recorded is in {shown_path(history)}")
    if as_json:
        say_json(msgspec.to_builtins(judgement) | {"history": str(history), "command_status": status})
    else:
        say(in_words(judgement, 1, "" if status is None else f"\nThe command exited with status {status}."))
    return 1 if status else EXIT_STATUS[judgement.verdict]


def draw_run(run: Path, html: Path | None) -> None:
    from agonize.report.page import page_of

    folder = (
        run.parent if run.name in (SUMMARY_FILE, UNFINISHED_FILE, HISTORY_FILE, LONG_HISTORY_FILE, PAGE_FILE) else run
    )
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
