import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import invoke
from reading import PANIC
from triaging_logs import write_logs

from agonize.program.file import Program
from agonize.program.steps.timing import Pause
from agonize.report.junit import write_junit
from agonize.report.summary import AttemptResult, Cause, Result, Summary

ROOT = Path(__file__).parents[2]
REFUSED = "could not reach the game server: dial tcp 10.0.0.{}:7000: connect: connection refused"


def log(number=1, message=REFUSED):
    return (
        f"=== RUN   TestReady\n--- PASS: TestReady (0.{number}0s)\n=== RUN   TestConnect\n"
        + (f"    game_test.go:12: {message.format(number)}\n" if message else "")
        + f"--- {'FAIL' if message else 'PASS'}: TestConnect (3.00s)\n"
        + ("FAIL\nFAIL\te2e\t4.000s\n" if message else "PASS\nok  \te2e\t4.000s\n")
    )


def paste(message=REFUSED):
    return (
        f"Failed again:\n```\n--- FAIL: TestOther (9.00s)\n    game_test.go:12: {message.format(99)}\n```\nRerunning."
    )


def write_run(folder, system="agones"):
    cause = Cause("environment", "image-pull", "the registry refused")
    attempts = [AttemptResult("failed", None, reason="no image", cause=cause), AttemptResult("passed", None)]
    test = Result(id="e2e/test_x.py::test_y", outcome="flaky", attempts=attempts)
    summary = Summary(
        seed=1, cluster="kind", system={"name": system, "version": "1"}, gates={}, images={}, tests=[test]
    )
    Path(folder, "attempts").mkdir(parents=True)
    summary.write(Path(folder, "summary.json"))
    write_junit(summary, Path(folder, "junit.xml"))
    Path(folder, "attempts/game.log").write_text(log(7))


def triage(*arguments, status=0, stdin=None):
    result = invoke("triage", *arguments, input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def report():
    return json.loads(triage("report", "--json").stdout)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("one.log").write_text(log())


@pytest.fixture
def history():
    for day in (1, 2):
        triage("add", "-", "--label=product=autopilot", f"--date=2026-03-0{day}", stdin=log(day))
    triage("add", "-", "--label=product=generic", "--date=2026-03-03", stdin=log(3, None))


def test_parse_gives_each_attempt_and_stores_nothing():
    parsed = json.loads(triage("parse", "one.log", "--json").stdout)

    ready, connect = parsed["attempts"]
    assert ready.items() >= {"test": "TestReady", "package": "e2e", "outcome": "passed", "parent": False}.items()
    assert (ready["signature"], parsed["package_failures"]) == (None, [])
    assert f"{connect['signature']}  {connect['reason']}\n  in TestConnect" in triage("parse", "one.log").stdout
    assert not Path("reports").exists()


def test_a_copy_that_was_saved_in_another_way_changes_nothing():
    triage("add", "one.log")
    before = report()
    Path("copy.gz").write_bytes(gzip.compress(log().replace("\n", "\r\n").encode()))

    assert "Already there: copy.gz, as one.log" in triage("add", "copy.gz", "one.log").stdout
    assert report() == before


def test_an_unreadable_file_is_named_and_does_not_lose_the_others():
    Path("notes.txt").write_text("Nothing to see.\n")

    errors = triage("add", "missing.log", "notes.txt", "one.log", status=2).stderr

    assert "missing.log" in errors
    assert "notes.txt holds no tests" in errors
    assert report()["real"]["failures"] == 1


def test_a_folder_gives_each_run_and_log_once_and_never_our_own_output():
    write_run("reports/nightly/first")
    Path("reports/ci.log").write_text(log())
    Path("reports/notes.txt").write_text("Nothing to see.\n")
    triage("add", "reports")
    before = report()
    for name, command in {
        "a.txt": ["report"],
        "a.md": ["report", "--markdown"],
        "a.json": ["report", "--json"],
    }.items():
        Path("reports", name).write_text(triage(*command, "--html=reports/triage.html").stdout)
    Path("reports/program.json").write_bytes(Program(steps=[Pause(1)]).encoded())
    Path("reports/parsed.json").write_text(triage("parse", "one.log", "--json").stdout)

    assert triage("add", "reports").stdout.endswith(": 2 already there, 1 without tests\n")
    assert report() == before
    assert (before["real"]["runs"], before["real"]["failures"]) == (2, 2)
    assert "environment" in triage("report").stdout


def test_a_runs_junit_file_stands_for_the_run():
    write_run("out", system="standin")

    triage("add", "out/junit.xml", "out")

    assert (report()["real"], report()["standin"]["runs"]) == (None, 1)


def test_a_run_that_never_ended_is_left_out():
    Path("killed/attempts").mkdir(parents=True)
    Path("killed/history.jsonl").write_text('{"type":"history","format":1}\n')
    Path("killed/game.log").write_text(log(2))

    assert "Left out killed" in triage("add", ".").stderr
    assert report()["real"]["runs"] == 1


@pytest.mark.usefixtures("history")
@pytest.mark.parametrize("query", ["one.log", "-", paste(), log(), "TestConnect", "connection refused"])
def test_search_says_how_often_since_when_and_where(query):
    answer = triage("search", query, stdin=paste()).stdout

    assert "seen 2 times, first on 2026-03-01, last on 2026-03-02, only on autopilot" in answer


@pytest.mark.usefixtures("history")
def test_search_finds_an_error_without_its_test_and_with_another_address():
    Path("error.txt").write_text(REFUSED.format(99) + "\n")

    for query in ("-", "error.txt", REFUSED.format(99)):
        assert "seen 2 times" in triage("search", query, stdin=REFUSED.format(99)).stdout
    assert "never seen" in triage("search", "10.9.9.9:7000").stdout


@pytest.mark.usefixtures("history")
@pytest.mark.parametrize(
    "line", [f"other_test.go:3: no match began: {REFUSED.format(9)}", "--- FAIL: TestConnect (9s)"]
)
def test_search_takes_any_one_line_of_a_failure(line):
    assert "seen 2 times" in triage("search", line).stdout.partition("hint")[0]


def test_search_takes_the_first_line_of_a_panic():
    triage("add", "-", stdin=f"--- FAIL: TestPick (0.00s)\n{PANIC}")

    [answer] = json.loads(triage("search", PANIC.splitlines()[0].replace("2", "7"), "--json").stdout)["answers"]

    assert [each["found"]["tests"][0]["test"] for each in answer["seen"]] == ["TestPick"]


def test_a_time_out_pasted_without_its_log_lines_finds_each_state_that_it_was_stuck_in():
    late = "waiting for the lobby: context deadline exceeded"

    def stuck(state):
        polled = f'time="now" level=info msg="Polling" awaitingState=Ready currentState={state} test=TestConnect\n'
        return log(1, late).replace("    game_test", f"{polled}    game_test")

    for state in ("Starting", "Scheduled"):
        triage("add", "-", stdin=stuck(state))

    pasted = triage("search", paste(late)).stdout
    [whole] = json.loads(triage("search", stuck("Starting"), "--json").stdout)["answers"]

    assert "(last seen Starting)\n  seen 1 time" in pasted
    assert "(last seen Scheduled)\n  seen 1 time" in pasted
    assert "never seen" not in pasted
    assert (len(whole["seen"]), len(whole["near"])) == (1, 1)


@pytest.mark.usefixtures("history")
def test_search_takes_text_that_begins_like_an_option():
    assert "seen 2 times" in triage("search", paste().split("```")[1].strip()).stdout


@pytest.mark.usefixtures("history")
def test_search_says_when_its_input_is_among_the_counts():
    assert "The counts include this input" in triage("search", "one.log").stdout
    assert "The counts include this input" not in triage("search", paste()).stdout


@pytest.mark.usefixtures("history")
def test_a_near_match_is_only_a_hint():
    [answer] = json.loads(triage("search", paste(REFUSED.replace("refused", "reset")), "--json").stdout)["answers"]

    assert (answer["seen"], [each["found"]["failures"] for each in answer["near"]]) == ([], [2])


def test_search_does_not_count_the_stand_in_as_real():
    write_run("out", system="standin")
    triage("add", "out")

    assert "never seen before in a real run\n  on the stand-in: seen 1 time" in triage("search", "out").stdout


@pytest.mark.usefixtures("history")
def test_a_linked_issue_is_shown_wherever_its_signature_is():
    triage("link", report()["real"]["signatures"][0]["signature"], "https://example.com/7")

    for command in (["report"], ["report", "--markdown"], ["search", "one.log"]):
        assert "https://example.com/7" in triage(*command).stdout


@pytest.mark.usefixtures("history")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["parse", "-", "--json"], "standard input holds no tests"),
        (["add", "one.log", "--label=autopilot"], "KEY=VALUE"),
        (["add", "one.log", "--commit=a b"], "--commit takes"),
        (["add", "one.log", "--db=one.log/db"], "Cannot use one.log/db"),
        (["report", "--db=other.db"], "no triage database at other.db"),
        (["report", "--html=reports/triage.db"], "is the database"),
        (["report", "--html=reports"], "Cannot write reports"),
        (["search", "missing.log"], "no file missing.log"),
        (["search", "one.log", "one.log"], "Give one file"),
        (["search", "refused", "--jsno"], "only known options"),
        (["search", " "], "nothing to look for"),
        (["link", "0123", "#1"], "No failure has the signature 0123"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    result = triage(*arguments, status=2, stdin="")

    assert (message in result.stderr, result.stdout) == (True, "")


def test_make_triage_writes_a_page_even_when_there_is_nothing_yet():
    Path("reports").mkdir()
    make = ["make", "-f", ROOT / "Makefile", "INSTALLED=", f"BIN={Path(sys.executable).parent}", "triage"]

    done = subprocess.run(make, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)

    assert (done.returncode, "There are no runs" in done.stdout) == (0, True)
    assert "There are no runs" in Path("reports/triage.html").read_text()


def test_the_benchmarks_logs_are_read_whole():
    write_logs(Path("logs"), 50)

    triage("add", "logs")

    assert report()["real"]["rate"] == {"failed": 50, "of": 100}
