"""Progress on standard error: a spinner on a terminal, plain lines anywhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from rich.console import Console
from rich.text import Text


class TerminalProgress:
    def __init__(self, file: TextIO | None = None) -> None:
        self._console = Console(file=file, stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

    @contextmanager
    def step(self, title: str) -> Iterator[Callable[[str], None]]:
        started = time.monotonic()
        if self._console.is_terminal:
            with self._console.status(Text(title)) as status:
                yield lambda detail: status.update(Text(f"{title}: {detail}"))
            self.note(f"{title}: {time.monotonic() - started:.1f} s")
        else:
            self.note(f"{title}...")
            yield lambda detail: self.note(f"  {detail}")
            self.note(f"  done in {time.monotonic() - started:.1f} s")

    def note(self, text: str) -> None:
        self._console.print(text)
