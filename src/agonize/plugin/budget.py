"""Shares a number of Pods among processes. Each Pod is a lock file, so a crash gives its share back."""

import itertools
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


class PodBudget:
    def __init__(self, folder: Path, size: int) -> None:
        self.size = size
        self._folder = folder

    @contextmanager
    def claim(self, pods: int) -> Iterator[None]:
        """Wait for a share. Even the smallest holds one Pod, so a claim on all of them runs alone."""
        with ExitStack() as held:
            # One gathers at a time: two could each hold half, and small claims could starve a large one.
            with FileLock(self._folder / "turnstile.lock"):
                for _ in itertools.islice(self._gather(held), min(max(pods, 1), self.size)):
                    pass
            yield

    def _gather(self, held: ExitStack) -> Iterator[None]:
        """Take one more Pod at each step."""
        others = [FileLock(self._folder / f"pod-{number}.lock") for number in range(self.size)]
        while True:
            for lock in list(others):
                try:
                    held.enter_context(lock.acquire(blocking=False))
                except Timeout:
                    continue
                others.remove(lock)
                yield
            time.sleep(0.05)
