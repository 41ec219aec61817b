"""How retried, repeated and quarantined tests show in the run's status, its JUnit and the terminal."""

from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from agonize.report.closing import flake_lines
from agonize.report.junit import write_junit
from agonize.report.summary import Cause, Result, Summary, combined, failure_rate

PASS = Result(id="a.py::test", history="attempts/second/history.jsonl")
SLOW = Result(
    id="a.py::test",
    outcome="failed",
    history="attempts/first/history.jsonl",
    cause=Cause("environment", "starved", "a load of 70"),
)
DOUBT = replace(SLOW, outcome="inconclusive")
VIOLATION = replace(SLOW, cause=Cause("agones", "single-allocation", "twice"))


def summary_of(*attempts, quarantine=None, strict=False):
    test = replace(combined(attempts), quarantine=quarantine)
    return Summary(seed=1, cluster="kind", system={}, gates={}, images={}, tests=[test], fail_on_flaky=strict)


@pytest.mark.parametrize(
    ("summary", "failed", "tags"),
    [
        (summary_of(SLOW, DOUBT, PASS), False, ["flakyFailure", "flakyError"]),
        (summary_of(SLOW, PASS, strict=True), True, ["failure"]),
        (summary_of(SLOW, PASS, strict=True, quarantine="known"), False, ["flakyFailure"]),
        (summary_of(DOUBT, SLOW, SLOW), True, ["failure", "rerunError", "rerunFailure"]),
        (summary_of(SLOW, quarantine="known"), False, ["skipped", "rerunFailure"]),
        (summary_of(VIOLATION, quarantine="known"), True, ["failure"]),
        (summary_of(SLOW, VIOLATION, PASS), True, ["failure", "rerunFailure"]),
    ],
)
def test_junit_has_every_failed_attempt_and_is_red_just_when_the_run_is(tmp_path, summary, failed, tags):
    write_junit(summary, tmp_path / "junit.xml")

    [case] = ElementTree.parse(tmp_path / "junit.xml").findall(".//testcase")
    assert (summary.failed, [each.tag for each in case if each.tag != "properties"]) == (failed, tags)


def test_terminal_gives_a_flakes_cause_and_where_its_evidence_is():
    assert list(flake_lines([combined([PASS]), combined([SLOW, PASS])])) == [
        "Flaky: a.py::test, 1 of 2 attempts failed",
        "  Attempt 1: the environment (starved): a load of 70",
        "    attempts/first/",
    ]


def test_terminal_gives_a_rate_with_its_counts_and_interval_even_for_no_failure():
    test = combined([PASS] * 20)
    test.failure_rate = failure_rate(test.attempts)

    assert list(flake_lines([test])) == [
        "Passed: a.py::test, failed 0 of 20 attempts, 0.0% (95% confidence: 0.0% to 16.1%)"
    ]


def test_terminal_says_that_a_quarantine_did_not_help_a_violation():
    assert "  Quarantined, which excuses no violation: known" in flake_lines(
        summary_of(VIOLATION, quarantine="known").tests
    )
