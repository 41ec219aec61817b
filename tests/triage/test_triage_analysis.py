import pytest
from stored_runs import DAY, NEW_YEAR, Runs, failed, passed

from agonize.triage.findings import RERUN_SECONDS, Rate
from agonize.triage.records import AttemptRecord, PackageFailure


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path / "triage.db")


def test_a_test_is_rated_by_attempts_and_a_signature_by_the_runs_that_could_have_shown_it(runs):
    runs.add(failed(), failed(), passed())
    runs.add(passed())
    runs.add(AttemptRecord(test="TestA", outcome="skipped"), passed("TestB"))

    real = runs.report().real

    assert (real.tests[0].rate, real.signatures[0].rate, real.rate) == (Rate(2, 4), Rate(1, 2), Rate(2, 5))
    assert (real.tests[0].state, real.tests[0].recent) == ("flaky", "~.")


def test_pasted_failures_are_counted_but_are_in_no_rate(runs):
    runs.add(failed(), passed())
    runs.add(failed(), failed("TestPasted", "s2"), lists_passes=False)

    both, pasted = runs.report().real.tests

    assert (both.failures, both.unrated, both.rate) == (2, 1, Rate(1, 2))
    assert (pasted.failures, pasted.rate, pasted.state) == (1, None, "unknown")


def test_the_costliest_comes_first_and_what_is_fixed_last(runs):
    for _ in range(3):
        runs.add(failed("TestFixed", "fixed", seconds=9000))
    for _ in range(3):
        runs.add(passed("TestFixed"), failed("TestOften", "often", seconds=1))
    runs.add(failed("TestSlow", "slow", seconds=3600), failed("TestOnce", "once"))

    real = runs.report().real

    assert [each.signature for each in real.signatures] == ["slow", "often", "once", "fixed"]
    assert [each.test for each in real.tests] == ["TestSlow", "TestOften", "TestOnce", "TestFixed"]
    assert real.signatures[1].cost == 3 + 3 * RERUN_SECONDS


def test_a_parent_is_not_counted_again_for_its_subtest(runs):
    runs.add(failed("TestA/b"), AttemptRecord(test="TestA", outcome="failed", parent=True))
    runs.add(passed("TestA/b"), passed("TestA", parent=True))

    real = runs.report().real

    assert ([each.test for each in real.tests], real.rate) == (["TestA/b"], Rate(1, 2))


def test_a_parent_that_fails_of_its_own_is_credited_with_its_passes(runs):
    runs.add(passed("TestA/b"), passed("TestA", parent=True))
    runs.add(passed("TestA/b"), failed("TestA"))

    assert runs.report().real.tests[0].rate == Rate(1, 2)


def test_quarantined_failures_are_counted_with_their_causes(runs):
    runs.add(failed(cause="environment", quarantined=True), failed(cause="test", quarantined=True))

    real = runs.report().real

    assert (real.tests[0].quarantined, real.failures) == (True, 2)
    assert real.causes == real.signatures[0].causes == {"environment": 1, "test": 1}


def test_stand_in_runs_are_kept_apart(runs):
    runs.add(passed(), failed("TestB"))
    runs.add(failed(), standin=True)

    report = runs.report()

    assert [(each.test, each.rate) for each in report.real.tests] == [("TestB", Rate(1, 1))]
    assert [(each.test, each.rate) for each in report.standin.tests] == [("TestA", Rate(1, 1))]
    assert report.real.signatures[0].failures == report.standin.signatures[0].failures == 1


def test_only_on_needs_another_value_to_compare_with(runs):
    runs.add(failed(), failed(), labels={"product": "autopilot", "region": "west"})
    runs.add(failed(), labels={"product": "other"}, standin=True)
    assert runs.report().real.signatures[0].only_on == {}

    runs.add(passed(labels={"product": "generic"}), labels={"region": "west"})

    assert runs.report().real.signatures[0].only_on == {"product": "autopilot"}


def test_a_state_names_the_labels_that_it_was_judged_under(runs):
    runs.add(failed(), labels={"product": "autopilot", "region": "west"})
    runs.add(passed(), labels={"product": "generic", "region": "west", "step": "stable"})

    [test] = runs.report().real.tests

    assert (test.recent, test.judged_on) == ("F", {"product": "autopilot", "step": None})
    assert test.only_on == {}  # one failure is bound to be on only one


def test_only_on_names_the_gate_that_differs(runs):
    runs.add(failed(), failed(), labels={"gates": "A=true,B=true"})
    runs.add(passed(labels={"gates": "A=true,B=false"}))

    assert runs.report().real.signatures[0].only_on == {"gate.B": "true"}
    assert runs.report(labels={"gates": "B=false"}).real.rate == Rate(0, 1)


def test_runs_are_in_the_order_of_their_time_and_not_of_their_adding(runs):
    runs.add(failed(excerpt="later"), failed(excerpt="latest"), when=NEW_YEAR + 30 * DAY)
    runs.add(failed(excerpt="earlier"), when=NEW_YEAR)

    [signature] = runs.report().real.signatures

    assert (signature.first.day, signature.last.day, signature.excerpt) == ("2026-01-01", "2026-01-31", "latest")
    assert signature.days == {"2026-01-01": 1, "2026-01-31": 2}


def test_a_signature_is_new_only_against_older_runs(runs):
    runs.add(failed(signature="old"))
    assert not runs.report().real.signatures[0].new

    runs.add(failed(signature="old"), failed(signature="recent"), when=NEW_YEAR + 30 * DAY)

    assert {each.signature: each.new for each in runs.report().real.signatures} == {"old": False, "recent": True}


def test_a_package_failure_is_no_test_and_has_no_rate(runs):
    runs.add(PackageFailure(package="pkg", signature="build", reason="undefined: x"))

    real = runs.report().real

    assert (real.tests, real.signatures) == ([], [])
    assert [(each.failures, each.rate) for each in real.package_failures] == [(1, None)]


def test_a_paste_without_a_package_joins_the_one_test_of_its_name(runs):
    runs.add(failed(package="pkg"))
    runs.add(failed(), lists_passes=False)

    assert [(each.package, each.failures) for each in runs.report().real.tests] == [("pkg", 2)]


def test_a_report_can_be_narrowed_by_day_and_by_label(runs):
    for product in ("generic", "autopilot", "generic"):
        runs.add(failed(), labels={"product": product})

    assert runs.report(since="2026-01-02").real.failures == 2
    assert runs.report(since="2026-01-02", labels={"product": "generic"}).real.failures == 1
    assert runs.report(labels={"product": "other"}).real is None
