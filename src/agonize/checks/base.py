"""What a check is, and what it answers."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, Self, TypeVar

from msgspec import UNSET, Struct, UnsetType

from agonize.checks.evidence import Evidence, evidence_of
from agonize.history.events import Event
from agonize.model.coverage import Coverage
from agonize.model.disruptions import Disruptions
from agonize.model.view import Model, View

Verdict = Literal["valid", "invalid", "unknown", "not-checked"]

_RANK: dict[Verdict, int] = {"not-checked": 0, "valid": 1, "unknown": 2, "invalid": 3}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=_RANK.__getitem__, default="not-checked")


class Violation(Struct, frozen=True):
    check: str
    promise: str
    object: str  # namespace/name
    message: str
    evidence: list[Evidence]
    known_fault: str | None = None  # the fault of Agones that this has the marks of
    own: bool | UnsetType = UNSET  # the check is a user's, so the promise is not Agones's


class Finding(NamedTuple):
    """A violation with all that its check knew, from which a known fault is recognised afterwards."""

    violation: Violation
    events: tuple[Event, ...]
    facts: object


# Whether a finding is one of a known fault.
Marks = Callable[[Finding, View], bool]


class Tally(Struct, frozen=True):
    """How often a check put its promise to the test, and how often it could not, by reason."""

    judged: int = 0
    skipped: dict[str, int] = {}

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.judged + other.judged, dict(Counter(self.skipped) + Counter(other.skipped)))


@dataclass(slots=True)
class Account:
    """All that a check has said. It is apart from the check, whose attributes a user is free to name."""

    view: View
    findings: list[Finding] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    gap_doubts: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    judged: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    def overlook_gaps(self) -> None:
        """The test itself caused the gaps, so what they hide does not make it inconclusive."""
        if hidden := self.gap_doubts:
            more = f" (and {len(hidden) - 1} more)" if len(hidden) > 1 else ""
            self.notices.append(f"not judged across an outage of the API server: {hidden[0]}{more}")
            self.gap_doubts = []

    @property
    def verdict(self) -> Verdict:
        if self.findings:
            return "invalid"
        if self.doubts or self.gap_doubts:
            return "unknown"
        return "valid" if self.judged else "not-checked"


class Check:
    """Judges one promise. An instance sees one history, in order: `observe` each event, then `finish`.

    A subclass reports through `judged`, `violated`, `not_judged` and `cannot_tell`. It asks `view` about the
    cluster, and keeps any state of its own for each live object, not for each event.
    """

    name: ClassVar[str]
    promise: ClassVar[str]
    # The types of event that `observe` is given.
    observes: ClassVar[tuple[type[Event], ...]] = (Event,)
    # The models that it asks for, as `self.view[Model]`.
    consults: ClassVar[tuple[type[Model], ...]] = ()

    view: View
    faults: Disruptions
    coverage: Coverage
    _check_account: Account

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        """Not in `__init__`, so that a check works whether or not its own calls that."""
        return _opened(super().__new__(cls), Account(View()))

    def observe(self, event: Event) -> None:
        raise NotImplementedError

    def awaited(self) -> list[str]:
        """What should come true eventually and has not yet. A test ends once no check awaits anything."""
        return []

    def finish(self) -> None:
        """The history has no more events."""

    def judged(self) -> None:
        """The history held something that could have broken the promise."""
        self._check_account.judged += 1

    def not_judged(self, reason: str) -> None:
        """It held something that cannot be judged, and that is no cause for doubt. The reason names no object."""
        self._check_account.skipped[reason] += 1

    def violated(self, ref: str, message: str, *events: Event | Evidence, facts: object = None) -> None:
        """Report a broken promise, with the few events that prove it."""
        evidence = evidence_of(events, self._check_account.view)
        violation = Violation(self.name, self.promise, ref, message, evidence, own=is_users(type(self)) or UNSET)
        recorded = tuple(each for each in events if isinstance(each, Event))
        self._check_account.findings.append(Finding(violation, recorded, facts))

    def noticed(self, text: str) -> None:
        """Something worth knowing that Agones does not promise against. It changes no verdict."""
        self._check_account.notices.append(text)

    def cannot_tell(self, reason: str) -> None:
        self._check_account.doubts.append(reason)
        self._check_account.skipped["the history does not show the answer"] += 1

    def cannot_see(self, reason: str) -> None:
        """A doubt that would not arise in a history that has its end and no gap."""
        self._check_account.gap_doubts.append(reason)
        self._check_account.skipped["a gap hides the answer"] += 1


def is_users(check: type[Check]) -> bool:
    return not check.__module__.startswith("agonize.checks.")


_C = TypeVar("_C", bound=Check)


def made(kind: type[_C], account: Account) -> _C:
    """A check that has the judge's view from its constructor on."""
    check = _opened(kind.__new__(kind), account)
    check.__init__()  # type: ignore[misc]
    return check


def _opened(check: _C, account: Account) -> _C:
    view = account.view
    check._check_account, check.view, check.faults, check.coverage = account, view, view.faults, view.coverage
    return check


def flaw_of(check: object) -> str | None:
    """Why the judge could not use what a user gave as a check."""
    if not (isinstance(check, type) and issubclass(check, Check)):
        return "is not a subclass of agonize.Check. Give the class itself"
    for attribute in ("name", "promise"):
        if not isinstance(getattr(check, attribute, None), str):
            return f"needs a `{attribute}` as text"
    try:
        issubclass(Event, check.observes)
    except TypeError:
        return "needs a tuple of types of event as `observes`"
    try:
        check()
    except Exception as error:
        return f"cannot be made with no arguments: {error!r}"
    return None
