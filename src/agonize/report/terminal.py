"""All that agonize prints goes through here, so that no text gives away a secret or takes over the terminal."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import msgspec

from agonize.history.redact import redact, redact_text
from agonize.report.words import visible

LONGEST_LINE = 2000
_SILENCE = 30.0  # the longest that a step goes without a line


def printable(text: str) -> str:
    return "\n".join(map(_cut, visible(redact_text(text).replace("\r\n", "\n")).split("\n")))


def say(*lines: str) -> None:
    print(printable("\n".join(lines)), flush=True)


def say_aside(*lines: str) -> None:
    """On standard error."""
    print(printable("\n".join(lines)), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say_aside(f"agonize: warning: {text}")


def say_json(value: Any) -> None:
    """Never cut, and in ASCII, which is the same in every locale and holds no escape sequence."""
    print(json.dumps(redact(msgspec.to_builtins(value))), flush=True)


def _cut(line: str) -> str:
    if len(line) <= LONGEST_LINE:
        return line
    kept = LONGEST_LINE - 50
    return f"{line[:kept]}... ({len(line) - kept:,} more characters)"


class TerminalProgress:
    """On standard error: a spinner on a terminal, plain lines anywhere else."""

    def __init__(self, file: TextIO | None = None) -> None:
        from rich.console import Console  # slow to load, and most commands show no progress

        self._console = Console(file=file, stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

    @contextmanager
    def step(self, title: str) -> Iterator[Callable[[str], None]]:
        started = time.monotonic()
        if self._console.is_terminal:
            from rich.text import Text

            with self._console.status(Text(printable(title))) as status:
                yield lambda detail: status.update(Text(printable(f"{title}: {detail}")))
            self.note(f"{title}: {time.monotonic() - started:.1f} s")
        else:
            self.note(f"{title}...")
            with every(_SILENCE, lambda: self.note(f"  still at it after {time.monotonic() - started:.0f} s")):
                yield lambda detail: self.note(f"  {detail}")
            self.note(f"  done in {time.monotonic() - started:.1f} s")

    @contextmanager
    def live(self) -> Iterator[Callable[[str], None]]:
        """For a line that changes all the time. Off a terminal, it is printed now and then."""
        if self._console.is_terminal:
            from rich.text import Text

            with self._console.status("") as status:
                yield lambda line: status.update(Text(printable(line)))
            return
        printed = time.monotonic()

        def print_seldom(line: str) -> None:
            nonlocal printed
            if time.monotonic() - printed >= _SILENCE:
                printed = time.monotonic()
                self.note(line)

        yield print_seldom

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
