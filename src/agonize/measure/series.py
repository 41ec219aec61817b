"""Whole numbers that change in steps over time, and how one follows another."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence


class Series:
    def __init__(self, time: float, value: int = 0) -> None:
        self._times = array("d", [time])
        self._values = array("q", [value])

    @property
    def last(self) -> int:
        return self._values[-1]

    def set(self, time: float, value: int) -> None:
        if time <= self._times[-1]:
            self._values[-1] = value
        elif value != self.last:
            self._times.append(time)
            self._values.append(value)

    def at(self, time: float) -> int:
        return self._values[self._index(time)]

    def highest(self, start: float, end: float) -> int:
        return max(self._values[self._index(start) : self._index(end) + 1])

    def changes(self) -> Iterator[tuple[float, int, int]]:
        """When, from what and to what."""
        steps = zip(self._times[1:], self._values, self._values[1:], strict=False)
        return ((time, old, new) for time, old, new in steps if old != new)

    def spans(self, end: float) -> Iterator[tuple[float, float, int]]:
        """From when, until when, and the value."""
        return zip(self._times, [*self._times[1:], end], self._values, strict=True)

    def _index(self, time: float) -> int:
        return max(0, bisect_right(self._times, time) - 1)


def total(start: float, parts: Sequence[Series]) -> Series:
    summed = Series(start, sum(each.at(start) for each in parts))
    for time, old, new in sorted(change for each in parts for change in each.changes()):
        summed.set(time, summed.last + new - old)
    return summed


def in_step(end: float, *series: Series) -> Iterator[tuple[float, float, list[int]]]:
    """The spans during which none of them changed, each with all their values."""
    starts = sorted({start for each in series for start, _, _ in each.spans(end)})
    for start, stop in zip(starts, [*starts[1:], end], strict=True):
        yield start, stop, [each.at(start) for each in series]


def greatest_error(reported: Series, truth: Series, end: float) -> int:
    return max(abs(said - true) for _, _, (said, true) in in_step(end, reported, truth))


def longest_lag(reported: Series, truth: Series, end: float) -> float:
    """The longest that a report stood while wrong or, if greater, its distance in time from when it was true.

    Later moments count for that too: the watch that shows the report may be ahead of the one that shows the truth.
    """
    true_during: defaultdict[int, list[tuple[float, float]]] = defaultdict(list)
    previous = truth.at(-math.inf)
    for start, stop, value in truth.spans(end):
        for passed in range(min(previous, value) + 1, max(previous, value)):
            true_during[passed].append((start, start))
        true_during[value].append((start, stop))
        previous = value
    return max(_furthest(start, stop, true_during[value]) for start, stop, value in reported.spans(end))


def _furthest(start: float, stop: float, spans: list[tuple[float, float]]) -> float:
    """For a report that stood from `start` to `stop`, and was true during these spans."""
    first = bisect_left(spans, (start, -math.inf))
    left = spans[first - 1][1] if first else start
    furthest = 0.0
    for begins, ends in [*spans[first : bisect_right(spans, (stop, math.inf)) + 1], (math.inf, math.inf)]:
        moment = min(max((left + begins) / 2, start), stop)
        furthest = max(furthest, min(moment - left, begins - moment), min(begins, stop) - max(left, start))
        left = ends
    return furthest
