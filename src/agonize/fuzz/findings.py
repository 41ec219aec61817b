"""A distinct fault, as far as the work on it has come."""

from agonize.checks.base import Violation
from agonize.fuzz.trial import Outcome


class Finding:
    def __init__(self, signature: str, first: Outcome, found_after: float, expected: bool) -> None:
        """It is `expected` if this Agones is known to have it."""
        self.signature, self.first, self.found_after, self.expected = signature, first, found_after, expected
        self.crashes = first.crash == signature
        self.best = first  # the last trial of the smallest program that showed it
        self.rate = (1, 1)  # how many trials of that program showed it, and how many there were
        self.seen = 1
        self.confirmed = False  # it has shown again
        self.is_busy = False

    @property
    def violation(self) -> Violation:
        return self.best.violations[self.signature]
