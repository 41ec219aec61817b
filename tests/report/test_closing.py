import io
import threading

from saved_runs import MARKUP, write_run

from agonize.history.standin import NOT_AGONES
from agonize.plugin.pulse import Pulse
from agonize.report import terminal
from agonize.report.closing import closing_lines
from agonize.report.summary import Result

REPORT = "Report: reports/a/report.html"


def test_however_much_fails_it_is_one_screen_that_ends_with_the_report(tmp_path):
    failures = [Result(id=f"test_{number}", outcome="failed", reason=f"{MARKUP}\n" * 50) for number in range(300)]

    lines = closing_lines(write_run(tmp_path, Result(id="a"), *failures, doubts=["gap"], seconds=5), [REPORT], 80)

    assert (lines[0], lines[1], lines[-1]) == ("Failed: 300 failed, 1 passed, in 5 s.", "  failed: test_0", REPORT)
    assert (len(lines) <= 20, max(map(len, lines)) <= 80, "\x1b" in "".join(lines)) == (True, True, False)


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
