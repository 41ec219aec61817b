"""A distribution of times, in constant memory."""

from collections import Counter
from collections.abc import Iterator

_LONGEST = 86_400.0


class Durations:
    """Exact to three digits, from a microsecond to a day."""

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()

    def __len__(self) -> int:
        return self._counts.total()

    def add(self, seconds: float) -> None:
        self._counts[float(f"{round(min(max(seconds, 0), _LONGEST), 6):.4g}")] += 1

    def percentile(self, percent: float) -> float:
        """0 if there are no times."""
        rank = int(percent / 100 * len(self) + 0.5)
        for seconds, count in self.counts():
            if (rank := rank - count) <= 0:
                return seconds
        return 0.0

    def counts(self) -> Iterator[tuple[float, int]]:
        """Each time that occurred, rising, and how often."""
        return iter(sorted(self._counts.items()))
