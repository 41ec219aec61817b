"""Simulated time. Nothing moves until somebody waits."""

import heapq
import itertools
from collections.abc import Callable, Hashable
from random import Random

Step = Callable[[], object]


class TryAgain(Exception):
    """The API server turned a write down, and the work goes back on its queue after this many seconds."""

    def __init__(self, pause: float) -> None:
        self.pause = pause


class Clock:
    def __init__(self, random: Random, start: float) -> None:
        self.now = start
        self._random = random
        self._due: list[tuple[float, int, Step]] = []
        self._order = itertools.count()
        self._queued: set[Hashable] = set()

    def after(self, seconds: float, step: Step) -> None:
        heapq.heappush(self._due, (self.now + seconds, next(self._order), step))

    def wait(self, seconds: float) -> None:
        end = self.now + seconds
        while self._due and self._due[0][0] <= end:
            time, _, step = heapq.heappop(self._due)
            self.now = max(self.now, time)
            step()
        self.now = end

    def enqueue(self, work: Callable[..., object], *subject: Hashable, lag: float = 0.0) -> None:
        """As on Agones's work queues: it waits up to half a second, and what is queued already is not queued twice."""
        if lag:
            self.after(lag, lambda: self.enqueue(work, *subject))
        elif (work, subject) not in self._queued:
            self._queued.add((work, subject))
            self.after(self._random.uniform(0.01, 0.5), lambda: self._take(work, subject))

    def _take(self, work: Callable[..., object], subject: tuple[Hashable, ...]) -> None:
        self._queued.remove((work, subject))
        try:
            work(*subject)
        except TryAgain as refusal:
            self.enqueue(work, *subject, lag=refusal.pause)
