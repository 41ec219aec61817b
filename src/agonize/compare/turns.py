"""Plays rounds on a run's cluster, until every figure is clear or the time is up."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence

from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.compare.outcome import Comparison
from agonize.compare.ratios import FEWEST_PAIRS
from agonize.compare.rounds import Measured, Rounds, SideName
from agonize.compare.workloads import Workload
from agonize.install.installation import Installation
from agonize.report.summary import Result
from agonize.report.terminal import TerminalProgress
from agonize.report.verdict import why
from agonize.run.attempt import Attempt
from agonize.run.run import Run
from agonize.settings import Settings

# A workload that could not tell, as when its load generator fell behind, gets so many tries in a row.
_MOST_INCONCLUSIVE = 3


class Turns:
    def __init__(self, run: Run, sides: Mapping[SideName, Settings], rounds: Rounds, comparison: Comparison) -> None:
        self._run, self._sides, self._rounds, self._comparison = run, sides, rounds, comparison
        self._inconclusive: Counter[tuple[SideName, str]] = Counter()

    def play(self, deadline: float) -> None:
        rounds, context = self._rounds, self._run.context
        first = context.installation
        self._note("from", first)
        try:
            while workloads := rounds.next(deadline - time.monotonic()):
                measured = {side: self._turn(side, workloads) for side in rounds.order}
                rounds.add(measured["from"], measured["to"])
        finally:
            context.installation = first

    def _turn(self, side: SideName, workloads: Sequence[Workload]) -> dict[str, Measured]:
        rounds, context, began = self._rounds, self._run.context, time.monotonic()
        TerminalProgress().note(f"\nRound {rounds.done + 1}, --{side}: {', '.join(each.name for each in workloads)}")
        # Even for the same build: what differs from one start of a program to the next is noise too.
        context.installation = context.installation.replaced_by(self._sides[side], TerminalProgress())
        self._note(side, context.installation)
        rounds.took("", time.monotonic() - began)
        # Even one that has just failed on the other side: only so can that be blamed on its build.
        played = {each.name: self._play(side, each) for each in workloads}
        return {name: measured for name, measured in played.items() if measured}

    def _play(self, side: SideName, workload: Workload) -> Measured:
        measured: dict[str, float] = {}

        def scenario(attempt: Attempt) -> None:
            findings = attempt.workspace.findings
            findings.tolerated = KNOWN_FAULTS  # those that this version is known to have
            workload.play(attempt)
            measured.update((each["name"], each["value"]) for each in findings.measurements)
            findings.measurements.clear()  # or the run's own page would draw every turn

        name = f"compare::{workload.name}[{side}-{self._rounds.done + 1}]"
        result = self._run.test(name, scenario, alone=True, simulated=workload.simulated)
        if result.outcome != "failed":
            self._rounds.took(workload.name, result.seconds)
        if result.outcome in ("passed", "known-fault"):
            del self._inconclusive[side, workload.name]
            return measured
        self._went_wrong(side, workload.name, result)
        return {}

    def _went_wrong(self, side: SideName, workload: str, result: Result) -> None:
        self._inconclusive[side, workload] += 1
        words = f"{result.outcome} on --{side}: {why(result)}"
        if result.outcome == "inconclusive" and self._inconclusive[side, workload] < _MOST_INCONCLUSIVE:
            return
        earlier = self._rounds.given_up.get(workload)
        self._rounds.given_up[workload] = f"{earlier}; {words}" if earlier else words
        if result.outcome == "failed":
            self._comparison.side(side).failed.append(workload)
        elif result.outcome == "inconclusive" and self._rounds.pairs_of(workload) < FEWEST_PAIRS:
            self._comparison.doubts.append(f"the workload {workload} was not measured often enough")

    def _note(self, side: SideName, installation: Installation) -> None:
        told = self._comparison.side(side)
        told.system, told.gates, told.images = installation.system, installation.gates, installation.images
