"""The work on one finding: confirming, shrinking and measuring it, with trials that it asks the scheduler for."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from agonize.fuzz.findings import Finding
from agonize.fuzz.needs import needs_of
from agonize.fuzz.scheduler import Job
from agonize.fuzz.shrinking import Shrinker, Spent
from agonize.fuzz.trial import Outcome, Purpose
from agonize.program.file import Program

_SIDE_BY_SIDE = 10
_SHORT = 320  # bytes of steps. For a known fault, a few lines are not worth more trials


class Effort(NamedTuple):
    shrinking: int  # trials at most
    measuring: int


# By whether it is a known fault, and whether it has to run alone.
_EFFORTS = {
    (False, False): Effort(150, 10),
    (True, False): Effort(50, 5),
    (False, True): Effort(25, 5),
    (True, True): Effort(12, 2),
}


class Investigation:
    def __init__(
        self,
        finding: Finding,
        ask: Callable[[Sequence[Job]], list[Outcome | None]],
        may_shrink: Callable[[], bool],
        on_progress: Callable[[Finding], None],
    ) -> None:
        self._finding, self._ask, self._may_shrink, self._on_progress = finding, ask, may_shrink, on_progress
        is_alone = finding.crashes or needs_of(finding.first.program).disruptive
        self._effort = _EFFORTS[finding.expected, is_alone]
        self._shrinker = Shrinker(
            finding.signature, finding.first, self._run, self._update, 1 if is_alone else _SIDE_BY_SIDE
        )
        self._trials = 0
        self._purpose: Purpose = "shrinking"

    def carry_out(self, likely: Sequence[Program]) -> None:
        """`likely` are tried before its own guesses."""
        self._shrink(likely)
        self._measure()
        # Whether it needs its gates can be tried only when the run is back at its own.
        if self._finding.best.program.gates and self._shrinker.without_gates():
            self._finding.confirmed = True
            self._shrink(())
            self._measure()

    def _shrink(self, likely: Sequence[Program]) -> None:
        finding, shrinker, self._purpose = self._finding, self._shrinker, "shrinking"
        with suppress(Spent):
            finding.confirmed = finding.confirmed or shrinker.confirm(likely)
            if finding.confirmed:
                self._update()
                for reduce in (shrinker.drop_steps, shrinker.drop_options):
                    if not (finding.expected and len(msgspec.json.encode(finding.best.program.steps)) <= _SHORT):
                        reduce()
                if not finding.expected:
                    shrinker.simplify_values()

    def _measure(self) -> None:
        self._purpose = "measuring"
        self._shrinker.measure(self._effort.measuring)

    def _update(self) -> None:
        self._finding.best, self._finding.rate = self._shrinker.best, self._shrinker.rate
        self._on_progress(self._finding)

    def _run(self, programs: Sequence[Program]) -> list[Outcome | None]:
        finding, shrinks = self._finding, self._purpose == "shrinking"
        if shrinks and (self._trials >= self._effort.shrinking or not self._may_shrink()):
            raise Spent
        self._trials += len(programs) * shrinks
        # A first guess often does most of the shrinking. After that, what is nearly done goes first.
        rank = (finding.expected, finding.confirmed, len(finding.best.program.steps))
        outcomes = self._ask([Job(each, self._purpose, rank, finding.crashes, finding.signature) for each in programs])
        if shrinks and not any(outcomes):  # their gates are gone, or the time is up
            raise Spent
        return outcomes
