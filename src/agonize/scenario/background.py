"""Work that is to be done in the background, and never by the thread of a watch."""

import threading
import time
from collections.abc import Callable
from queue import Queue

from agonize.record.recorder import Recorder


class TaskQueue:
    """Starts each task `delay` seconds after it is added. One that raises fails the recording."""

    def __init__(self, recorder: Recorder, name: str, delay: float = 0, threads: int = 8) -> None:
        self._recorder, self._delay = recorder, delay
        self._waiting: Queue[tuple[float, Callable[[], object]] | None] = Queue()
        self._closed = threading.Event()
        self._threads = [recorder.in_background(name, self._work) for _ in range(threads)]

    @property
    def unfinished(self) -> int:
        return self._waiting.unfinished_tasks

    def add(self, task: Callable[[], object]) -> None:
        self._waiting.put((time.monotonic() + self._delay, task))

    def close(self) -> None:
        """Drop what has not begun, and wait for the rest."""
        self._closed.set()
        for _ in self._threads:
            self._waiting.put(None)
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while entry := self._waiting.get():
            due, task = entry
            if self._closed.wait(due - time.monotonic()):
                return
            task()
            self._waiting.task_done()
            if not self.unfinished:
                with self._recorder.changed:
                    self._recorder.changed.notify_all()
