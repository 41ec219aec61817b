"""Work that is to be done later, in the background, and never by the thread of a watch."""

import heapq
import itertools
import threading
import time
from collections.abc import Callable

from agonize.record.recorder import Recorder

_THREADS = 8


class Chores:
    """A chore that raises fails the recording."""

    def __init__(self, recorder: Recorder, name: str) -> None:
        self.unfinished = 0
        self._recorder = recorder
        self._changed = threading.Condition()
        self._waiting: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()
        self._closed = False
        self._threads = [recorder.in_background(name, self._work) for _ in range(_THREADS)]

    def add(self, chore: Callable[[], object], after: float = 0) -> None:
        with self._changed:
            self.unfinished += 1
            heapq.heappush(self._waiting, (time.monotonic() + after, next(self._order), chore))
            self._changed.notify()

    def close(self) -> None:
        """Drop what has not begun, and wait for the rest."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while chore := self._next():
            chore()
            with self._changed:
                self.unfinished -= 1
            if not self.unfinished:
                with self._recorder.changed:
                    self._recorder.changed.notify_all()

    def _next(self) -> Callable[[], object] | None:
        with self._changed:
            while not self._closed:
                left = self._waiting[0][0] - time.monotonic() if self._waiting else None
                if left is not None and left <= 0:
                    chore = heapq.heappop(self._waiting)[2]
                    if self._waiting:
                        self._changed.notify()  # somebody must keep the time of the next
                    return chore
                self._changed.wait(left)
        return None
