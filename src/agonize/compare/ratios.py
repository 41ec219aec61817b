"""One figure on two sides: the ratio of the second to the first, how sure that is, and what it comes to."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct
from scipy import stats

Verdict = Literal["worse", "better", "no change", "could not tell"]

FEWEST_PAIRS = 3
# The chance that any figure of a comparison is called worse by mistake.
RISK = 0.05
# A change is reported from the first size on, and is ruled out when the interval lies within the second.
LEAST_CHANGE, TOLERANCE = 0.05, 0.1
_RISK_OF_A_HINT = 0.05


class Ratio(Struct, kw_only=True):
    name: str
    workload: str
    unit: str
    better: Literal["lower", "higher"]
    # In pairs: each value of one side was measured next to that of the other.
    before: list[float] = []
    after: list[float] = []
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict = "could not tell"
    looks_changed: bool = False  # it would count as changed, were it the only figure

    def judge(self, floor: float, figures: int) -> None:
        """Each bound of the interval gets an equal share of the risk among all `figures`, as Bonferroni has it."""
        if not self.before:
            return
        logs = np.log(np.maximum(self.after, floor)) - np.log(np.maximum(self.before, floor))
        self.ratio = math.exp(logs.mean())
        if len(logs) < FEWEST_PAIRS:
            return
        self.low, self.high = _interval(logs.tolist(), RISK / figures)
        self.looks_changed = self._is_changed(*_interval(logs.tolist(), _RISK_OF_A_HINT))
        if self._is_changed(self.low, self.high):
            self.verdict = "worse" if (self.ratio > 1) == (self.better == "lower") else "better"
        elif self.low >= 1 / (1 + TOLERANCE) and self.high <= 1 + TOLERANCE:
            self.verdict = "no change"

    def _is_changed(self, low: float, high: float) -> bool:
        return not low <= 1 <= high and abs(math.log(self.ratio or 1)) >= math.log1p(LEAST_CHANGE)


def _interval(logs: Sequence[float], risk: float) -> tuple[float, float]:
    reach = stats.t.isf(risk, len(logs) - 1) * np.std(logs, ddof=1) / math.sqrt(len(logs))
    return math.exp(np.mean(logs) - reach), math.exp(np.mean(logs) + reach)
