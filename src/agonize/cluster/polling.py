"""Waiting during set-up, before there is a watch to be woken by."""

import time
from collections.abc import Callable

from agonize.cluster.kube import ApiError
from agonize.errors import Unavailable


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
