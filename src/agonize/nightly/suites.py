"""Runs one suite in a process of its own, so that the night outlives whatever becomes of it."""

import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from agonize.cluster.signals import uninterrupted
from agonize.nightly.state import SuiteRun, slimmed
from agonize.report.files import PAGE_FILE
from agonize.report.page import write_page
from agonize.report.saved import NotARun, read_run
from agonize.report.terminal import say_aside
from agonize.report.words import one_line

_COMPLAINTS = ("agonize: ", "Error: ", "pytest.main(): error: ")


def run_suite(suite: str, folder: Path, arguments: Sequence[str]) -> tuple[SuiteRun, KeyboardInterrupt | None]:
    """With the signal that cut it short, which the caller must raise."""
    command = [sys.executable, "-m", "agonize", "run", suite, f"--out={folder}", *arguments]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, errors="backslashreplace")
    complaints: deque[str] = deque([""], maxlen=1)
    echo = threading.Thread(target=_echo, args=(process.stderr, complaints), daemon=True)
    echo.start()
    interrupt = None
    try:
        process.wait()
    except KeyboardInterrupt as caught:
        interrupt = caught
        with uninterrupted():  # it has a cluster to remove
            process.terminate()
            process.wait()
    echo.join(5)
    run = SuiteRun(folder.name, process.returncode, one_line(complaints[0]))
    if process.returncode < 0:
        run.complaint = f"it was killed: {signal.strsignal(-process.returncode)}"
    with suppress(NotARun):
        run.summary = slimmed(read_run(folder))
        if not (folder / PAGE_FILE).exists():
            try:
                write_page(folder)
            except Exception as error:  # the other suites must still run
                say_aside(f"agonize: the report of {suite} could not be written: {error!r}")
    return run, interrupt


def _echo(lines: Iterable[str], complaints: deque[str]) -> None:
    for line in lines:
        say_aside(line.removesuffix("\n"))
        complaints.extend(line.removeprefix(start) for start in _COMPLAINTS if line.startswith(start))
