"""`agonize nightly`: every suite, then triage, and the comparison with earlier nights."""

import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from agonize.cluster.signals import uninterrupted
from agonize.errors import BadInput
from agonize.nightly import text
from agonize.nightly.comparison import Comparison, compare
from agonize.nightly.fuzzing import FUZZ, fuzz_command, is_fuzzing, may_fuzz
from agonize.nightly.page import night_html
from agonize.nightly.state import (
    ALLURE_FOLDER,
    INDEX_FILE,
    MARKDOWN_FILE,
    TRIAGE_PAGE,
    Night,
    NightlyFolder,
    SuiteRun,
    slimmed,
)
from agonize.report.files import PAGE_FILE
from agonize.report.page import write_page
from agonize.report.saved import read_run
from agonize.report.terminal import TerminalProgress, say, say_aside, warn
from agonize.report.text import shown_path
from agonize.report.verdict import EXIT_STATUS, HEADLINES
from agonize.report.words import code_span, one_line
from agonize.run.configuration import load_settings
from agonize.run.length import length_of
from agonize.shipped import SUITES
from agonize.triage.analysis import make_report
from agonize.triage.database import opened
from agonize.triage.findings import Selection
from agonize.triage.markdown import report_markdown
from agonize.triage.page import report_html
from agonize.triage.sources import read_path
from agonize.triage.store import Origin, add_source

_TRIAGE_ROWS = 5


def run_night(
    out: Path, suites: Sequence[str], arguments: Sequence[str], seed: int | None, retries: int, keep: int, fuzz_for: str
) -> int:
    _refuse_targets(arguments)
    length_of(fuzz_for, "--fuzz-for")
    suites = suites or [*SUITES, *[FUZZ] * may_fuzz(arguments)]
    folders, state = _folder_names(suites), NightlyFolder(out.expanduser().absolute())
    allure, interrupt = state.folder / ALLURE_FOLDER, None
    with state.held():
        earlier = state.nights(warn)
        night = state.begin(random.randrange(1_000_000) if seed is None else seed)
        shutil.rmtree(allure, ignore_errors=True)
        # At every step, since a night that is killed must leave its own results, and not the last night's.
        comparison = _sum_up(state, night, earlier)
        against = [f"--baseline={state.folder}"] * (bool(earlier) and not load_settings().baseline)
        options = [f"--seed={night.seed}", f"--retries={retries}", f"--alluredir={allure}", *against, *arguments]
        for number, (name, suite) in enumerate(folders.items(), 1):
            say(f"\nNightly, suite {number} of {len(folders)}: {suite}")
            folder = state.folder_of(night) / name
            command = ["run", suite, f"--out={folder}", *options]
            if is_fuzzing(suite):
                command = fuzz_command(command[2:], fuzz_for, state.folder)
            run, interrupt = _run_suite(suite, folder, command)
            night.runs.append(run)
            night.finished = number == len(folders) and not interrupt
            state.save(night)
            with TerminalProgress().step("Triage, and the comparison with earlier nights"):
                comparison = _sum_up(state, night, earlier)
            state.prune(keep, night)
            if interrupt:
                break
        _print_closing(state, night, comparison)
    if interrupt:
        raise interrupt
    standing = text.standing_of_night(night)
    misused = standing != "failed" and any(run.status == BadInput.exit_status for run in night.runs)
    return BadInput.exit_status if misused else EXIT_STATUS[standing]


def _refuse_targets(arguments: Sequence[str]) -> None:
    """As in `agonize nightly stress`, which would add that suite to each of the three."""
    for before, word in pairwise(["", *arguments]):
        may_be_a_value = before.startswith("-") and "=" not in before
        if not (may_be_a_value or word.startswith("-")):
            raise BadInput(f"{word!r} is not an option. To run only that, write --suite {word}.")


def _folder_names(suites: Sequence[str]) -> dict[str, str]:
    names = {re.sub(r"[^A-Za-z0-9_]+", "-", suite)[-80:].strip("-") or "tests": suite for suite in suites}
    if len(names) < len(set(suites)):
        raise BadInput(f"Two of these suites would share a folder: {', '.join(suites)}. Rename one.")
    return names


def _sum_up(state: NightlyFolder, night: Night, earlier: Sequence[Night]) -> Comparison:
    comparison = compare(night, earlier)
    summary = text.night_markdown(night, comparison, _triage(state, night) if night.runs else "")
    for folder in (state.folder, state.folder_of(night)):
        (folder / MARKDOWN_FILE).write_text(summary, encoding="utf-8")
    (state.folder / INDEX_FILE).write_text(night_html(night, comparison), encoding="utf-8")
    return comparison


def _print_closing(state: NightlyFolder, night: Night, comparison: Comparison) -> None:
    say(f"\n{HEADLINES[text.standing_of_night(night)]}: the night of {night.title} UTC. {text.tested(night)}")
    for run in night.runs:
        say(f"  {run.name}: {text.outcome_of(run)}{f': {run.complaint}' * bool(run.complaint)}")
    say(text.compared(night, comparison), f"Summary: {shown_path(state.folder / MARKDOWN_FILE)}")
    say(" ".join(filter(None, [text.caveat_of(night), f"Report: {shown_path(state.folder / INDEX_FILE)}"])))


def _triage(state: NightlyFolder, night: Night) -> str:
    """Adds the latest run, and gives its part of the summary."""
    try:
        with opened(state.folder / "triage.db", create=True) as database:
            for run in (each for each in night.runs[-1:] if each.summary):
                origin = Origin(name=f"{night.name}/{run.name}", modified=time.time())
                try:
                    add_source(database, read_path(state.folder_of(night) / run.name), origin)
                except BadInput as error:
                    warn(str(error))
            report = make_report(database, Selection())
    except BadInput as error:
        warn(str(error))
        return f"There is no triage tonight: {code_span(str(error))}"
    (state.folder / TRIAGE_PAGE).write_text(report_html(report), encoding="utf-8")
    return report_markdown(report, _TRIAGE_ROWS)


def _run_suite(suite: str, folder: Path, command: Sequence[str]) -> tuple[SuiteRun, KeyboardInterrupt | None]:
    """In a process of its own, which the night outlives. The caller must raise the signal that cut it short."""
    interrupt = None
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as complaint:
        program = [sys.executable, "-m", "agonize", f"--complaint-file={complaint.name}"]
        process = subprocess.Popen([*program, *command])
        try:
            process.wait()
        except KeyboardInterrupt as caught:
            interrupt = caught
            with uninterrupted():  # it has a cluster to remove
                process.terminate()
                process.wait()
        run = SuiteRun(folder.name, process.returncode, one_line(complaint.readline()))
    if process.returncode < 0:
        run.complaint = f"it was killed: {signal.strsignal(-process.returncode)}"
    with suppress(BadInput):
        run.summary = slimmed(read_run(folder))
        if not (folder / PAGE_FILE).exists():
            try:
                write_page(folder)
            except Exception as error:  # the other suites must still run
                say_aside(f"agonize: the report of {suite} could not be written: {error!r}")
    return run, interrupt
