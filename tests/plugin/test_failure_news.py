"""What whole pytest runs print of their failures, with no cluster."""

import pytest
from no_cluster_runs import pytest_in
from rig import summary_of

TESTS = """
import pytest

def in_order(number):
    assert number == 0, "out of\\norder \\x1b[2J"

@pytest.mark.parametrize("number", [0, 1, 2])
def test_asserts(judged, number):
    in_order(number)

@pytest.mark.pods(1)
def test_violates(judged):
    judged.violate()

def test_does_both(judged):
    judged.violate()
    raise ValueError("no moat")

@pytest.mark.known_fault("false-unallocated")
def test_known(judged):
    judged.violate("false-unallocated")

def test_last(judged): pass
"""

AS_AGONIZE_RUN = """
from agonize.plugin.terminal import NoTracebacks

def pytest_addoption(pluginmanager):
    pluginmanager.register(NoTracebacks())
"""


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_a_failure_is_printed_when_it_happens_with_its_file_and_line(tmp_path, workers):
    done = pytest_in(tmp_path, TESTS, workers)

    progress = done.stdout.partition("= FAILURES =")[0]
    for news in (
        'test_asserts[1] at test_it.py:5\n  > assert number == 0, "out of\\norder \\x1b[2J"\n  out of\n  order \\x1b',
        "test_violates at test_it.py:12\n  single-allocation: allocated twice\n",
        'test_does_both at test_it.py:17\n  > raise ValueError("no moat")\n  single-allocation: allocated twice\n',
    ):
        assert f"\nFAILED test_it.py::{news}" in progress
    assert (progress.count("FAILED"), "[100%]" in progress, "\x1b" in done.output) == (4, True, False)
    assert done.tests["violates"]["origin"].items() >= {"file": "test_it.py", "line": 12, "code": ""}.items()
    assert ("): 2 tests failed\n" in done.stdout, "Tests: test_asserts[x2]\n" in done.stdout) == (True, True)


def test_a_call_over_several_lines_is_shown_whole(tmp_path):
    done = pytest_in(tmp_path, "def test_long(judged):\n    int(\n        'ten',\n    )\n")

    assert "test_long at test_it.py:2\n  > int( 'ten', )\n" in done.stdout


def test_a_repeated_failure_is_printed_once_and_tallies_add_up_over_attempts_and_tests(tmp_path):
    done = pytest_in(tmp_path, TESTS, "-k", "asserts", repeat=3)

    assert done.stdout.count("test_asserts[1] at ") == 1
    assert done.tests["asserts[0]"]["tallies"]["single-allocation"] == {
        "judged": 6,
        "skipped": {"a gap hides the answer": 3},
    }
    assert summary_of(tmp_path)["tallies"]["single-allocation"]["judged"] == 18
    assert "\n1 check judged 18 cases, and skipped 9. " in done.stdout


@pytest.mark.parametrize(
    ("options", "tracebacks", "listed"),
    [
        (["-n0"], False, False),
        (["-n1"], False, False),
        (["-rf"], False, True),
        (["--tb=auto"], True, True),
        (["-l"], True, True),
        (["-oaddopts=--tb=short"], True, True),
    ],
)
def test_agonize_run_leaves_tracebacks_to_the_report_unless_they_are_asked_for(tmp_path, options, tracebacks, listed):
    (tmp_path / "as_agonize_run.py").write_text(AS_AGONIZE_RUN)

    done = pytest_in(tmp_path, TESTS, "-pas_agonize_run", "-k", "asserts", *options)

    assert ("= FAILURES =" in done.stdout, "short test summary" in done.stdout) == (tracebacks, listed)
    assert "in_order(number)" in done.tests["asserts[1]"]["detail"]
