import pytest

from agonize.triage.states import RunOutcome, judge, judge_test

DAY = 86400


def results(marks, commit=None, attempts=1):
    return [RunOutcome(mark, attempts * (mark != "."), day * DAY, commit) for day, mark in enumerate(marks)]


@pytest.mark.parametrize(
    ("marks", "state"),
    [
        ("FFF", "broken"),
        ("....FFF", "broken"),
        (".~.FFF", "broken"),
        ("~", "flaky"),
        ("..~..", "flaky"),
        (".F.F.", "flaky"),
        (".~.F", "flaky"),
        ("....F", "new"),
        ("....FF", "new"),
        ("FFF...", "fixed"),
        ("..FFF...", "fixed"),
        ("F" + "." * 10, "fixed"),
        ("~~~" + "." * 10, "fixed"),
        ("F", "unknown"),
        ("FF", "unknown"),
        ("..F..", "unknown"),
        ("FFF..", "unknown"),
        ("fffff", "unknown"),
    ],
)
def test_the_state_follows_from_the_order_of_runs(marks, state):
    assert judge(results(marks)).state == state


def test_a_rare_flake_is_not_fixed_by_a_gap_that_is_usual_for_it():
    rare = ("~" + "." * 19) * 3

    assert judge(results(rare)).state == "flaky"
    assert judge(results(rare + "." * 45)).state == "fixed"


def test_a_pass_and_a_failure_on_one_commit_are_a_flake():
    assert judge(results(".F", commit="abc"))[:2] == ("flaky", "passed and failed on commit abc")


def test_a_test_that_fails_every_retry_and_has_never_passed_is_broken():
    assert judge(results("F", attempts=3))[:2] == ("broken", "failed all of its 3 attempts")
    assert judge(results("..F", attempts=3)).state == "new"


def test_failing_on_one_product_and_passing_on_another_is_no_flake():
    by_turns = [(day % 2, result) for day, result in enumerate(results("F.F.F.", commit="abc"))]

    assert judge_test(by_turns) == ("broken", "failed its last 3 runs", "FFF", 0)


def test_labels_that_are_no_longer_run_do_not_keep_a_test_broken():
    moved_on = [(int(result.mark == "."), result) for result in results("FFF" + "." * 20)]

    assert judge_test(moved_on).state == "fixed"
