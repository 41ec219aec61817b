import json
from xml.etree import ElementTree

import pytest

from agonize.checks.base import Violation
from agonize.checks.evidence import Evidence
from agonize.history.events import FORMAT, Gap, Header, SdkCall, Synced, Target
from agonize.history.file import HistoryWriter
from agonize.report.junit import write_junit
from agonize.report.summary import AttemptResult, Result, Summary
from agonize.report.terminal import TerminalProgress
from agonize.report.text import explain_violations, write_timelines

VIOLATION = Violation("single-allocation", "One match a server.", "demo/a", "demo/a went twice", [Evidence(1.5, "so")])
SYSTEM = {"name": "agones", "version": "1.60.0"}


def summary_of(*tests, **fields):
    return Summary(seed=7, cluster="embedded", system=SYSTEM, gates={}, images={}, tests=list(tests), **fields)


@pytest.fixture
def as_json(tmp_path):
    def write(summary):
        summary.write(tmp_path / "summary.json")
        return json.loads((tmp_path / "summary.json").read_bytes())

    return write


@pytest.fixture
def as_junit(tmp_path):
    def write(summary):
        write_junit(summary, tmp_path / "junit.xml")
        return ElementTree.parse(tmp_path / "junit.xml").find("testsuite")

    return write


@pytest.fixture
def timelines(tmp_path):
    """The lines of timeline.txt and of events.txt, without their times."""

    def write(namespace, *events):
        writer = HistoryWriter(tmp_path / "history.jsonl")
        for event in (Header(FORMAT, "test", 0, namespace), *events):
            writer.write(event)
        writer.close()
        write_timelines(tmp_path / "history.jsonl")
        texts = [(tmp_path / name).read_text(encoding="utf-8") for name in ("timeline.txt", "events.txt")]
        return [[line.partition(" s  ")[2] for line in text.splitlines()] for text in texts]

    return write


def assert_holds(found, promised):
    """Fields may be added to what scripts read, but none may go."""
    assert {name: found[name] for name in promised} == promised


def test_the_summary_has_the_promised_shape(as_json):
    known = {"id": "e2e/test_x.py::test_y", "outcome": "failed", "verdict": "invalid", "seconds": 2.4, "history": "h"}

    written = as_json(summary_of(Result(**known, attempts=[AttemptResult("failed", "h")], violations=[VIOLATION])))

    assert_holds(written, {"format": 1, "seed": 7, "cluster": "embedded", "system": SYSTEM})
    assert_holds(written, {"violations": [], "measurements": []})
    [test] = written["tests"]
    assert_holds(test, known | {"known_fault": None, "faults": []})
    [attempt] = test["attempts"]
    assert_holds(attempt, {"outcome": "failed", "history": "h"})
    [violation] = test["violations"]
    assert_holds(violation, {"check": "single-allocation", "object": "demo/a", "message": "demo/a went twice"})


def test_a_failure_that_quotes_undecodable_bytes_still_gets_a_summary(as_json):
    text = b"caf\xc3\xa9 \xff".decode(errors="surrogateescape")

    assert as_json(summary_of(Result(id="t", detail=text)))["tests"][0]["detail"] == "café \\udcff"


@pytest.mark.parametrize(
    ("summary", "failed", "inconclusive"),
    [
        (summary_of(Result(id="t", history="h"), Result(id="u", outcome="skipped")), False, False),
        (summary_of(Result(id="t"), Result(id="u", history="h", outcome="skipped")), False, True),
        (summary_of(Result(id="t", outcome="failed")), True, False),
        (summary_of(Result(id="t", history="h"), violations=[VIOLATION]), True, False),
        (summary_of(Result(id="t", outcome="inconclusive")), False, True),
        (summary_of(Result(id="t", history="h"), doubts=["a gap"]), False, True),
    ],
)
def test_a_run_is_no_better_than_its_tests_or_its_own_history(summary, failed, inconclusive):
    assert (summary.failed, summary.inconclusive) == (failed, inconclusive)


def test_junit_tells_the_outcomes_apart(as_junit):
    outcomes = ("passed", "failed", "inconclusive", "skipped")

    suite = as_junit(summary_of(*(Result(id=f"e2e/test_x.py::{each}", outcome=each, seconds=1.5) for each in outcomes)))

    assert_holds(suite.attrib, {"tests": "4", "failures": "1", "errors": "1", "skipped": "1"})
    assert suite[0].attrib == {"classname": "e2e.test_x", "name": "passed", "time": "1.500"}
    assert {case[0].tag for case in suite} == {"properties"}
    assert [[child.tag for child in case[1:]] for case in suite] == [[], ["failure"], ["error"], ["skipped"]]


def test_markup_and_control_characters_stay_text_in_junit(as_junit):
    markup = '</failure><b a="1">&amp; ]]> é'
    text = markup + "\x00\x1b\udcff\uffff"

    [case] = as_junit(summary_of(Result(id=f"a.py::{text}", outcome="failed", reason=text, detail=text)))

    [properties, failure] = case
    assert properties.tag == "properties"
    assert case.get("name") == failure.get("message") == failure.text == markup + "\ufffd\ufffd\\udcff\ufffd"


@pytest.mark.parametrize(
    ("fields", "tag", "count", "says"),
    [
        ({"violations": [VIOLATION], "doubts": ["a gap"]}, "failure", "failures", "Promise: One match a server."),
        ({"doubts": ["a gap"]}, "error", "errors", "a gap"),
        ({"interrupted": True}, "error", "errors", "interrupted"),
    ],
)
def test_trouble_outside_any_test_turns_junit_red(as_junit, fields, tag, count, says):
    suite = as_junit(summary_of(Result(id="a.py::test"), **fields))

    assert (suite.get("tests"), suite.get(count)) == ("2", "1")
    assert says in suite.find(f"testcase[@name='the whole run']/{tag}").text


def test_many_violations_are_cut_to_ten_and_a_count():
    text = explain_violations([VIOLATION] * 12)

    assert text.count("1.500 s  so") == 10
    assert text.endswith("... and 2 more violations")


def test_a_timeline_leaves_out_routine_and_the_tests_namespace(timelines):
    def call(path, status):
        return SdkCall(Target("GameServer", "demo", "a"), "POST", path, 0, 0, status)

    timeline, _ = timelines("demo", Synced("pod"), call("/ready", 200), call("/health", 200), call("/health", 500))

    assert timeline == [
        "The history of test begins",
        "The game of GameServer a called POST /ready: status 200",
        "The game of GameServer a called POST /health: status 500",
    ]


def test_the_timeline_of_a_whole_run_keeps_its_slashes(timelines):
    timeline, _ = timelines("", Gap("pod", "GET /api failed"))

    assert timeline[-1].endswith("GET /api failed")


def test_kubernetes_events_get_a_line_each_in_a_file_of_their_own(timelines):
    note = {
        "metadata": {"name": "n", "uid": "u", "resourceVersion": "1"},
        "involvedObject": {"kind": "Pod", "name": "a"},
        "type": "Warning",
        "reason": "Failed",
        "message": "no image\ncafé",
    }

    timeline, events = timelines("demo", {"type": "event", "change": "added", "object": note})

    assert timeline == ["The history of test begins"]
    assert events == ["Warning Failed Pod/a: no image café"]


def test_progress_in_a_log_is_plain_lines_on_standard_error(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "0")

    with TerminalProgress().step("Pulling [bold]game:smile:") as report:
        report("half")

    out, err = capsys.readouterr()
    assert out == ""
    assert err.startswith("Pulling [bold]game:smile:...\n  half\n  done in ")
