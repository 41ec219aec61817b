"""Retries, repeats and quarantine in whole pytest runs, with no cluster. tests/standin has them on a real one."""

import datetime
import re
from xml.etree import ElementTree

import pytest
from no_cluster_runs import pytest_in

from agonize.run.retries import MANY_FAILING

TESTS = """
import os, pytest

def test_steady(): assert True
def test_flaky(attempt): print(f"output of {attempt}"); assert attempt > 1
def test_broken(attempt): print(f"output of {attempt}"); assert attempt == 0
def test_violation(judged): judged.number > 1 or judged.violate()
def test_skips_later(attempt): assert attempt > 1; pytest.skip("no more")
def test_skipped(): pytest.skip("never")
def test_crashes_later(attempt): assert attempt > 1; os._exit(1)

@pytest.mark.xfail
def test_expected(): assert False

def test_subtest(attempt, subtests):
    with subtests.test(): assert attempt > 1

@pytest.fixture
def fragile(attempt):
    if attempt == 1: raise ValueError("at set-up")
    yield
    if attempt == 2: raise ValueError("at teardown")

def test_fixture(fragile): assert fragile is None

class TestFresh:
    def test_state(self, attempt, tmp_path):
        assert not vars(self) and not list(tmp_path.iterdir())
        self.used = (tmp_path / "used").touch()
        assert attempt > 1
"""

AFTER_A_VIOLATION = """
import os, unittest, pytest

pytestmark = pytest.mark.usefixtures("violation")

@pytest.fixture
def violation(judged): judged.number > 1 or judged.violate()
@pytest.fixture
def interrupts(): yield; raise KeyboardInterrupt
@pytest.fixture
def crashes(): yield; os._exit(1)
@pytest.fixture(scope="session")
def wide(): yield; raise ValueError

def test_ending_raises(judged): judged.end = lambda **options: judged.number > 1 or pytest.fail("a fault's proof")
def test_evidence_is_lost(judged): judged.save_agones_logs = lambda: open("no/such/folder")
def test_teardown_is_interrupted(interrupts): pass
def test_teardown_crashes(crashes): pass
def test_wide_teardown_fails(wide): pass
def test_wide_teardown_fails_not_reached(wide): pass

class TestOld(unittest.TestCase):
    def test_skipped_by_unittest(self): self.skipTest("too late")
"""

HUNTED = """
import pytest

@pytest.fixture
def untidy(attempt):
    yield
    assert attempt % 4

def test_steady(): assert True
def test_one_in_four(attempt, untidy): assert attempt % 4
def test_violation(judged): judged.number != 3 or judged.violate()
def test_subtest(attempt, subtests):
    with subtests.test(): assert attempt != 3
@pytest.mark.known_fault("false-unallocated")
def test_known(judged): judged.number != 3 or judged.violate("false-unallocated")
def test_skipped(): pytest.skip("never")
"""


@pytest.fixture(scope="module", params=["-n0", "-n2"])
def retried(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("retried")
    done = pytest_in(folder, TESTS, request.param, "-k", "not crashes", "--junitxml=own.xml", retries=2)
    done.folder = folder
    return done


def test_each_test_has_its_outcome_and_all_its_attempts(retried):
    assert retried.outcomes == {
        "steady": ("passed", "passed"),
        "flaky": ("flaky", "failed", "passed"),
        "broken": ("failed", "failed", "failed", "failed"),
        "violation": ("failed", "failed"),
        "skips_later": ("failed", "failed", "skipped"),
        "skipped": ("skipped", "skipped"),
        "expected": ("skipped", "skipped"),
        "subtest": ("failed", "failed"),
        "fixture": ("flaky", "failed", "failed", "passed"),
        "state": ("flaky", "failed", "passed"),
    }


def test_terminal_counts_a_flaky_test_as_no_pass(retried):
    of_pytest = [line for line in retried.stdout.splitlines() if line.startswith("=")][-1]
    counts = {word: int(count) for count, word in re.findall(r"(\d+) (\w+)", of_pytest)}

    # pytest counts the failed subtest besides its test.
    assert counts.items() >= {"failed": 5, "passed": 1, "skipped": 1, "xfailed": 1, "retried": 7, "flaky": 3}.items()


def test_flaky_test_keeps_the_account_of_its_first_failure(retried):
    test = retried.tests["fixture"]

    assert test["cause"] == {"kind": "test", "name": "error", "evidence": "ValueError: at set-up", "last_state": None}
    assert [each["reason"] for each in test["attempts"]] == ["ValueError: at set-up", "ValueError: at teardown", ""]


def test_failure_shows_the_output_of_one_attempt(retried):
    assert [f"\noutput of {number}" in retried.stdout for number in (1, 2, 3)] == [True, False, False]


def test_pytests_own_junit_has_a_test_once_and_says_that_it_was_flaky(retried):
    (case,) = ElementTree.parse(retried.folder / "own.xml").findall(".//testcase[@name='test_flaky']")

    assert case.find("properties/property").attrib == {"name": "outcome", "value": "flaky"}


@pytest.mark.parametrize(("strict", "status"), [(False, 0), (True, 1)])
def test_flaky_test_fails_the_run_only_if_asked_and_exitfirst_lets_it_retry(tmp_path, strict, status):
    done = pytest_in(tmp_path, TESTS, "-xk", "test_flaky", retries=1, fail_on_flaky=strict)

    assert (done.returncode, done.outcomes) == (status, {"flaky": ("flaky", "failed", "passed")})
    assert ("\nE   assert 1 > 1" in done.stdout) == strict


def test_crash_of_a_worker_keeps_the_earlier_attempt(tmp_path):
    done = pytest_in(tmp_path, TESTS, "-n1", "-k", "crashes", "--max-worker-restart=0", retries=5)

    assert done.outcomes == {"crashes_later": ("failed", "failed", "failed")}
    assert "crashed" in done.tests["crashes_later"]["cause"]["evidence"]


def test_workers_count_failing_tests_together(tmp_path):
    tests = "import pytest\n@pytest.mark.parametrize('n', range(14))\ndef test_broken(n): assert False\n"

    done = pytest_in(tmp_path, tests, "--tb=no", "-n2", retries=1)

    assert sum(len(test["attempts"]) == 1 for test in done.tests.values()) >= 15 - MANY_FAILING


def test_retries_stop_while_many_tests_fail_and_not_for_many_flakes(tmp_path):
    tests = (
        "import pytest\n"
        "@pytest.mark.parametrize('n', range(12))\ndef test_flaky(n, attempt): assert attempt > 1\n"
        "@pytest.mark.parametrize('n', range(12))\ndef test_broken(n): assert False\n"
    )

    done = pytest_in(tmp_path, tests, "--tb=no", retries=1)

    assert {done.tests[f"flaky[{n}]"]["outcome"] for n in range(12)} == {"flaky"}
    attempts = [len(done.tests[f"broken[{n}]"]["attempts"]) for n in range(12)]
    assert attempts == [2] * (MANY_FAILING - 1) + [1] * (13 - MANY_FAILING)
    assert done.tests["broken[11]"]["notices"] == ["not tried again, because 12 tests are failing"]


def test_repeat_gives_a_rate_and_a_violation_among_passes_still_fails(tmp_path):
    done = pytest_in(tmp_path, HUNTED, repeat=8, retries=3)

    rates = {name: (test["outcome"], test["failure_rate"]) for name, test in done.tests.items()}
    assert rates == {
        "steady": ("passed", {"failed": 0, "attempts": 8, "low": 0.0, "high": 0.3244}),
        "one_in_four": ("flaky", {"failed": 2, "attempts": 8, "low": 0.0715, "high": 0.5907}),
        "violation": ("failed", {"failed": 1, "attempts": 8, "low": 0.0224, "high": 0.4709}),
        "subtest": ("failed", {"failed": 1, "attempts": 3, "low": 0.0615, "high": 0.7923}),
        "known": ("known-fault", {"failed": 0, "attempts": 8, "low": 0.0, "high": 0.3244}),
        "skipped": ("skipped", None),
    }
    assert done.tests["violation"]["verdict"] == "invalid"
    assert "FAILED test_it.py::test_violation - Failed: single-allocation: allocated twice" in done.stdout
    assert (done.tests["known"]["known_fault"], done.tests["known"]["notices"]) == ("false-unallocated", [])


def test_interrupted_repeat_gives_the_rate_so_far(tmp_path):
    tests = "def test_it(attempt):\n    assert attempt > 1\n    if attempt == 5: raise KeyboardInterrupt\n"

    done = pytest_in(tmp_path, tests, repeat=1000)

    assert done.outcomes == {"it": ("flaky", "failed", "passed", "passed", "passed")}
    assert "failed 1 of 4 attempts" in done.stdout


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("ending_raises or evidence_is_lost or skipped_by_unittest", []),
        ("teardown_is_interrupted", []),
        ("teardown_crashes", ["-n1", "--max-worker-restart=0"]),
        ("wide_teardown_fails", ["-x"]),
    ],
)
def test_nothing_that_happens_after_a_violation_hides_it(tmp_path, name, arguments):
    done = pytest_in(tmp_path, AFTER_A_VIOLATION, "-k", name, *arguments, retries=2)

    assert done.outcomes == dict.fromkeys(name.split(" or "), ("failed", "failed"))
    assert {(test["verdict"], test["cause"]["kind"]) for test in done.tests.values()} == {("invalid", "agones")}
    assert done.returncode in (pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.INTERRUPTED)
    assert "Traceback" not in done.stderr


def test_wide_fixture_that_failed_is_made_anew(tmp_path):
    tests = (
        "import pytest\nmade = []\n"
        "@pytest.fixture(scope='module')\ndef wide(): made.append(1); assert len(made) > 1\n"
        "def test_first(wide): assert len(made) == 2\n"
        "def test_second(wide): assert len(made) == 2\n"
    )

    done = pytest_in(tmp_path, tests, retries=2)

    assert done.outcomes == {"first": ("flaky", "failed", "passed"), "second": ("passed", "passed")}


def quarantine(folder, **days_left):
    (folder / "quarantine.toml").write_text(
        "".join(
            f"[[test]]\nid = 'test_it.py::test_{name}'\nreason = 'known'\n"
            f"until = {datetime.date.today() + datetime.timedelta(days)}\n"
            for name, days in days_left.items()
        )
    )


def test_quarantined_tests_run_and_count_but_do_not_fail_the_run(tmp_path):
    quarantine(tmp_path, broken=1, flaky=1)

    done = pytest_in(tmp_path, TESTS, "-n1", "-k", "test_broken or test_flaky", retries=1, fail_on_flaky=True)

    assert done.returncode == 0
    assert done.outcomes == {"broken": ("failed", "failed", "failed"), "flaky": ("flaky", "failed", "passed")}
    assert done.tests["broken"]["quarantine"].startswith("known (until 20")
    assert "1 quarantined" in done.stdout


def test_quarantine_excuses_no_violation_and_nothing_after_its_last_day(tmp_path):
    quarantine(tmp_path, violation=1, broken=-1)

    done = pytest_in(tmp_path, TESTS, "-k", "test_violation or test_broken")

    assert "= 2 failed," in done.stdout
    assert done.tests["broken"]["notices"][0].startswith("its quarantine ended on 20")


def test_quarantined_failure_proves_no_fix(tmp_path):
    quarantine(tmp_path, fault=1)
    tests = "import pytest\n@pytest.mark.known_fault('false-unallocated')\ndef test_fault(judged): assert False\n"

    assert pytest_in(tmp_path, tests, expect_fixed=["false-unallocated"]).returncode == 3
