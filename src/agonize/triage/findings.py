"""What a report and a search say. These are their JSON too."""

from typing import Literal

from msgspec import Struct

State = Literal["broken", "flaky", "new", "unknown", "fixed"]

STATES: tuple[State, ...] = ("broken", "flaky", "new", "unknown", "fixed")  # the most pressing first

GENERATOR = "agonize triage"
GATE = "gate."  # begins the label of each feature gate

RERUN_SECONDS = 600
COST = f"Cost is time lost: that of the failed attempts, plus {RERUN_SECONDS // 60} min to look into each run hit."


class Rate(Struct):
    """Over the runs that list their passes."""

    failed: int
    of: int


class Sighting(Struct):
    day: str  # in UTC
    source: str
    commit: str | None


class Failures(Struct, kw_only=True):
    failures: int
    unrated: int  # those of them that no rate counts, such as pasted ones
    runs: int
    seconds: float
    cost: float
    first: Sighting
    last: Sighting
    only_on: dict[str, str]
    causes: dict[str, int]


class FailingTest(Failures, kw_only=True):
    test: str
    package: str
    state: State
    why: str
    # The labels that `why` and `recent` are of, where the test has run under several. None is the lack of one.
    judged_on: dict[str, str | None]
    recent: str  # a mark for each of its last runs, oldest first
    rate: Rate | None  # of attempts
    quarantined: bool
    signatures: dict[str, int]


class Share(Struct):
    """One test's failures with one signature. A package's own have no test and no state."""

    test: str | None
    package: str
    failures: int
    state: State | None


class Signature(Failures, kw_only=True):
    signature: str
    version: int  # of the rules that made it
    reason: str
    issue: str | None
    new: bool
    rate: Rate | None  # of the runs that ran one of its tests
    tests: list[Share]
    labels: dict[str, dict[str, int]]  # failures under each value of each, without the gates
    days: dict[str, int]  # failures on each
    excerpt: str  # of the last failure


class Unread(Struct):
    source: str
    what: str


class ReportSection(Struct, kw_only=True):
    """Either the real runs or the stand-in's."""

    caveat: str | None
    runs: int
    unrated_runs: int
    days: dict[str, int]  # runs on each
    rate: Rate | None  # of attempts
    failures: int
    states: dict[State, int]
    causes: dict[str, int]
    signatures: list[Signature]
    tests: list[FailingTest]
    package_failures: list[Signature]
    unread: list[Unread]


class Selection(Struct, kw_only=True):
    since: str | None = None  # a day
    labels: dict[str, str] = {}


class TriageReport(Struct, kw_only=True):
    generator: str = GENERATOR
    format: int = 1
    cost: str = COST
    selection: Selection
    real: ReportSection | None
    standin: ReportSection | None

    @property
    def sections(self) -> list[tuple[str, ReportSection]]:
        both = (("Real runs", self.real), ("Stand-in runs", self.standin))
        return [(title, section) for title, section in both if section]

    @property
    def has_failures(self) -> bool:
        return any(section.tests or section.package_failures for _, section in self.sections)


class Match(Struct):
    standin: bool
    found: Signature


class SearchAnswer(Struct, kw_only=True):
    """To one signature of the input, or else to its words."""

    signature: str | None
    reason: str
    tests: list[str]  # of the input
    seen: list[Match]
    near: list[Match]


class Search(Struct, kw_only=True):
    generator: str = GENERATOR
    format: int = 1
    answers: list[SearchAnswer]
    stored_as: str | None = None  # the input's name, if it is itself in the database
    unread: list[str] = []  # of the input
