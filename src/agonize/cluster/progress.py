"""The long steps of setting up: telling the user what is going on, and waiting where there is no watch yet."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from agonize.cluster.kube import ApiError
from agonize.errors import Unavailable


class Progress(Protocol):
    def step(self, title: str) -> AbstractContextManager[Callable[[str], None]]:
        """Show a step while it lasts. The function that this yields says how far it has come."""

    def note(self, text: str) -> None: ...


def wait_out(obstacle: Callable[[], str | None], goal: str, timeout: float, interval: float = 0.1) -> None:
    """Return once `obstacle` names none. An error from the API server counts as one."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            found = obstacle()
        except ApiError as error:
            found = str(error)
        if not found:
            return
        if time.monotonic() > deadline:
            raise Unavailable(f"Waited {timeout:g} s for {goal}. Last seen: {found}")
        time.sleep(interval)
