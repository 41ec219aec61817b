"""Runs one suite in a process of its own, so that the night outlives whatever becomes of it."""

import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agonize.cluster.signals import uninterrupted
from agonize.errors import BadInput
from agonize.nightly.state import SuiteRun, slimmed
from agonize.report.files import PAGE_FILE
from agonize.report.page import write_page
from agonize.report.saved import read_run
from agonize.report.terminal import say_aside
from agonize.report.words import one_line


def run_suite(suite: str, folder: Path, arguments: Sequence[str]) -> tuple[SuiteRun, KeyboardInterrupt | None]:
    """With the signal that cut it short, which the caller must raise."""
    interrupt = None
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as complaint:
        program = [sys.executable, "-m", "agonize", f"--complaint-file={complaint.name}"]
        process = subprocess.Popen([*program, "run", suite, f"--out={folder}", *arguments])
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
