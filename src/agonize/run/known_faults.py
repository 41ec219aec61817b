"""What a scenario that sets out to reproduce a known fault has shown."""

from dataclasses import dataclass
from math import inf
from pathlib import Path

from msgspec.structs import replace

from agonize.checks.base import Verdict, Violation, worst
from agonize.checks.judge import Judgement
from agonize.history.events import Header
from agonize.history.file import read_history
from agonize.report.summary import Cause, Result


@dataclass(frozen=True)
class FaultTrial:
    name: str | None  # None for an ordinary test
    expected: bool  # this Agones is known to have it, and nobody has claimed a fix
    violations: list[Violation]
    seen_by_scenario: str | None

    @property
    def reproduced(self) -> bool:
        marked = any(violation.known_fault == self.name for violation in self.violations)
        return self.name is not None and (marked or self.seen_by_scenario is not None)

    @property
    def unexcused(self) -> list[Violation]:
        """A known fault is excused only in its own scenario."""
        excused = self.name if self.expected else None
        return [each for each in self.violations if excused is None or each.known_fault != excused]

    @property
    def blame(self) -> Cause | None:
        """What this shows to be wrong with Agones."""
        if self.unexcused:
            return Cause("agones", self.unexcused[0].check, self.unexcused[0].message)
        if self.name and self.seen_by_scenario and not self.expected:
            return Cause("agones", self.name, self.seen_by_scenario)
        return None

    @property
    def complaint(self) -> str | None:
        if self.seen_by_scenario and not self.name:
            return "saw_known_fault() is for tests marked `known_fault`."
        if self.reproduced and not self.expected:
            return f"{self.name} should be fixed, and is not. {self.seen_by_scenario or ''}".strip()
        return None


def without_excused(run: Judgement, history: Path, tests: list[Result], out: Path) -> Judgement:
    """The run's own history sees again what a known fault did to Agones's Pods in that fault's scenario."""
    excused_from: dict[tuple[str, str], float] = {}
    for attempt in (each for test in tests for each in test.attempts) if run.violations else ():
        if attempt.outcome == "known-fault" and attempt.history:
            start = header_of(out / attempt.history).started - header_of(history).started
            excused_from |= {(each.check, each.object): start for each in attempt.violations}
    remaining = [
        each
        for each in run.violations
        if max((proof.time for proof in each.evidence), default=0) < excused_from.get((each.check, each.object), inf)
    ]
    cleared = {each.check for each in run.violations} - {each.check for each in remaining}
    checks: dict[str, Verdict] = {name: "not-checked" if name in cleared else was for name, was in run.checks.items()}
    verdict = worst(["unknown" if run.doubts else "not-checked", *checks.values()])
    return replace(run, verdict=verdict, checks=checks, violations=remaining)


def header_of(history: Path) -> Header:
    return next(each for each in read_history(history) if isinstance(each, Header))
