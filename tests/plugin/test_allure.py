"""What allure-pytest writes in whole pytest runs, with no cluster."""

import json
import re

import pytest
from no_cluster_runs import pytest_in

TESTS = """
import pytest
from saved_runs import allocated_twice, write_history

def test_steady(judged): pass
def test_flaky(attempt): assert attempt > 1
def test_broken(attempt): assert attempt == 0
def test_skipped(): pytest.skip("flaky on this cluster")

def test_violation(judged):
    write_history(judged.history, *allocated_twice("a"))
    judged.number > 1 or judged.violate()

@pytest.mark.known_fault("false-unallocated")
def test_known(judged): judged.violate("false-unallocated")
"""

MISHAPS = """
import os, signal
from agonize.report.page import drawings

def test_crashes(judged): os._exit(1)
def test_is_interrupted(judged): os.kill(os.getpid(), signal.SIGINT)

def test_cannot_be_drawn(judged):
    drawings.draw = None
    judged.violate()

def test_has_many_logs(judged):
    (judged.folder / "logs").mkdir()
    for number in range(10, 99):
        (judged.folder / f"logs/arena-{number}.game.log").write_text("a line")
    assert False, "arena-98 is not Ready"
"""


def results_of(folder, *arguments, source=TESTS, **rules):
    """The attempts of each test, in order."""
    pytest_in(folder, source, "--alluredir=allure", *arguments, **rules)
    tests = {}
    for result in sorted((json.loads(each.read_bytes()) for each in folder.glob("allure/*-result.json")), key=_stop):
        tests.setdefault(result["name"].removeprefix("test_"), []).append(result)
    return tests


def _stop(result):
    return result["stop"]


@pytest.fixture(scope="module", params=["-n0", "-n2"])
def run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("allure")
    return folder / "allure", results_of(folder, request.param, retries=1)


def test_each_attempt_is_a_result_and_the_last_has_the_marks(run):
    tests = run[1]

    assert {name: [each["status"] for each in attempts] for name, attempts in tests.items()} == {
        "steady": ["passed"],
        "flaky": ["failed", "passed"],
        "broken": ["failed", "failed"],
        "skipped": ["skipped"],
        "violation": ["failed"],
        "known": ["passed"],
    }
    assert len({each["historyId"] for each in tests["flaky"]}) == 1
    for mark in ("flaky", "known"):
        assert [name for name, each in tests.items() if each[-1].get("statusDetails", {}).get(mark)] == [mark]


def test_each_finding_falls_into_its_category(run):
    folder, tests = run
    categories = json.loads((folder / "categories.json").read_bytes())

    def sorted_into(name):
        message = tests[name][-1]["statusDetails"]["message"]
        return [each["name"] for each in categories if re.fullmatch(each["messageRegex"], message)]

    assert list(map(sorted_into, ("violation", "broken", "flaky", "known"))) == [
        ["Agones broke a guarantee"],
        ["The test's own failure"],
        ["Flaky"],
        ["Known fault of Agones"],
    ]
    assert (sorted_into("skipped"), json.loads((folder / "allurerc.json").read_bytes())) == (
        [],
        {"categories": categories},
    )
    assert "Tested=Agones 1.60.0\n" in (folder / "environment.properties").read_text()


def test_a_violation_has_its_steps_its_history_and_its_timeline(run):
    folder, tests = run
    [result] = tests["violation"]
    attached = {each["name"]: (folder / each["source"]).read_text() for each in result["attachments"]}

    assert [step["name"].split()[0] for step in result["steps"]] == ["Operation", "Fault", "Operation"]
    assert {"history.jsonl", "timeline.txt"} <= attached.keys()
    assert attached["Timeline of a"].startswith("<svg")


def test_a_later_pass_does_not_hide_a_violation_nor_does_one_across_tests_go_unseen(tmp_path):
    tests = results_of(tmp_path, "-k", "violation", repeat=2, expect_fixed=["label-lock-reopens"])

    assert {name: each[-1]["status"] for name, each in tests.items()} == {
        "violation": "failed",
        "the whole run": "broken",
    }


@pytest.mark.parametrize(
    ("arguments", "name", "status"),
    [(["-n1", "-kcrashes"], "it.py::test_crashes", "failed"), (["-kinterrupted"], "the whole run", "broken")],
)
def test_a_run_that_broke_off_does_not_look_passed(tmp_path, arguments, name, status):
    assert results_of(tmp_path, *arguments, source=MISHAPS)[name][-1]["status"] == status


def test_a_failed_drawing_stops_no_test_and_the_logs_of_the_server_at_fault_are_attached(tmp_path):
    tests = results_of(tmp_path, "-kdrawn or logs", source=MISHAPS)

    attached = {name: [each["name"] for each in result["attachments"]] for name, [result] in tests.items()}
    assert "Why attachments are missing" in attached["cannot_be_drawn"]
    assert "arena-98.game.log" in attached["has_many_logs"]
