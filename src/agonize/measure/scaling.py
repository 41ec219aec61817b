"""How Fleets follow what is asked of them, and how their status follows the truth."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from agonize.history.events import Event, FleetSeen, GameServerSeen, GameServerSetSeen
from agonize.history.objects import FLEET_LABEL, Fleet, GameServer, GameServerSet, Object, ReplicaStatus
from agonize.measure.figures import STARTING_STATES, Durations, Figures, stay_figure

_REPORTED = ("live", "Ready", "Allocated", "Reserved")
_AT_REST = _REPORTED[1:]
# A creation may answer a wish that has since been withdrawn, or one that its own watch has yet to show.
_WISH_BEFORE, _WISH_AFTER = 30.0, 5.0
# Or else one server of surge would be 100% of a Fleet of one.
_SMALLEST_SIZE = 10


class Series:
    """A whole number that changes in steps over time."""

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


class _FleetSeries:
    """Of one Fleet: what it was asked for, and its counts by three accounts."""

    def __init__(self, start: float) -> None:
        def counts() -> defaultdict[str, Series]:
            return defaultdict(lambda: Series(start))

        self.desired, self.templates = Series(start), Series(start)
        self.template: object = None
        self.reported, self.by_sets, self.real = counts(), counts(), counts()
        self.start = start

    def asked(self) -> float | None:
        """When its size or template last changed."""
        return max((time for each in (self.desired, self.templates) for time, _, _ in each.changes()), default=None)

    def convergence(self, end: float) -> float | None:
        """From then until it had its servers, and no others, for good."""
        if (asked := self.asked()) is None:
            return None
        reached = asked
        real = [self.real[name] for name in ("all", *_AT_REST)]
        for _, stop, (desired, there, ready, allocated, reserved) in in_step(end, self.desired, *real):
            if not there == ready + allocated + reserved == max(desired, allocated + reserved):
                reached = max(reached, stop)
        return reached - asked if reached < end else None

    def overshoots(self, end: float) -> Iterator[tuple[int, int]]:
        """The excess and the size, as each server is made: having too many after a scale-down is only slowness."""
        last_in_step, before = self.start, self.real["live"].at(self.start)
        counts = (self.real[name] for name in ("live", "Allocated", "Reserved"))
        for start, stop, (desired, live, allocated, reserved) in in_step(end, self.desired, *counts):
            if live > before:
                wished = self.desired.highest(min(last_in_step, start - _WISH_BEFORE), start + _WISH_AFTER)
                size = max(wished, allocated + reserved)
                yield max(0, live - size), size
            if live == max(desired, allocated + reserved):
                last_in_step = stop
            before = live

    def empty_buffer(self, end: float) -> float:
        spans = in_step(end, self.desired, self.real["Ready"])
        return sum(stop - start for start, stop, (desired, ready) in spans if desired and not ready)

    def reversals(self) -> int:
        rises = [new > old for _, old, new in self.desired.changes()]
        return sum(one != other for one, other in pairwise(rises))


@dataclass(slots=True)
class _Stay:
    state: str
    since: float | None  # None if it began before the meter did
    created: float | None  # until it is first Ready


class FleetTotals(NamedTuple):
    """Of all Fleets. The counts are of "live" servers, and of each state at rest."""

    desired: Series
    reported: dict[str, Series]
    real: dict[str, Series]


class ScalingMeter:
    def __init__(self, start: float, present: Iterable[Object] = ()) -> None:
        self._start = start
        self._fleets: defaultdict[str, _FleetSeries] = defaultdict(lambda: _FleetSeries(start))
        self._shares: dict[str, Counter[str]] = {}  # what each server and set, by UID, adds to its Fleet's counts
        self._stays: dict[str, _Stay] = {}
        self._time_in: defaultdict[str, Durations] = defaultdict(Durations)
        self._startup = Durations()
        self._discarded = 0
        for each in present:
            self._see(start, each, gone=False)

    def observe(self, event: Event) -> None:
        if isinstance(event, (GameServerSeen, GameServerSetSeen, FleetSeen)):
            self._see(event.time, event.object, event.gone)
            if isinstance(event, GameServerSeen):
                self._time_stay(event)

    def largest_fleet(self, end: float) -> int:
        return max((each.desired.highest(each.start, end) for each in self._fleets.values()), default=0)

    def totals(self) -> FleetTotals:
        fleets = self._fleets.values()
        return FleetTotals(
            total(self._start, [each.desired for each in fleets]),
            {name: total(self._start, [each.reported[name] for each in fleets]) for name in _REPORTED},
            {name: total(self._start, [each.real[name] for each in fleets]) for name in _REPORTED},
        )

    def convergence(self, end: float) -> Durations:
        durations = Durations()
        for seconds in (each.convergence(end) for each in self._fleets.values()):
            if seconds is not None:
                durations.add(seconds)
        return durations

    def figures(self, end: float) -> Figures:
        """Those of the worst Fleet, or sums over all. A figure with nothing behind it is left out."""
        fleets = list(self._fleets.values())
        if not fleets:
            return {}
        times = self.convergence(end)
        all_converged = len(times) == sum(each.asked() is not None for each in fleets)
        figures: Figures = {"converge": times.percentile(100)} if times and all_converged else {}
        to_servers = [(each.reported[name], each.real[name], end) for each in fleets for name in _REPORTED]
        to_sets = [(each.reported[name], each.by_sets[name], end) for each in fleets for name in _REPORTED]
        excess = [(0, 0), *(found for each in fleets for found in each.overshoots(end))]
        figures |= {
            "status_lag": max(longest_lag(*each) for each in to_servers),
            "status_lag_behind_sets": max(longest_lag(*each) for each in to_sets),
            "status_error": max(greatest_error(*each) for each in to_servers),
            "status_error_against_sets": max(greatest_error(*each) for each in to_sets),
            "overshoot": max(100 * servers / max(size, _SMALLEST_SIZE) for servers, size in excess),
            "overshoot_servers": max(servers for servers, _ in excess),
            "empty_buffer": max(each.empty_buffer(end) for each in fleets),
            "reversals": max(each.reversals() for each in fleets),
            "discarded": self._discarded,
        }
        for percent in (50, 99):
            if self._startup:
                figures[f"startup_p{percent}"] = self._startup.percentile(percent)
            for state, durations in self._time_in.items():
                figures[stay_figure(state, f"p{percent}")] = durations.percentile(percent)
        return figures

    def _see(self, time: float, found: Object, gone: bool) -> None:
        if isinstance(found, Fleet):
            series = self._fleets[found.metadata.name]
            series.desired.set(time, 0 if gone else found.spec.replicas)
            if found.spec.template != series.template:
                series.template = found.spec.template
                series.templates.set(time, series.templates.last + 1)
            for name, count in _counts_in(ReplicaStatus() if gone else found.status).items():
                series.reported[name].set(time, count)
        elif fleet := found.metadata.labels.get(FLEET_LABEL):
            if isinstance(found, GameServerSet):
                self._share(time, found, self._fleets[fleet].by_sets, None if gone else _counts_in(found.status))
            elif isinstance(found, GameServer):
                share = Counter(["all", "live", found.status.state] if found.live else ["all"])
                self._share(time, found, self._fleets[fleet].real, None if gone else share)

    def _share(self, time: float, member: Object, totals: dict[str, Series], share: Counter[str] | None) -> None:
        old, new = self._shares.pop(member.metadata.uid, Counter[str]()), share or Counter[str]()
        if share is not None:
            self._shares[member.metadata.uid] = share
        for name in ("all", *_REPORTED):
            if change := new[name] - old[name]:
                totals[name].set(time, totals[name].last + change)

    def _time_stay(self, event: GameServerSeen) -> None:
        server, time = event.object, event.time
        state = "gone" if event.gone else server.status.state if server.live else "Shutdown"
        known = None if event.change in ("listed", "vanished") else time
        first = (
            _Stay(state, known, time if state in STARTING_STATES else None)
            if event.change == "added"
            else _Stay("", None, None)
        )
        stay = self._stays.setdefault(server.metadata.uid, first)
        if state != stay.state:
            if known is not None and stay.since is not None and stay.state in (*STARTING_STATES, "Shutdown"):
                self._time_in[stay.state].add(time - stay.since)
            if stay.created is not None and state not in STARTING_STATES:
                self._discarded += state not in _AT_REST
                if state == "Ready" and known is not None:
                    self._startup.add(time - stay.created)
                stay.created = None
            stay.state, stay.since = state, known
        if event.gone:
            del self._stays[server.metadata.uid]


def _counts_in(status: ReplicaStatus) -> Counter[str]:
    return Counter(
        live=status.replicas,
        Ready=status.ready_replicas,
        Allocated=status.allocated_replicas,
        Reserved=status.reserved_replicas,
    )
