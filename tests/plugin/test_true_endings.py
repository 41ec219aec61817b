"""Whole pytest runs, with no cluster, that must not end as a pass, as a violation or with a leak."""

import json
from xml.etree import ElementTree

import pytest
from fake_run import context_in, run_of
from no_cluster_runs import pytest_in
from rig import python

from agonize.report.summary import Result

SKIPPING = """
import pytest

@pytest.mark.parametrize("number", range(2))
def test_a(judged, number): pytest.skip("it needs gRPC")
@pytest.mark.skip(reason="not today")
def test_b(judged): pass
def test_asks_for_no_cluster(): pass
"""

FULL_DISK = """
import errno
from agonize.report import summary

def full(*arguments): raise OSError(errno.ENOSPC, "No space left on device")

def test_first(judged): pass
def test_fills_it(judged):
    summary.replace_file = full
    full()
def test_never_begun(judged): pass
"""

LEAKING = """
import allure, os, pytest, warnings
from agonize.history.concealed import CONCEALED

MARK = "Harbour" + "-Lantern-0123456789"

@pytest.fixture
def leaky():
    yield
    raise ValueError(MARK)

def test_it(judged, leaky):
    CONCEALED.add_secrets([MARK.encode()])
    print(MARK, chr(27) + "]0;title", "x" * 300_000)
    warnings.warn(MARK + chr(27) + "]0;title")
    allure.attach(MARK, MARK)
    with allure.step(MARK):
        assert MARK == "something else that is just as long", MARK + chr(27) + "[2J"
"""


def test_a_run_that_judged_nothing_has_not_passed_and_says_why(tmp_path):
    done = pytest_in(tmp_path, SKIPPING)

    assert done.returncode == 3
    for words in ("\nCould not tell: 1 passed, 3 skipped", "\nSkipped 2: it needs gRPC\nSkipped 1: not today\n"):
        assert words in done.stdout
    assert "nothing was judged" in ElementTree.parse(tmp_path / "junit.xml").find(".//error").get("message")
    assert "nothing was judged" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "tests",
    [
        "import pytest\n@pytest.mark.skip(reason='not today')\ndef test_it(): pass\n",
        "import pytest\npytest.skip('not today', allow_module_level=True)\n",
    ],
    ids=["test", "module"],
)
def test_a_run_that_skips_everything_before_it_needs_a_cluster_has_not_passed(tmp_path, tests):
    (tmp_path / "test_it.py").write_text(tests)

    done = python("agonize", "run", "test_it.py", cwd=tmp_path)

    assert (done.returncode, done.stdout.splitlines()[-1]) == (3, "Skipped 1: not today")


@pytest.mark.parametrize(("outcome", "is_unknown"), [("skipped", True), ("passed", False)])
def test_the_saved_verdict_of_a_run_that_judged_nothing_is_unknown(tmp_path, outcome, is_unknown):
    whole = run_of(context_in(tmp_path))
    whole.results["test_it"] = Result(id="test_it", outcome=outcome, history="its/history.jsonl")

    whole.conclude()

    assert (json.loads((tmp_path / "summary.json").read_text())["verdict"] == "unknown") == is_unknown


def test_a_skipped_file_is_among_the_reasons(tmp_path):
    (tmp_path / "test_other.py").write_text("import pytest\npytest.skip('no GPU', allow_module_level=True)\n")

    assert "\nSkipped 1: no GPU\n" in pytest_in(tmp_path, "def test_it(judged): pass").stdout


def test_a_full_disk_stops_the_run_with_one_line_and_keeps_what_was_recorded(tmp_path):
    done = pytest_in(tmp_path, FULL_DISK)

    assert (done.returncode, "Traceback" in done.output, "def test_" in done.output) == (3, False, False)
    assert "No space left on device. What was recorded is in" in done.stdout.splitlines()[-1]
    assert (len(list(tmp_path.glob("attempts/*/history.jsonl"))), (tmp_path / "unfinished.json").exists()) == (2, True)


@pytest.mark.parametrize("workers", [0, 1])
def test_neither_pytest_nor_allure_shows_a_secret_an_escape_or_an_endless_line(tmp_path, workers):
    (allure := tmp_path / "allure").mkdir()
    (allure / "environment.properties").write_text("Team=ours")

    done = pytest_in(tmp_path, LEAKING, f"-n{workers}", "--alluredir=allure", "--showlocals", "--junitxml=theirs.xml")

    saved = [
        *allure.iterdir(),
        *(tmp_path / name for name in ("summary.json", "junit.xml", "report.html", "theirs.xml")),
    ]
    assert [file.name for file in saved if "Harbour-" in file.read_text()] == []
    assert ("Harbour-" in done.output, "\x1b" in done.output, "REDACTED" in done.output) == (False, False, True)
    assert max(map(len, done.output.splitlines())) < 2100
    assert (done.returncode, (allure / "environment.properties").read_text()) == (1, "Team=ours")


def test_a_signal_during_the_last_judging_prints_no_verdict(tmp_path):
    tests = """
from agonize.run import run
def interrupt(*arguments): raise KeyboardInterrupt
def test_it(judged): run.judge = interrupt
"""
    done = pytest_in(tmp_path, tests)

    assert (done.returncode != 0, "Passed" in done.stdout) == (True, False)


UNSUPPORTED = """
import unittest, pytest
from agonize.faults import Unsupported

@pytest.fixture
def lacking(judged): raise Unsupported("no moat")

def test_plain(judged): raise Unsupported("no moat")
def test_fixture(lacking): pass
def test_violating(judged):
    judged.violate()
    raise Unsupported("no moat")

class TestOld(unittest.TestCase):
    def test_case(self): raise Unsupported("no moat")
"""


def test_what_the_cluster_cannot_do_skips_any_kind_of_test_but_hides_no_violation(tmp_path):
    tests = pytest_in(tmp_path, UNSUPPORTED).tests

    assert tests.pop("violating")["outcome"] == "failed"
    assert [(test["outcome"], test["reason"]) for test in tests.values()] == [("skipped", "no moat")] * 3
