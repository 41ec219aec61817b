"""`agonize report`: draw a saved run."""

from pathlib import Path

from agonize.errors import BadInput
from agonize.report.files import HISTORY_FILE, PAGE_FILE, SUMMARY_FILE, UNFINISHED_FILE, is_foreign
from agonize.report.page import page_of
from agonize.report.progress import TerminalProgress
from agonize.report.saved import read_run
from agonize.report.terminal import say
from agonize.report.verdict import HEADLINES, outcomes_in_words, standing_of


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
