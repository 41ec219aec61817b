"""What a check is, and what it answers."""

from collections.abc import Iterable
from typing import ClassVar, Literal, Self

from msgspec import Struct

from agonize.checks.coverage import Coverage
from agonize.checks.disruptions import Disruptions
from agonize.history.describe import describe
from agonize.history.events import Event

Verdict = Literal["valid", "invalid", "unknown", "not-checked"]

_RANK: dict[Verdict, int] = {"not-checked": 0, "valid": 1, "unknown": 2, "invalid": 3}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=_RANK.__getitem__, default="not-checked")


class Evidence(Struct, frozen=True):
    time: float
    text: str


class Violation(Struct, frozen=True):
    check: str
    promise: str
    object: str  # namespace/name
    message: str
    evidence: list[Evidence]
    known_fault: str | None = None  # the fault of Agones that this has the marks of


class Check:
    """Judges one promise. An instance sees one history, in order: `observe` each event, then `finish`.

    A subclass reports through `judged`, `violated` and `cannot_tell`, and keeps state for each live
    object, not for each event.
    """

    name: ClassVar[str]
    promise: ClassVar[str]
    # The types of event that `observe` is given.
    observes: ClassVar[tuple[type[Event], ...]] = (Event,)

    violations: list[Violation]
    doubts: list[str]
    notices: list[str]
    # The judge puts its own here, and keeps them up to date.
    faults: Disruptions
    coverage: Coverage
    _hidden: list[str]
    _judged: bool

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        """Not in `__init__`, so that a check works whether or not its own calls that."""
        check = super().__new__(cls)
        check.violations, check.doubts, check.notices, check._hidden = [], [], [], []
        check.coverage, check._judged = Coverage(), False
        check.faults = Disruptions(check.coverage)
        return check

    def observe(self, event: Event) -> None:
        raise NotImplementedError

    def awaited(self) -> list[str]:
        """What should come true eventually and has not yet. A test ends once no check awaits anything."""
        return []

    def finish(self) -> None:
        """The history has no more events."""

    def judged(self) -> None:
        """The history held something that could have broken the promise."""
        self._judged = True

    def violated(self, ref: str, message: str, *events: Event, known_fault: str | None = None) -> None:
        """Report a broken promise, with the few events that prove it."""
        evidence = [Evidence(event.time, describe(event)) for event in sorted(events, key=lambda e: e.time)]
        self.violations.append(Violation(self.name, self.promise, ref, message, evidence, known_fault))

    def noticed(self, text: str) -> None:
        """Something worth knowing that Agones does not promise against. It changes no verdict."""
        self.notices.append(text)

    def cannot_tell(self, reason: str) -> None:
        self.doubts.append(reason)

    def cannot_see(self, reason: str) -> None:
        """A doubt that would not arise in a history that has its end and no gap."""
        self.cannot_tell(reason)
        self._hidden.append(reason)

    def overlook_gaps(self) -> None:
        """The test itself caused the gaps, so what they hide does not make it inconclusive."""
        if self._hidden:
            hidden = set(self._hidden)
            self.doubts = [doubt for doubt in self.doubts if doubt not in hidden]
            more = f" (and {len(self._hidden) - 1} more)" if len(self._hidden) > 1 else ""
            self.noticed(f"not judged across an outage of the API server: {self._hidden[0]}{more}")

    @property
    def verdict(self) -> Verdict:
        if self.violations:
            return "invalid"
        if self.doubts:
            return "unknown"
        return "valid" if self._judged else "not-checked"


def flaw_of(check: object) -> str | None:
    """Why the judge could not use what a user gave as a check."""
    if not (isinstance(check, type) and issubclass(check, Check)):
        return "is not a subclass of agonize.Check. Give the class itself"
    for field in ("name", "promise"):
        if not isinstance(getattr(check, field, None), str):
            return f"needs a `{field}` as text"
    try:
        issubclass(Event, check.observes)
    except TypeError:
        return "needs a tuple of types of event as `observes`"
    try:
        check()
    except Exception as error:
        return f"cannot be made with no arguments: {error!r}"
    return None
