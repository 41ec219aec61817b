"""Progress on standard error: a spinner on a terminal, plain lines anywhere else."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from rich.console import Console
from rich.text import Text

from agonize.report.terminal import printable

_SILENCE = 30.0  # the longest that a step goes without a line


class TerminalProgress:
    def __init__(self, file: TextIO | None = None) -> None:
        self._console = Console(file=file, stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

    @contextmanager
    def step(self, title: str) -> Iterator[Callable[[str], None]]:
        started = time.monotonic()
        if self._console.is_terminal:
            with self._console.status(Text(printable(title))) as status:
                yield lambda detail: status.update(Text(printable(f"{title}: {detail}")))
            self.note(f"{title}: {time.monotonic() - started:.1f} s")
        else:
            self.note(f"{title}...")
            with every(_SILENCE, lambda: self.note(f"  still at it after {time.monotonic() - started:.0f} s")):
                yield lambda detail: self.note(f"  {detail}")
            self.note(f"  done in {time.monotonic() - started:.1f} s")

    def note(self, text: str) -> None:
        self._console.print(printable(text))


@contextmanager
def progress_past_capture() -> Iterator[TerminalProgress]:
    """It goes on showing while pytest has taken standard error over for a test."""
    with os.fdopen(os.dup(2), "w", errors="backslashreplace") as terminal:
        yield TerminalProgress(terminal)


@contextmanager
def every(seconds: float, action: Callable[[], object]) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
