"""The page and the last lines of whole pytest runs, with no cluster."""

from no_cluster_runs import pytest_in

from agonize.report.saved import read_run

TESTS = """
import os, signal, pytest
from agonize.run import run

def test_fails(judged): assert False
def test_passes(judged): pass
def test_is_killed(judged): os.kill(os.getpid(), signal.SIGKILL)
def test_stops_pytest(): pytest.exit("enough")
def test_spoils_the_page(judged): run.write_page = None
"""


def test_a_run_ends_with_the_path_of_its_page(tmp_path):
    done = pytest_in(tmp_path, TESTS, "test_it.py", "-k", "fails or passes")

    assert done.stdout.endswith("\nReport: report.html\n")
    assert "test_fails" in (tmp_path / "report.html").read_text()
    assert read_run(tmp_path).repeat == "agonize run test_it.py -k 'fails or passes'"
    assert not (tmp_path / "unfinished.json").exists()


def test_a_killed_run_leaves_what_it_knew(tmp_path):
    pytest_in(tmp_path, TESTS)

    summary = read_run(tmp_path)

    assert (summary.seed, summary.interrupted) == (1, True)
    assert [test.outcome for test in summary.tests] == ["failed", "passed", "inconclusive"]


def test_a_run_that_pytest_gave_up_has_not_passed(tmp_path):
    assert "\nCould not tell: 1 passed" in pytest_in(tmp_path, TESTS, "-k", "passes or stops").stdout


def test_a_page_that_cannot_be_written_does_not_cost_the_verdict(tmp_path):
    done = pytest_in(tmp_path, TESTS, "-k", "spoils")

    assert (done.returncode, "The report could not be written" in done.stdout) == (0, True)
