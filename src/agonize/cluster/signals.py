"""Ctrl-C and SIGTERM both unwind the program, and neither cuts its clean-up short."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_UNWINDING_TIME = 15


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP came. Whatever tidies up after Ctrl-C does so after this too."""

    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.number = number


def interrupted_status(interrupt: KeyboardInterrupt) -> int:
    return 128 + (interrupt.number if isinstance(interrupt, Terminated) else signal.SIGINT)


@contextmanager
def termination_interrupts() -> Iterator[None]:
    last = -math.inf

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal last
        # A second signal would break into the unwinding that the first began, before any shield is up.
        if time.monotonic() - last > _UNWINDING_TIME:
            last = time.monotonic()
            raise KeyboardInterrupt if number == signal.SIGINT else Terminated(number)

    # A signal that is ignored, as under nohup, must stay so.
    with _handled(interrupt, *(number for number in _ENDING_SIGNALS if signal.getsignal(number) != signal.SIG_IGN)):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    with _handled(lambda number, frame: None, *_ENDING_SIGNALS):
        yield


@contextmanager
def _handled(handler: Callable[[int, FrameType | None], None], *numbers: int) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        numbers = ()
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)
