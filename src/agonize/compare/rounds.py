"""What has been measured so far, and which workloads the next round is best spent on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

from agonize.compare.ratios import FEWEST_PAIRS, Ratio
from agonize.compare.workloads import Figure, Workload

SideName = Literal["from", "to"]
Measured = Mapping[str, float]

# A round may take this much longer than its slowest like so far.
_MARGIN = 1.1


class Rounds:
    """In a round each side gets one turn, in which it is installed afresh and plays the same workloads."""

    def __init__(self, workloads: Sequence[Workload]) -> None:
        self.workloads = list(workloads)
        self.done = 0
        self.given_up: dict[str, str] = {}  # by workload, why
        self._pairs: defaultdict[str, list[tuple[Measured, Measured]]] = defaultdict(list)
        self._seconds: defaultdict[str, float] = defaultdict(float)  # the longest of each workload, and "" to install

    @property
    def order(self) -> tuple[SideName, SideName]:
        """It alternates, so that a machine which grows slower or faster favours neither side."""
        return ("from", "to") if self.done % 2 else ("to", "from")

    def took(self, workload: str, seconds: float) -> None:
        self._seconds[workload] = max(self._seconds[workload], seconds)

    def add(self, before: Mapping[str, Measured], after: Mapping[str, Measured]) -> None:
        """A round's measurements by workload. One that either side lacks counts for neither."""
        self.done += 1
        for name in before.keys() & after.keys():
            self._pairs[name].append((before[name], after[name]))

    def pairs_of(self, workload: str) -> int:
        return len(self._pairs[workload])

    def ratios(self) -> list[Ratio]:
        found = [(self._unjudged(each, figure), figure) for each in self.workloads for figure in each.figures]
        measured = sum(bool(ratio.before) for ratio, _ in found)
        for ratio, figure in found:
            ratio.judge(figure.floor, measured)
        return [ratio for ratio, _ in found]

    def one_sided(self) -> list[str]:
        """The figures that one side gave, and the other never did."""
        return [
            figure.name
            for workload in self.workloads
            for figure in workload.figures
            if sum(
                any(figure.value_in(pair[side]) is not None for pair in self._pairs[workload.name]) for side in (0, 1)
            )
            == 1
        ]

    def _unjudged(self, workload: Workload, figure: Figure) -> Ratio:
        ratio = Ratio(name=figure.name, workload=workload.name, unit=figure.kind.unit, better=figure.kind.better)
        pairs = [pair for pair in self._pairs[workload.name] if all(figure.value_in(each) is not None for each in pair)]
        ratio.before, ratio.after = ([figure.value_in(pair[side]) or 0.0 for pair in pairs] for side in (0, 1))
        paces = [figure.pace_in(pair[side]) or 0.0 for side in (0, 1) for pair in pairs]
        ratio.paces = paces if all(paces) else []
        return ratio

    def next(self, seconds_left: float) -> list[Workload]:
        """As many as fit of those with too few pairs, or else a large change, or a likely one, or any unclear."""
        going = [each for each in self.workloads if each.name not in self.given_up]
        ratios = self.ratios()
        unclear = [each for each in ratios if each.before and each.verdict == "could not tell"]
        # A p99 that has moved along with its p50 is no news.
        told = {(each.workload, each.unit) for each in ratios if each.verdict in ("worse", "better")}
        news = [each for each in unclear if (each.workload, each.unit) not in told]
        wishes = (
            {each.name for each in going if self.pairs_of(each.name) < FEWEST_PAIRS},
            {each.workload for each in news if each.looks_large},
            {each.workload for each in news if each.looks_changed},
            {each.workload for each in unclear},
        )
        for names in wishes:
            # The least measured has the first claim on the time that is left.
            wanted = sorted((each for each in going if each.name in names), key=lambda each: self.pairs_of(each.name))
            if fitting := self._fitting(wanted, seconds_left) if self.done else wanted:
                return [each for each in going if each in fitting]
        return []

    def _fitting(self, wanted: list[Workload], seconds_left: float) -> list[Workload]:
        chosen, left = [], seconds_left / 2 / _MARGIN - self._seconds[""]
        for each in wanted:
            if self._seconds[each.name] <= left:
                chosen.append(each)
                left -= self._seconds[each.name]
        return chosen
