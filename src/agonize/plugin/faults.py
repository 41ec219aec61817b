"""What a scenario that sets out to reproduce a known fault has shown."""

from dataclasses import dataclass

from agonize.checks.base import Violation
from agonize.report.summary import Cause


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
