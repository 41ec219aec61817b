"""Tells a change in a figure from the spread that it has shown before."""

import math
from collections.abc import Sequence
from itertools import groupby
from statistics import fmean
from typing import Any, Literal, NamedTuple

# A smaller change is never reported, however steady the figure.
LEAST_CHANGE = 0.1
# How often a figure that looks worse is measured: before it counts as worse, and at most.
FEWEST_TIMES, MOST_TIMES = 3, 5
# With so many nights a spread is known, and a change has lasted.
ENOUGH_NIGHTS = 3
USUAL_NIGHTS = 14
# The chances that a figure which has not changed looks worse, is called worse, and seems to have changed on some night.
_TO_SUSPECT, _TO_CONFIRM, _TO_SHIFT = 0.01, 0.005, 0.005
# By unit: how finely a figure can be measured at all.
_RESOLUTION = {"s": 0.02, "ms": 0.5, "%": 1, "MB": 1, "requests": 0.05, "writes": 0.05}

Standing = Literal["usual", "suspect", "worse"]


class Scale(NamedTuple):
    sign: int  # 1 if more is worse
    resolution: float

    @classmethod
    def of(cls, measurement: dict[str, Any]) -> "Scale":
        return cls(1 if measurement["better"] == "lower" else -1, _RESOLUTION.get(measurement["unit"], 0))

    def worsening(self, usual: float, value: float) -> float:
        """Negative for a gain, and zero for a change that is too small to report."""
        matters = abs(value - usual) > max(LEAST_CHANGE * abs(usual), self.resolution)
        return self.sign * (value - usual) if matters else 0


def standing(earlier: Sequence[float], now: Sequence[float], scale: Scale) -> Standing:
    """The values of `now` come from one machine on one day, so their mean is taken as no surer than one of them."""
    usual = fmean(earlier)
    if any(scale.worsening(usual, each) <= 0 for each in now):
        return "usual"
    chance = _chance_of_the_gap(earlier, now, weight=1 / len(earlier) + 1)
    if len(now) == 1 and len(earlier) >= ENOUGH_NIGHTS and chance > _TO_SUSPECT:
        return "usual"
    return "worse" if len(now) >= FEWEST_TIMES and chance <= _TO_CONFIRM else "suspect"


class NightValue(NamedTuple):
    night: str
    value: float
    was_worse: bool  # and failed its test


def usual_nights(nights: Sequence[NightValue], scale: Scale) -> list[NightValue]:
    """The latest since the last lasting change, without those that were worse for only a night or two."""
    kept: list[NightValue] = []
    for was_worse, group in groupby(nights, lambda each: each.was_worse):
        row = list(group)
        kept = [*kept, *row] if not was_worse else row[-ENOUGH_NIGHTS:] if len(row) >= ENOUGH_NIGHTS else kept
    return kept[lasting_change([each.value for each in kept], scale) or 0 :][-USUAL_NIGHTS:]


def lasting_change(values: Sequence[float], scale: Scale) -> int | None:
    """The place of the first value after the latest change of level, if there was one."""

    def gap_at(place: int) -> float:
        before, after = values[:place], values[place:]
        return abs(fmean(before) - fmean(after)) * math.sqrt(len(before) * len(after))

    places = range(1, len(values))
    if len(values) < 2 * ENOUGH_NIGHTS:
        return None
    place = max(places, key=gap_at)
    before, after = values[:place], values[place:]
    if not scale.worsening(fmean(before), fmean(after)):
        return None
    if _chance_of_the_gap(before, after, 1 / len(before) + 1 / len(after)) > _TO_SHIFT / len(places):
        return None
    if len(after) < ENOUGH_NIGHTS:  # it has yet to last
        return lasting_change(before, scale)
    later = lasting_change(after, scale)
    return place + later if later else place if len(before) >= ENOUGH_NIGHTS else None


def _chance_of_the_gap(one: Sequence[float], other: Sequence[float], weight: float) -> float:
    """One-sided, by Student's t with the variance of both pooled. `weight` turns that into the gap's variance."""
    from scipy.special import stdtr  # slow to load, and most runs have no baseline

    if (freedom := len(one) + len(other) - 2) < 1:
        return 0.5
    means = fmean(one), fmean(other)
    squares = sum((each - mean) ** 2 for values, mean in zip((one, other), means, strict=True) for each in values)
    error = math.sqrt(squares / freedom * weight)
    return float(stdtr(freedom, -abs(means[0] - means[1]) / error)) if error else 0.0
