"""A distribution of times, in constant memory."""

from collections.abc import Iterator

from hdrh.histogram import HdrHistogram

_TICKS = 1_000_000  # a second
_LONGEST = 86_400 * _TICKS


class Durations:
    """Exact to three digits, from a microsecond to a day."""

    def __init__(self) -> None:
        self._histogram = HdrHistogram(1, _LONGEST, 3)

    def __len__(self) -> int:
        return int(self._histogram.get_total_count())

    def add(self, seconds: float) -> None:
        self._histogram.record_value(min(max(round(seconds * _TICKS), 0), _LONGEST))

    def percentile(self, percent: float) -> float:
        return float(self._histogram.get_value_at_percentile(percent)) / _TICKS

    def counts(self) -> Iterator[tuple[float, int]]:
        """Each time that occurred, rising, and how often."""
        for step in self._histogram.get_recorded_iterator():
            yield step.value_iterated_to / _TICKS, step.count_at_value_iterated_to
