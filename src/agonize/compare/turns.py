"""Plays rounds on a run's cluster, until every figure is clear or the time is up."""

import time
from collections.abc import Mapping, Sequence

from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.compare.outcome import Comparison
from agonize.compare.rounds import Measured, Rounds, SideName
from agonize.compare.workloads import Workload
from agonize.install.installation import Installation
from agonize.report.summary import Result
from agonize.report.terminal import TerminalProgress
from agonize.report.verdict import why
from agonize.run.attempt import Attempt
from agonize.run.run import Run
from agonize.settings import Settings

# A workload that could not tell, as when its load generator fell behind, gets so many tries in all.
_MOST_INCONCLUSIVE = 3


class Turns:
    def __init__(self, run: Run, sides: Mapping[SideName, Settings], rounds: Rounds, comparison: Comparison) -> None:
        self._run, self._sides, self._rounds, self._comparison = run, sides, rounds, comparison
        self._inconclusive: list[str] = []

    def play(self, deadline: float) -> None:
        rounds, context = self._rounds, self._run.context
        first = context.installation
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
        played = {each.name: self._play(side, each) for each in workloads if each.name not in rounds.given_up}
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
        if result.outcome not in ("passed", "known-fault"):
            self._went_wrong(side, workload, result)
            return {}
        self._rounds.took(workload.name, result.seconds)
        return measured

    def _went_wrong(self, side: SideName, workload: Workload, result: Result) -> None:
        self._inconclusive += [workload.name] * (result.outcome == "inconclusive")
        if result.outcome == "failed":
            self._comparison.side(side).failures.append(f"{workload.name}: {why(result)}")
        if result.outcome != "inconclusive" or self._inconclusive.count(workload.name) >= _MOST_INCONCLUSIVE:
            self._rounds.given_up[workload.name] = f"{result.outcome} on --{side}: {why(result)}"

    def _note(self, side: SideName, installation: Installation) -> None:
        told = self._comparison.side(side)
        told.system, told.gates, told.images = installation.system, installation.gates, installation.images
