"""Tells a change in a figure from the spread that it has shown before."""

import math
from collections.abc import Sequence
from statistics import fmean, pvariance
from typing import Any, Literal, NamedTuple

from agonize.measure.figures import KINDS, figure_of

# A smaller change is never reported, however steady the figure.
LEAST_CHANGE = 0.1
# How often a figure that looks worse is measured: before it counts as worse, and at most.
FEWEST_TIMES, MOST_TIMES = 3, 5
# With so many nights a spread is known, and a change has lasted.
ENOUGH_NIGHTS = 3
# The chance that any figure of a run is called worse by mistake, and that one figure seems to have changed some night.
RISK, _RISK_OF_A_SHIFT = 0.05, 0.005
_MOST_RISK = 0.005  # for one figure
_RISK_OF_A_SECOND_LOOK = 0.05  # for one figure too, and it only costs time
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

    def best(self, values: Sequence[float]) -> float:
        return min(values, key=lambda each: self.sign * each)


def risk_for_each(figures: int) -> float:
    return min(_MOST_RISK, RISK / figures)


def against_a_run(earlier: Sequence[float], now: Sequence[float], scale: Scale, risk: float) -> Standing:
    """Each side comes from one machine in one hour, so both tell of one spread. `now` weighs as a single value."""
    usual, best, weight = fmean(earlier), scale.best(now), 1 / len(earlier) + 1
    if scale.worsening(usual, best) <= 0:
        return "usual"
    chances = [_chance(fmean(now) - usual, [earlier, now], weight, scale)]
    plain = sum(_is_plainly_worse(earlier, each, scale) for each in now)
    if len(earlier) >= FEWEST_TIMES:
        chances.append(_chance(best - usual, [earlier], weight, scale))
        if chances[-1] > _RISK_OF_A_SECOND_LOOK and plain < len(now):
            return "usual"
    # Each look is another chance to be wrong, so those before the last get less of the risk.
    shares = len(chances) * (1 if len(now) >= MOST_TIMES else 2)
    return _confirmed(now) if plain >= FEWEST_TIMES or min(chances) <= risk / shares else "suspect"


def against_nights(earlier: Sequence[float], now: Sequence[float], scale: Scale, risk: float) -> Standing:
    """`now` does not show how nights vary, and counts as its best value.

    A step that one night could not tell from noise shows once more nights stand on it. Such steps share half the risk.
    """
    best = scale.best(now)

    def has_stepped(place: int, risk: float) -> bool:
        before, after = earlier[:place], [*earlier[place:], best]
        if min(scale.worsening(fmean(before), each) for each in (best, fmean(after))) <= 0:
            return False
        return _chance_of_a_step(before, after, scale) <= risk

    places = range(ENOUGH_NIGHTS, len(earlier))
    is_beyond = has_stepped(len(earlier), risk / 2) or any(has_stepped(each, risk / 2 / len(places)) for each in places)
    return _confirmed(now) if is_beyond or _is_plainly_worse(earlier, best, scale) else "usual"


def _confirmed(now: Sequence[float]) -> Standing:
    return "worse" if len(now) >= FEWEST_TIMES else "suspect"


def _is_plainly_worse(earlier: Sequence[float], value: float, scale: Scale) -> bool:
    """Twice as bad as the worst of them, and by many steps. A few values are too few for a test to tell even that."""
    worst = max(earlier, key=lambda each: scale.sign * each)
    bad, good = (value, worst) if scale.sign > 0 else (worst, value)
    return bad - good > max(abs(good), _MANY_STEPS * scale.resolution)


class NightValue(NamedTuple):
    night: str
    value: float
    was_worse: bool  # and failed its test


def usual_nights(nights: Sequence[NightValue], scale: Scale) -> list[NightValue]:
    """Without those that failed, until one step has failed enough of them to be the usual level."""
    kept: list[NightValue] = []
    since: list[NightValue] = []  # from the first failure on, while the figure has not recovered
    for night in nights:
        if night.was_worse or (since and _is_still_worse(kept, since[0], night, scale)):
            since.append(night)
        else:
            kept, since = [*kept, *_passed(since), night], []
        if len(since) - len(_passed(since)) == ENOUGH_NIGHTS:
            kept, since = since, []
    kept += _passed(since)
    return kept[_last_gain([each.value for each in kept], scale) :]


def _passed(nights: Sequence[NightValue]) -> list[NightValue]:
    return [each for each in nights if not each.was_worse]


def _is_still_worse(kept: Sequence[NightValue], failed: NightValue, night: NightValue, scale: Scale) -> bool:
    values = [each.value for each in kept]
    return bool(values) and scale.worsening(fmean(before_the_step(values, failed.value)), night.value) > 0


def _last_gain(values: Sequence[float], scale: Scale) -> int:
    """The place of the latest lasting change for the better, or 0."""
    if not (place := lasting_change(values, scale)):
        return 0
    earlier = _last_gain(values[:place], scale)
    return place if scale.worsening(fmean(values[earlier:place]), fmean(values[place:])) < 0 else earlier


def before_the_step(earlier: Sequence[float], latest: float) -> Sequence[float]:
    """Without the last few, if those were already at the level of `latest`."""
    return earlier[: _likeliest_step([*earlier, latest])]


def _likeliest_step(values: Sequence[float]) -> int:
    """The place that best parts two or more values into two levels."""

    def gap_at(place: int) -> float:
        before, after = values[:place], values[place:]
        return abs(fmean(before) - fmean(after)) * math.sqrt(len(before) * len(after))

    return max(range(1, len(values)), key=gap_at)


def lasting_change(values: Sequence[float], scale: Scale) -> int | None:
    """The place of the first value after the latest change of level, if there was one."""
    if len(values) < 2 * ENOUGH_NIGHTS:
        return None
    place = _likeliest_step(values)
    before, after = values[:place], values[place:]
    if not scale.worsening(fmean(before), fmean(after)):
        return None
    if _chance_of_a_step(before, after, scale) > _RISK_OF_A_SHIFT / (len(values) - 1):
        return None
    if len(after) < ENOUGH_NIGHTS:  # it has yet to last
        return lasting_change(before, scale)
    later = lasting_change(after, scale)
    return place + later if later else place if len(before) >= ENOUGH_NIGHTS else None


def _chance_of_a_step(before: Sequence[float], after: Sequence[float], scale: Scale) -> float:
    return _chance(fmean(after) - fmean(before), [before, after], 1 / len(before) + 1 / len(after), scale)


def _chance(gap: float, samples: Sequence[Sequence[float]], weight: float, scale: Scale) -> float:
    """One-sided, by Student's t with the variance of the samples pooled. `weight` turns that into the gap's."""
    from scipy.special import stdtr  # slow to load, and most runs have no baseline

    if (freedom := sum(len(each) - 1 for each in samples)) < 1:
        return 0.5
    variance = sum(pvariance(each) * len(each) for each in samples) / freedom
    error = math.sqrt(max(variance, (scale.resolution / 2) ** 2) * weight)
    return float(stdtr(freedom, -abs(gap) / error)) if error else 0.0
