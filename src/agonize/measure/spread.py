"""Tells a change in a figure from the spread that it has shown before."""

import math
from collections.abc import Sequence
from itertools import groupby
from statistics import fmean, pvariance
from typing import Any, Literal, NamedTuple

from agonize.measure.figures import KINDS, figure_of

# A smaller change is never reported, however steady the figure.
LEAST_CHANGE = 0.1
# How often a figure that looks worse is measured: before it counts as worse, and at most.
FEWEST_TIMES, MOST_TIMES = 3, 5
# With so many nights a spread is known, and a change has lasted.
ENOUGH_NIGHTS = 3
USUAL_NIGHTS = 14
# The chance that any figure of a run is called worse by mistake, and that one figure seems to have changed some night.
RISK, _RISK_OF_A_SHIFT = 0.05, 0.005
_MOST_RISK = 0.005  # for one figure
# By unit: how finely a figure is measured at all. Whatever is counted one by one comes in steps of one.
_RESOLUTION = {"s": 0.02, "ms": 1.0, "%": 1.0, "MB": 1.0}
_OF_A_SHARE = 0.1  # a count for each server or allocation
_MANY_STEPS = 20
SEARCH_PRECISION = 0.2

Standing = Literal["usual", "suspect", "worse"]


class Scale(NamedTuple):
    sign: int  # 1 if more is worse
    resolution: float
    least_change: float = LEAST_CHANGE

    @classmethod
    def of(cls, measurement: dict[str, Any]) -> "Scale":
        figure, unit = figure_of(measurement["name"]), measurement["unit"]
        is_counted = figure in KINDS and unit not in ("/s", "server-hours")
        step = _OF_A_SHARE if "_per_" in figure else 1.0
        least = 1.5 * SEARCH_PRECISION if figure == "highest_rate" else LEAST_CHANGE  # over one step of the search
        return cls(1 if measurement["better"] == "lower" else -1, _RESOLUTION.get(unit, step * is_counted), least)

    def worsening(self, usual: float, value: float) -> float:
        """Negative for a gain, and zero for a change that is too small to report."""
        matters = abs(value - usual) > max(self.least_change * abs(usual), self.resolution)
        return self.sign * (value - usual) if matters else 0


def standing(earlier: Sequence[float], now: Sequence[float], scale: Scale, figures: int = 1) -> Standing:
    """The values of `now` come from one machine on one day, so together they are no surer than the best of them."""
    if any(scale.worsening(fmean(earlier), each) <= 0 for each in now):
        return "usual"
    risk, best = min(_MOST_RISK, RISK / figures), min(now, key=lambda each: scale.sign * each)
    # Too few earlier values show no spread, and then that of the new ones has to do.
    has_spread = len(earlier) >= ENOUGH_NIGHTS
    samples, value = ([earlier], best) if has_spread else ([earlier, now], fmean(now))
    is_beyond = _chance(value - fmean(earlier), samples, 1 / len(earlier) + 1, scale) <= risk
    if is_beyond or (not has_spread and _is_plainly_worse(earlier, best, scale)):
        return "worse" if len(now) >= FEWEST_TIMES else "suspect"
    return "usual" if has_spread else "suspect"


def _is_plainly_worse(earlier: Sequence[float], value: float, scale: Scale) -> bool:
    """Where the values are too few for a test: twice as bad as the worst of them, and by many steps."""
    worst = max(earlier, key=lambda each: scale.sign * each)
    bad, good = (value, worst) if scale.sign > 0 else (worst, value)
    return bad - good > max(abs(good), _MANY_STEPS * scale.resolution)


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
    gap, weight = fmean(after) - fmean(before), 1 / len(before) + 1 / len(after)
    if _chance(gap, [before, after], weight, scale) > _RISK_OF_A_SHIFT / len(places):
        return None
    if len(after) < ENOUGH_NIGHTS:  # it has yet to last
        return lasting_change(before, scale)
    later = lasting_change(after, scale)
    return place + later if later else place if len(before) >= ENOUGH_NIGHTS else None


def _chance(gap: float, samples: Sequence[Sequence[float]], weight: float, scale: Scale) -> float:
    """One-sided, by Student's t with the variance of the samples pooled. `weight` turns that into the gap's."""
    from scipy.special import stdtr  # slow to load, and most runs have no baseline

    if (freedom := sum(len(each) - 1 for each in samples)) < 1:
        return 0.5
    variance = sum(pvariance(each) * len(each) for each in samples) / freedom
    error = math.sqrt(max(variance, (scale.resolution / 2) ** 2) * weight)
    return float(stdtr(freedom, -abs(gap) / error)) if error else 0.0
