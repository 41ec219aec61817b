"""`summary.json`: the outcome of a run, and what several attempts at one test add up to."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import NormalDist
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import asdict, replace

from agonize.checks.base import Tally, Verdict, Violation, worst
from agonize.files import replace_file
from agonize.history.redact import redact
from agonize.measure.figures import is_compared
from agonize.report.tallies import added_up

FORMAT = 1
SIZE_LIMIT = 256 * 2**20
WHOLE_RUN = "the whole run"  # stands for what went wrong outside any one test
OWN_CHECK = "own-check"
REGRESSION = "regression"  # the name of the cause when a figure is worse than the baseline
FINDING_PREFIX = "fuzz::"  # and then its signature, as the id of a finding among the tests

Outcome = Literal["passed", "failed", "flaky", "skipped", "known-fault", "inconclusive"]
_Record = TypeVar("_Record", bound=Struct)
_WRONG = ("failed", "inconclusive")
CONFIDENCE = 0.95


class Cause(Struct, frozen=True):
    """Whose failure it is, going by the evidence."""

    kind: Literal["agones", "test", "environment"]
    name: str  # the check that was broken, or such as `assertion` or `image-pull`
    evidence: str
    last_state: str | None = None  # of the server that a wait was stuck on
    of_a_check: bool | UnsetType = UNSET  # a user's own found a violation

    @classmethod
    def of(cls, violation: Violation) -> "Cause":
        kind: Literal["agones", "test"] = "test" if violation.own else "agones"
        return cls(kind, violation.check, violation.message, of_a_check=violation.own)

    @property
    def is_violation(self) -> bool:
        return self.kind == "agones" or bool(self.of_a_check)


class Origin(Struct, frozen=True):
    """The line of a scenario that failed, or the test's own line if it failed only afterwards."""

    file: str
    line: int
    code: str = ""  # empty for the test's own line
    said: list[str] = []  # the first lines of the error that was raised there

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + f": {self.code}" * bool(self.code)


class Question(Struct, frozen=True):
    """What a rehearsal was asked."""

    text: str
    files: list[str] = []
    images: list[str] = []
    game: str = ""  # what ran in their place, if anything


class AttemptResult(Struct):
    outcome: Outcome  # never flaky
    history: str | None  # a path under the run's folder
    seconds: float = 0.0
    reason: str = ""
    detail: str = ""
    cause: Cause | None = None
    violations: list[Violation] = []
    origin: Origin | None = None
    figures: dict[str, float] | UnsetType = UNSET  # those that a baseline compares, if it passed

    @property
    def went_wrong(self) -> bool:
        return self.outcome in _WRONG

    @property
    def cause_path(self) -> str:
        """`kind/name`, and then `/known-fault` if a violation has the marks of one."""
        if not self.cause:
            return ""
        marks = [each.known_fault for each in self.violations if each.check == self.cause.name]
        kind = OWN_CHECK if self.cause.of_a_check else self.cause.kind
        return "/".join(filter(None, [kind, self.cause.name, *marks[:1]]))


class FailureRate(Struct, frozen=True):
    failed: int
    attempts: int
    # The bounds of the true share of failures, with 95% confidence.
    low: float
    high: float


class Result(Struct, kw_only=True):
    id: str
    collected: bool = True  # or else it stands for a file whose tests could not be found out
    outcome: Outcome = "passed"
    verdict: Verdict = "not-checked"
    nodes: Literal["real", "simulated"] = "real"
    seconds: float = 0.0
    history: str | None = None
    attempts: list[AttemptResult] = []
    known_fault: str | None = None
    faults: list[dict[str, Any]] = []
    violations: list[Violation] = []
    checks: dict[str, Verdict] = {}
    tallies: dict[str, Tally] = {}  # over all its attempts
    notices: list[str] = []
    # Of a rehearsal: what it was asked, its outcome in sentences, and what was changed in the user's manifests.
    question: Question | None = None
    answers: list[str] = []
    changes: list[str] = []
    measurements: list[dict[str, Any]] = []
    timing: list[str] = []  # the budgets that it broke, and where it fell behind the baseline
    # What its measurements were held to, by their names.
    budgets: dict[str, list[str]] = {}
    baseline: dict[str, float] = {}
    # Why it did not pass, in one line and in full.
    reason: str = ""
    detail: str = ""
    cause: Cause | None = None
    origin: Origin | None = None
    repeat: str = ""
    quarantine: str | None = None  # the reason for it
    failure_rate: FailureRate | None = None  # only under --repeat

    @property
    def went_wrong(self) -> bool:
        return self.outcome in _WRONG

    @property
    def excused(self) -> bool:
        """Whether it went wrong under a quarantine. None covers a broken guarantee."""
        return bool(self.quarantine and self.cause and not self.cause.is_violation)

    @property
    def figures(self) -> dict[str, float]:
        """Those that a baseline compares."""
        found = ((each["name"], each["value"]) for each in self.measurements if is_compared(each["name"]))
        return {name: value for name, value in found if isinstance(value, int | float) and math.isfinite(value)}

    def as_of(self, attempt: AttemptResult) -> "Result":
        """With that attempt's outcome and account in place of its own."""
        return replace(self, **{name: told for name, told in asdict(attempt).items() if name in self.__struct_fields__})

    def as_attempt(self) -> AttemptResult:
        told = self.outcome, self.history, self.seconds, self.reason, self.detail, self.cause, self.violations
        return AttemptResult(*told, self.origin, (self.outcome == "passed" and self.figures) or UNSET)


def as_regressed(attempts: Sequence[AttemptResult], result: Result) -> list[AttemptResult]:
    """Those that passed until the baseline was judged did not, or the test would count as flaky."""
    if not (result.cause and result.cause.name == REGRESSION):
        return list(attempts)
    failure: dict[str, Any] = {
        "outcome": "failed",
        "reason": result.reason,
        "detail": result.detail,
        "cause": result.cause,
    }
    return [replace(each, **failure) if each.outcome == "passed" else each for each in attempts]


def names_in_timing(timing: Sequence[str]) -> set[str]:
    """Of the measurements that broke a budget, or fell behind the baseline."""
    return {line.partition(" is ")[0] for line in timing}


class Finding(Struct, kw_only=True):
    """A distinct fault that fuzzing found. Its paths are under the run's folder."""

    signature: str
    check: str
    known_fault: str | None
    test: str
    steps: int
    reproduced: int
    tries: int
    found_after: float  # seconds of fuzzing
    seen: int = 1  # in how many of the trials that explored
    report: str = ""
    program: str = ""
    result: str = ""  # the id of its entry in `tests`


class Exploration(Struct, kw_only=True):
    """What a run of the fuzzer tried. Each mapping counts trials, and has a zero for what none tried."""

    seconds: float = 0.0
    purposes: dict[str, int] = {}
    grounds: dict[str, int] = {}
    gates: dict[str, int] = {}
    steps: dict[str, int] = {}
    faults: dict[str, int] = {}  # that landed
    undecided: dict[str, int] = {}  # by the reason
    left_out: list[str] = []  # what this run could not try at all, and why
    corpus: int = 0  # programs
    new_in_corpus: int = 0


class Summary(Struct, kw_only=True):
    format: int = FORMAT
    seed: int | None  # None only where a summary is pieced together from histories
    cluster: str
    revision: int = 2  # of the format, which only adds fields. The first summaries have none
    system: dict[str, str]
    caveat: str | None = None
    gates: dict[str, bool]
    kubernetes: str = ""
    tag: str = ""  # of the controller's image
    images: dict[str, str]
    # What else must be alike for two runs' measurements to be compared.
    conditions: dict[str, int | str] = {}
    fail_on_flaky: bool = False
    interrupted: bool = False
    started: float | None = None  # seconds since 1970
    seconds: float = 0.0
    repeat: str = ""
    tests: list[Result] = []
    # Of the run's own history, which holds what crosses tests.
    verdict: Verdict = "not-checked"
    checks: dict[str, Verdict] = {}
    violations: list[Violation] = []
    doubts: list[str] = []
    tallies: dict[str, Tally] = {}  # over that history and all tests
    measurements: list[dict[str, Any]] = []
    # Of the fuzzer. Each finding is among the tests too, and the other trials are only counted.
    trials: int = 0
    operations: int = 0
    findings: list[Finding] = []
    exploration: Exploration | None = None

    def count(self, outcome: Outcome) -> int:
        """Of the tests that no quarantine excuses."""
        return sum(test.outcome == outcome and not test.excused for test in self.tests)

    @property
    def failed(self) -> bool:
        return bool(self.count("failed") or self.violations or (self.fail_on_flaky and self.count("flaky")))

    @property
    def inconclusive(self) -> bool:
        return bool(self.count("inconclusive") or self.doubts or self.judged_nothing)

    @property
    def judged_nothing(self) -> bool:
        """A test that never asked for `agones` says nothing about it. `agonize watch` has only its own history."""
        if self.exploration:
            return not self.trials
        if not self.tests:
            return self.verdict not in ("valid", "invalid") or self.seed is not None
        return not any(test.went_wrong or (test.history and test.outcome != "skipped") for test in self.tests)

    @property
    def open_questions(self) -> list[str]:
        """What keeps the run as a whole from passing, short of a violation."""
        if self.interrupted:
            return ["the run was interrupted", *self.doubts]
        return self.doubts or ["no test of Agones ran, so nothing was judged"] * self.judged_nothing

    @property
    def skip_reasons(self) -> list[tuple[str, int]]:
        """Each with its count, the commonest first."""
        return Counter(
            test.reason or "no reason given" for test in self.tests if test.outcome == "skipped"
        ).most_common()

    @property
    def has_evidence(self) -> bool:
        """Whether something went wrong, even if only at first, that somebody may want to look into."""
        return bool(self.failed or self.count("inconclusive") or self.doubts or any(each.cause for each in self.tests))

    def write(self, path: Path) -> None:
        write_redacted(redacted(self), path)


def write_redacted(summary: Summary, path: Path) -> None:
    replace_file(path, msgspec.json.format(msgspec.json.encode(summary)) + b"\n")


def one_of_each_kind(violations: list[Violation]) -> list[Violation]:
    return list({(each.check, each.known_fault): each for each in violations}.values())


def redacted(record: _Record) -> _Record:
    return msgspec.convert(_encodable(redact(msgspec.to_builtins(record))), type(record))


def _encodable(value: Any) -> Any:
    """A failure may quote a file name or output that was not UTF-8, and that must not cost the run its summary."""
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_encodable(item) for item in value]
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def broke_a_promise(attempt: Result | AttemptResult) -> bool:
    return attempt.cause is not None and attempt.cause.is_violation


def combined(tried: Sequence[Result]) -> Result:
    """The last attempt's findings, with the outcome of all and the account of the failure that tells most."""
    failures = [each for each in tried if each.went_wrong]
    result = replace(
        tried[-1],
        outcome=_outcome(tried),
        seconds=round(sum(each.seconds for each in tried), 3),
        attempts=[each.as_attempt() for each in tried],
        tallies=added_up(each.tallies for each in tried),
    )
    if shown := next((each for each in tried if each.outcome == "known-fault"), None):
        result = replace(_with_findings_of(shown, result), known_fault=shown.known_fault, notices=shown.notices)
    if not failures:
        return result
    telling = tried[telling_attempt(tried)]
    result = replace(result, reason=telling.reason, detail=telling.detail, cause=telling.cause, origin=telling.origin)
    return _with_findings_of(telling, result) if broke_a_promise(telling) else result


def _with_findings_of(attempt: Result, result: Result) -> Result:
    verdict = worst([attempt.verdict, result.verdict])
    return replace(result, verdict=verdict, checks=attempt.checks, violations=attempt.violations)


def telling_attempt(tried: Sequence[Result | AttemptResult]) -> int:
    """The place of the first of the gravest."""
    gravity = [(broke_a_promise(each), each.outcome == "failed", each.went_wrong) for each in tried]
    return gravity.index(max(gravity))


def failure_rate(attempts: Sequence[AttemptResult]) -> FailureRate | None:
    """With Wilson's interval, which stays true for few attempts and for no failure at all."""
    runs = sum(each.outcome != "skipped" for each in attempts)
    if not runs:
        return None
    failed = sum(each.went_wrong for each in attempts)
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    middle = failed + z * z / 2
    spread = z * (failed * (runs - failed) / runs + z * z / 4) ** 0.5
    low, high = (round(abs(middle + side * spread) / (runs + z * z), 4) for side in (-1, 1))
    return FailureRate(failed, runs, low, high)


def _outcome(tried: Sequence[Result]) -> Outcome:
    outcomes = [each.outcome for each in tried]
    passes: list[Outcome] = [each for each in ("known-fault", "passed") if each in outcomes]
    if any(map(broke_a_promise, tried)):
        return "failed"
    if any(each.went_wrong for each in tried):
        return "flaky" if passes else "failed" if "failed" in outcomes else "inconclusive"
    return passes[0] if passes else "skipped"
