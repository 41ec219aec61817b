"""What several attempts at one test add up to."""

from collections.abc import Sequence
from statistics import NormalDist

from msgspec.structs import replace

from agonize.checks.base import worst
from agonize.report.summary import AttemptResult, FailureRate, Outcome, Result

CONFIDENCE = 0.95


def blames_agones(attempt: Result | AttemptResult) -> bool:
    return attempt.cause is not None and attempt.cause.kind == "agones"


def combined(tried: Sequence[Result]) -> Result:
    """The last attempt's findings, with the outcome of all and the account of the failure that tells most."""
    failures = [each for each in tried if each.went_wrong]
    result = replace(
        tried[-1],
        outcome=_outcome(tried),
        seconds=round(sum(each.seconds for each in tried), 3),
        attempts=[each.as_attempt() for each in tried],
    )
    if shown := next((each for each in tried if each.outcome == "known-fault"), None):
        result = replace(_with_findings_of(shown, result), known_fault=shown.known_fault, notices=shown.notices)
    if not failures:
        return result
    telling = tried[telling_attempt(tried)]
    result = replace(result, reason=telling.reason, detail=telling.detail, cause=telling.cause)
    return _with_findings_of(telling, result) if blames_agones(telling) else result


def _with_findings_of(attempt: Result, result: Result) -> Result:
    verdict = worst([attempt.verdict, result.verdict])
    return replace(result, verdict=verdict, checks=attempt.checks, violations=attempt.violations)


def telling_attempt(tried: Sequence[Result | AttemptResult]) -> int:
    """The place of the first of the gravest."""
    gravity = [(blames_agones(each), each.outcome == "failed", each.went_wrong) for each in tried]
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
    if any(map(blames_agones, tried)):
        return "failed"
    if any(each.went_wrong for each in tried):
        return "flaky" if passes else "failed" if "failed" in outcomes else "inconclusive"
    return passes[0] if passes else "skipped"
