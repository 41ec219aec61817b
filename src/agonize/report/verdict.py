"""What a run comes to, in a few words, and which of its tests need a look."""

from typing import Literal

from agonize.history.standin import title_of
from agonize.report.summary import CONFIDENCE, Cause, FailureRate, Outcome, Result, Summary
from agonize.report.words import counted

Standing = Literal["failed", "unfinished", "inconclusive", "passed"]

HEADLINES: dict[Standing, str] = {
    "failed": "Failed",
    "unfinished": "Did not finish",
    "inconclusive": "Could not tell",
    "passed": "Passed",
}
EXIT_STATUS: dict[Standing, int] = {"passed": 0, "failed": 1, "unfinished": 3, "inconclusive": 3}
_WHOSE = {"agones": "Agones broke a guarantee", "test": "the test's own failure", "environment": "the environment"}
_OF_THE_TEST = {"game": "the game's own fault", "check-crashed": "a check crashed"}
_GRAVEST_FIRST: tuple[Outcome, ...] = ("failed", "inconclusive", "flaky", "known-fault", "passed", "skipped")


def standing_of(summary: Summary) -> Standing:
    if summary.failed:
        return "failed"
    if summary.interrupted:
        return "unfinished"
    return "inconclusive" if summary.inconclusive else "passed"


def outcomes_in_words(summary: Summary) -> str:
    parts = [f"{counted(len(summary.violations), 'violation')}{' across tests' * bool(summary.tests)}"]
    parts *= bool(summary.violations)
    if summary.exploration:
        parts += [counted(summary.count("failed"), "finding")] * bool(summary.count("failed"))
        parts += [counted(summary.count("known-fault"), "known fault")] * bool(summary.count("known-fault"))
        return f"{', '.join(parts) or 'no finding'} in {counted(summary.trials, 'trial')}"
    for outcome in _GRAVEST_FIRST:
        if number := summary.count(outcome):
            parts.append(counted(number, "known fault") if outcome == "known-fault" else f"{number} {outcome}")
    if excused := sum(test.excused for test in summary.tests):
        parts.append(f"{excused} quarantined")
    return ", ".join(parts) or ("no violation" if summary.verdict == "valid" else "nothing was tested")


def subject_of(summary: Summary) -> str:
    return title_of(summary.system) if summary.system else "an unknown Agones"


def gravest_first(tests: list[Result]) -> list[Result]:
    return sorted(tests, key=gravity)


def gravity(test: Result) -> tuple[bool, int, bool]:
    """Lowest for the gravest."""
    return test.excused, _GRAVEST_FIRST.index(test.outcome), not test.violations


def troubled(summary: Summary) -> list[Result]:
    return gravest_first([test for test in summary.tests if test.went_wrong or test.outcome == "flaky"])


def whose(cause: Cause) -> str:
    if cause.of_a_check:
        return f"your own check failed ({cause.name})"
    return (
        _OF_THE_TEST[cause.name]
        if cause.kind == "test" and cause.name in _OF_THE_TEST
        else f"{_WHOSE[cause.kind]} ({cause.name})"
    )


def cause_in_words(cause: Cause) -> str:
    return f"{whose(cause)}: {cause.evidence}"


def rate_in_words(rate: FailureRate) -> str:
    return (
        f"failed {rate.failed} of {rate.attempts} attempts, {rate.failed / rate.attempts:.1%} "
        f"({CONFIDENCE:.0%} confidence: {rate.low:.1%} to {rate.high:.1%})"
    )


def why(test: Result) -> str:
    return cause_in_words(test.cause) if test.cause else test.reason
