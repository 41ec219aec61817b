import os
import subprocess
import sys

import pytest
from reading import PYTEST, Found, prefixed, read

from agonize.errors import BadInput
from agonize.history.standin import NOT_AGONES
from agonize.triage.sources import read_path

TESTS = """
import pytest

@pytest.fixture
def door():
    raise KeyError("latch")

@pytest.fixture
def shut():
    yield
    raise OSError("the door is jammed")

def test_passes():
    print("hello")

def test_raises():
    try:
        {}["a"]
    except KeyError as error:
        raise ValueError("there is no such seat, nor was there ever one in this lobby\\nat all") from error

class TestSeats:
    @pytest.mark.parametrize("name", ["a b - c", "x::y.z"])
    def test_named(self, name):
        print("E   printed")
        assert name == "q"

def test_setup(door): pass
def test_teardown(shut): pass
def test_both(shut): assert 1 == 2

def test_gives_up(): pytest.fail("the lobby never answered", pytrace=False)

def test_seats(subtests):
    with subtests.test(seat=2):
        raise OSError("the seat is bolted down")

@pytest.mark.skip(reason="later")
def test_skips(): pass
"""


def failures(found):
    return sorted((each.test, each.package, each.reason) for each in found.attempts if each.reason), found.packages


@pytest.mark.parametrize("options", ["", "-v", "-q -rA", "-vs --tb=short", "-v -n1 -p xdist", "--tb=native"])
def test_the_terminal_gives_what_the_junit_xml_of_the_same_run_does(tmp_path, options):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_lobby.py").write_text(TESTS)
    (tmp_path / "tests/test_bad.py").write_text("import no_such_module")
    command = [sys.executable, "-m", "pytest", "--continue-on-collection-errors", "--junitxml=junit.xml"]
    environment = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    printed = subprocess.run(
        [*command, *options.split()], cwd=tmp_path, env=environment, capture_output=True, text=True
    )

    found, saved = read(printed.stdout), Found(read_path(tmp_path / "junit.xml"))
    assert failures(found) == failures(saved)
    assert (len(found.signatures), found.source.unread) == (9, [])
    assert found.source.lists_passes == ("-v" in options or "-rA" in options)
    assert "-v" not in options or sorted(found.outcomes) == sorted(saved.outcomes)


def test_two_sessions_in_one_log_are_both_counted():
    assert sorted(read(PYTEST * 2).outcomes) == sorted(read(PYTEST).outcomes * 2)


def test_a_pasted_block_is_enough():
    block = PYTEST[PYTEST.index("____") : PYTEST.index("================= short")]

    assert read(f"It fails:\n```\n{block}```\nE   is for effort\n").signatures == read(PYTEST).signatures


def test_a_message_that_was_cut_to_fit_is_no_reason():
    found = read("FAILED test_a.py::test_cut - OSError: the l...\nFAILED test_a.py::test_whole - OSError: no latch\n")

    assert found.reasons == {"test_cut": "failed without a message (in test_cut)", "test_whole": "OSError: no latch"}


def test_a_rerun_is_a_failed_try():
    found = read("test_a.py::test_door RERUN [100%]\ntest_a.py::test_door PASSED [100%]\n1 passed, 1 rerun in 0.1s\n")

    assert found.outcomes == [("test_door", "failed"), ("test_door", "passed")]


def test_what_pytest_only_counts_is_said_to_be_unread():
    with pytest.raises(BadInput, match=r"holds no tests\. pytest counts tests"):
        read("test_a.py .R.  [100%]\n===== 2 passed, 1 rerun in 0.1s =====\n")
    assert "does not name" in read(PYTEST.replace("1 failed", "2 failed")).source.unread[0]
    assert "cut short" in read(PYTEST.partition("== short")[0]).source.unread[0]


def test_what_agonize_prints_is_named_and_signed_as_in_its_runs():
    found = read(
        "e2e/test_a.py .F\nFAILED e2e/test_a.py::test_mode at e2e/test_a.py:7\n  > assert mode == 'duel'\n"
        "  assert 'arena' == 'duel'\nF\nFAILED e2e/test_a.py::test_once (quarantined) at e2e/test_a.py:9\n"
        f"  single-allocation: a was allocated twice.\n===== 2 failed, 1 passed in 9.0s =====\n"
        f"{NOT_AGONES} See r.html\n"
    )

    assert found.reasons == {
        "e2e/test_a.py::test_mode": "assert 'arena' == 'duel'",
        "e2e/test_a.py::test_once": "a violation of single-allocation",
    }
    assert found.source.standin


@pytest.mark.parametrize("start", ["", "=== RUN   TestPay\n"])
def test_a_banner_in_a_go_test_is_not_pytests(start):
    found = read(
        f"{start}___ Test fixtures ___\n--- FAIL: TestPay (0.01s)\n    a_test.go:3: the till is locked\nFAIL\n"
    )

    assert (found.outcomes, found.reasons) == ([("TestPay", "failed")], {"TestPay": "the till is locked"})


def test_a_session_that_a_go_test_quotes_is_part_of_its_message():
    quoted = prefixed(" " * 8, PYTEST)

    found = read(f"=== RUN   TestSDK\n    a_test.go:3: conformance failed\n{quoted}--- FAIL: TestSDK (0.01s)\nFAIL\n")

    assert found.outcomes == [("TestSDK", "failed")]


@pytest.mark.parametrize(
    ("end", "note"),
    [
        ("test_a.py .FF\n", "cut short"),
        ("test_a.py::test_a PASSED\n!!!!! KeyboardInterrupt !!!!!\n===== 1 passed in 30.03s =====\n", "interrupted"),
    ],
)
def test_a_session_that_was_stopped_is_no_clean_run(end, note):
    found = read(f"--- PASS: TestA (0.00s)\nok  \tarena\t0.1s\n===== test session starts =====\n{end}")

    assert note in found.source.unread[0]


def test_the_closing_list_alone_is_read_behind_a_prefix():
    listed = "FAILED test_a.py::test_a - OSError: the door is jammed\nFAILED test_a.py::test_b - KeyError: 'latch'\n"

    assert failures(read(prefixed("2031-01-02T03:04:05Z ", listed))) == failures(read(listed))
