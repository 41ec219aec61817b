"""A limit on a test's time that interrupts it wherever it is, and says what it was waiting for."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from _pytest.outcomes import Failed

from agonize.run.causes import OutOfTime

__tracebackhide__ = True


class TimeLimitFailure(Failed, OutOfTime):
    """A failure to pytest, which no `except Exception` in a test catches."""


class TimeLimit:
    """Only time spent inside `running` counts."""

    def __init__(self, seconds: float) -> None:
        self.waiting_for: Callable[[], list[str]] = list
        self._seconds = seconds
        self._left = seconds

    @contextmanager
    def running(self) -> Iterator[None]:
        previous = signal.signal(signal.SIGALRM, self._expire)
        signal.setitimer(signal.ITIMER_REAL, self._left)
        try:
            yield
        finally:
            self._stop_the_clock()
            signal.signal(signal.SIGALRM, previous)

    @contextmanager
    def suspended(self) -> Iterator[None]:
        self._stop_the_clock()
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, self._left)

    def lift(self) -> None:
        """For a debugger: nobody can say how long a person will look."""
        signal.setitimer(signal.ITIMER_REAL, 0)
        self._seconds = self._left = 0

    def _stop_the_clock(self) -> None:
        # What follows a limit that has run out, such as a teardown, gets the whole time again.
        self._left = signal.setitimer(signal.ITIMER_REAL, 0)[0] or self._seconds

    def _expire(self, number: int, frame: FrameType | None) -> None:
        goals = self.waiting_for()
        doing = "waiting for " + "\nand for ".join(dict.fromkeys(goals)) if goals else _place(frame)
        failure = TimeLimitFailure(f"The time limit of {self._seconds:g} s ran out while the test was {doing}")
        failure.was_waiting = bool(goals)
        raise failure


def _place(frame: FrameType | None) -> str:
    """Outside Python's own library, where unrelated hangs all end in the same few functions."""
    while frame and frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in sys.stdlib_module_names:
        frame = frame.f_back
    return f"in {frame.f_code.co_name} at {Path(frame.f_code.co_filename).name}:{frame.f_lineno}" if frame else ""
