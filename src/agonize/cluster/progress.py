"""How long steps tell the user what is going on."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol


class Progress(Protocol):
    def step(self, title: str) -> AbstractContextManager[Callable[[str], None]]:
        """Show a step while it lasts. The function that this yields says how far it has come."""

    def note(self, text: str) -> None: ...
