"""One figure on two sides: the ratio of the second to the first, how sure that is, and what it comes to."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy import linalg, stats

Verdict = Literal["worse", "better", "no change", "could not tell"]

FEWEST_PAIRS = 3
# The chance that any figure of a comparison is called worse by mistake.
RISK = 0.05
# A change is reported from the first size on, and is ruled out when the interval lies within the second.
LEAST_CHANGE, TOLERANCE = 0.05, 0.1
_RISK_OF_A_HINT, _RISK_OF_AN_OUTLIER = 0.1, 0.02
_TURNS_AN_OUTLIER = 8  # at most one in so many is left out


class Ratio(Struct, kw_only=True):
    name: str
    workload: str
    unit: str
    better: Literal["lower", "higher"]
    # In pairs: each value of one side was measured next to that of the other.
    before: list[float] = []
    after: list[float] = []
    paces: list[float] = []  # the machine's, for each of `before` and then of `after`. The ratio is at equal pace
    outliers: list[int] = []  # the places, likewise, of the turns that the ratio leaves out
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict = "could not tell"
    looks_changed: bool = False  # it would count as changed, were it the only figure

    def judge(self, floor: float, figures: int) -> None:
        """Each bound of the interval gets an equal share of the risk among all `figures`, as Bonferroni has it."""
        if not self.before:
            return
        logs = np.log(np.maximum([*self.before, *self.after], floor))
        is_after = np.repeat([0, 1], len(self.before))
        if len(self.before) < FEWEST_PAIRS:
            self.ratio = math.exp(logs[is_after == 1].mean() - logs[is_after == 0].mean())
            return
        factors = [is_after, *([np.log(self.paces)] if self.paces else [])]
        self.outliers = _outliers(logs, factors) if self.paces else []
        change, error, freedom = _fitted(logs, [*factors, *_singled_out(self.outliers, len(logs))])

        def interval(risk: float) -> tuple[float, float]:
            reach = error * stats.t.isf(risk, freedom)
            return _bounded_exp(change - reach), _bounded_exp(change + reach)

        self.ratio, (self.low, self.high) = _bounded_exp(change), interval(RISK / figures)
        self.looks_changed = self._is_changed(*interval(_RISK_OF_A_HINT))
        if self._is_changed(self.low, self.high):
            self.verdict = "worse" if (self.ratio > 1) == (self.better == "lower") else "better"
        elif self.low >= 1 / (1 + TOLERANCE) and self.high <= 1 + TOLERANCE:
            self.verdict = "no change"

    @property
    def looks_large(self) -> bool:
        """However unsure that is as yet."""
        return abs(math.log(self.ratio or 1)) > math.log1p(TOLERANCE)

    def _is_changed(self, low: float, high: float) -> bool:
        return not low <= 1 <= high and abs(math.log(self.ratio or 1)) >= math.log1p(LEAST_CHANGE)


def _outliers(values: NDArray[np.float64], factors: Sequence[NDArray[Any]]) -> list[int]:
    """A stall in one turn would hide what all the others show. This is the test of the studentized residual."""
    found: list[int] = []
    for _ in range(len(values) // _TURNS_AN_OUTLIER):
        known = [*factors, *_singled_out(found, len(values))]
        others = [place for place in range(len(values)) if place not in found]
        fits = {place: _fitted(values, [*_singled_out([place], len(values)), *known]) for place in others}
        place = min(others, key=lambda each: fits[each][1] / (abs(fits[each][0]) or 1e-30))
        gap, error, freedom = fits[place]
        if abs(gap) <= max(error * stats.t.isf(_RISK_OF_AN_OUTLIER / 2 / len(others), freedom), math.log1p(TOLERANCE)):
            break
        found.append(place)
    return found


def _singled_out(places: Sequence[int], length: int) -> list[NDArray[Any]]:
    """A factor for each, which takes that value out of a fit."""
    return [np.eye(length)[place] for place in places]


def _fitted(values: NDArray[np.float64], factors: Sequence[NDArray[Any]]) -> tuple[float, float, int]:
    """By least squares: the first factor's coefficient, its standard error, and the degrees of freedom."""
    design = np.column_stack([*(each - each.mean() for each in factors), np.ones(len(values))])
    inverse, rank = linalg.pinv(design, return_rank=True)
    coefficients, freedom = inverse @ values, len(values) - rank
    spread = linalg.norm(values - design @ coefficients) / math.sqrt(freedom)
    return float(coefficients[0]), float(spread * linalg.norm(inverse[0])), freedom


def _bounded_exp(log: float) -> float:
    return math.exp(min(max(log, -20), 20))
