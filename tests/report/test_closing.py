import io
import threading

import pytest
from saved_runs import MARKUP, write_run

from agonize.checks.base import Tally, Violation
from agonize.checks.evidence import Evidence
from agonize.history.standin import NOT_AGONES
from agonize.plugin.pulse import Pulse
from agonize.report import terminal
from agonize.report.closing import closing_lines
from agonize.report.grouping import grouped_by_cause
from agonize.report.summary import Cause, Origin, Result

REPORT = "Report: reports/a/report.html"


def failure(name, words, line=None, kind="test", cause="assertion", **fields):
    origin = line and Origin("a.py", line, "fleet.ready()", [words, "Last seen: nothing"])
    fields = {"outcome": "failed", "repeat": f"agonize run {name}"} | fields
    return Result(id=f"a.py::{name}", cause=Cause(kind, cause, words), origin=origin, **fields)


def broke(name, check="size", known_fault=None):
    evidence = [Evidence(1.5, "Fleet demo/a reports 2 of 3")]
    violation = Violation(check, "", "demo/a", f"{name} is too small.", evidence, known_fault)
    return failure(name, violation.message, kind="agones", cause=check, violations=[violation])


def test_one_cause_is_one_screen_however_many_tests_it_fails(tmp_path):
    failures = [Result(id=f"test_{number}", outcome="failed", reason=f"{MARKUP}\n" * 50) for number in range(300)]

    lines = closing_lines(write_run(tmp_path, Result(id="a"), *failures, doubts=["gap"], seconds=5), [REPORT], 80)

    assert (lines[0], lines[-1]) == ("1. No cause is known: 300 tests failed", REPORT)
    assert {"Failed: 300 failed, 1 passed, in 5 s.", "  Could not tell, across tests: gap"} <= set(lines)
    assert (len(lines) <= 20, max(map(len, lines)) <= 310, "\x1b" in "".join(lines)) == (True, True, False)


def test_each_cause_has_an_example_with_its_evidence_its_tests_and_a_command(tmp_path):
    waits = [failure(f"w[{number}]", "Waited 90 s for fleet-1 to be ready.", 7) for number in range(3)]
    summary = write_run(tmp_path, *waits, broke("b"), broke("c"), violations=broke("run").violations)

    assert closing_lines(summary, [REPORT], 80)[:14] == [
        "1. Agones broke a guarantee (size): 2 tests failed, across tests",
        "   b is too small.",
        "       1.500 s Fleet a reports 2 of 3",
        "   Tests: b, c",
        "   Repeat: agonize run b",
        "",
        "2. The test's own failure (assertion): 3 tests failed",
        "   a.py:7: fleet.ready()",
        "   Waited 90 s for fleet-1 to be ready.",
        "   Last seen: nothing",
        "   Tests: w[x3]",
        "   Repeat: agonize run w[0]",
        "",
        "Failed: 1 violation across tests, 5 failed, in 0 s.",
    ]


@pytest.mark.parametrize(
    ("one", "other", "causes"),
    [
        (broke("a"), broke("b", "surge"), 2),
        (broke("a"), broke("b", known_fault="rollout-freezes-fleet"), 2),
        (failure("a", "Waited 90 s for red to be ready.", 1), failure("b", "Waited 5 s for f-2 to be ready.", 2), 1),
        (failure("a", "Waited 90 s for red to be ready.", 1), failure("b", "Waited 90 s for red to be gone.", 2), 2),
        (failure("a", "assert 1 == 2", 1), failure("b", "assert 'x' == 'y'", 1), 1),
        (failure("a", "assert 1 == 2", 1), failure("b", "assert 1 == 2", 2), 2),
        (failure("a", "slow", 1, "environment", "starved"), failure("b", "busy", 2, "environment", "starved"), 1),
        (failure("a", "a gap", 1, "environment", "equipment"), failure("b", "died", 2, "environment", "equipment"), 2),
    ],
)
def test_what_counts_as_one_cause(tmp_path, one, other, causes):
    assert len(grouped_by_cause(write_run(tmp_path, one, other))) == causes


def test_very_many_causes_are_cut_short(tmp_path):
    summary = write_run(tmp_path, *(failure(f"t{line}", "assert False", line) for line in range(1, 200)))

    lines = closing_lines(summary, [REPORT], 80)

    assert ("... and 169 more causes" in lines, len(lines) < 100) == (True, True)


@pytest.mark.parametrize(
    ("skipped", "ending"), [({}, "none."), ({"rare": 1, "it was busy": 4}, "5. Most often (b, 4): it was busy.")]
)
def test_one_line_says_how_much_was_judged(tmp_path, skipped, ending):
    summary = write_run(tmp_path, tallies={"a": Tally(1200), "b": Tally(0, skipped), "c": Tally(3)})

    assert closing_lines(summary, [REPORT], 80)[-2] == f"2 checks judged 1,203 cases, and skipped {ending}"


def test_the_last_line_still_says_that_the_stand_in_is_not_agones(tmp_path):
    assert closing_lines(write_run(tmp_path, caveat=NOT_AGONES), [REPORT], 80)[-1] == f"{NOT_AGONES} {REPORT}"


def test_a_long_step_is_not_silent_where_there_is_no_terminal(monkeypatch):
    monkeypatch.setattr(terminal, "_SILENCE", 0.01)
    heard = threading.Event()

    class Output(io.StringIO):
        def write(self, text):
            written = super().write(text)
            if "still at it" in text:
                heard.set()
            return written

    with terminal.TerminalProgress(output := Output()).step("Compiling"):
        assert heard.wait(30)

    assert output.getvalue().startswith("Compiling...\n  still at it after")


def test_the_pulse_names_the_tests_under_way():
    pulse = Pulse()
    for name in "abcde":
        pulse.pytest_runtest_logstart(f"file.py::{name}")
    pulse.pytest_runtest_logfinish("file.py::a")

    assert pulse._line(9).startswith("\n  1 of 9 tests done. Under way: b (")
    assert pulse._line(9).endswith(" and 1 more")
