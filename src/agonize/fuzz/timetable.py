"""How a run of the fuzzer shares out its time."""

import time

# Changing the gates takes about a minute, with the wait for the last trials.
_BATCH = 400.0
_SHARE_ALONE = 0.15
# The end of the time is kept for findings: so many seconds, and at most this share.
_FOR_SHRINKING = (150.0, 0.3)
_FOR_MEASURING = (75.0, 0.15)
_FOR_THE_LAST_TRIALS = (15.0, 0.1)
_FOR_CLEANING_UP = (3.0, 0.05)


class Timetable:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._began = time.monotonic()
        self.deadline = self._start_of(_FOR_CLEANING_UP)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def batch_ends(self, varies_gates: bool) -> list[float]:
        """An odd number, so that the first and the last can have the run's own gates."""
        count = 1 + 2 * int(self.seconds / (2 * _BATCH) + 0.25) if varies_gates else 1
        return [self._began + self.seconds * (number + 1) / count for number in range(count)]

    @property
    def earned_alone(self) -> float:
        """The seconds for which trials may have had the cluster to themselves by now."""
        return _SHARE_ALONE * self.elapsed

    @property
    def may_explore(self) -> bool:
        """If findings want the time."""
        return time.monotonic() < self._start_of(_FOR_SHRINKING)

    @property
    def may_shrink(self) -> bool:
        return time.monotonic() < self._start_of(_FOR_MEASURING)

    @property
    def is_over(self) -> bool:
        return time.monotonic() > self._start_of(_FOR_THE_LAST_TRIALS)

    def _start_of(self, closing: tuple[float, float]) -> float:
        seconds, share = closing
        return self._began + self.seconds - min(seconds, share * self.seconds)
