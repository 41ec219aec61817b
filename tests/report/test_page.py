"""What a run's page says. test_in_a_browser.py sees how it shows."""

import json
import time
from xml.etree import ElementTree

import pytest
from command_line import invoke
from fault_steps import component_pod
from history_builder import CUT, fleet, pod, server, wait
from pages import Page
from saved_runs import (
    MARKUP,
    allocated_twice,
    attempt,
    measured,
    scaled_under_load,
    write_history,
    write_log,
    write_run,
)

from agonize.checks.allocation.single import SingleAllocation
from agonize.checks.base import Tally, Violation
from agonize.checks.evidence import Evidence
from agonize.history.objects import REVISION
from agonize.history.standin import NOT_AGONES
from agonize.report.page import figure_groups, page_of
from agonize.report.page.drawings import scene_of_failure, scene_of_violation
from agonize.report.saved import read_run
from agonize.report.story.story import Story
from agonize.report.summary import Cause, Question, Result


def text_of(folder):
    return " ".join(Page(page_of(folder, read_run(folder)).partition("<body>")[2]).text.split())


def assert_in_order(text, *parts):
    place = 0
    for part in parts:
        assert part in text[place:]
        place = text.index(part, place)


def story_of(folder, *steps):
    write_history(folder / "history.jsonl", *steps)
    return Story(folder / "history.jsonl")


def test_the_verdict_comes_first_and_then_all_about_the_violation(tmp_path):
    twice = attempt(tmp_path, "twice", *allocated_twice())
    write_log(tmp_path / "attempts/twice/logs/arena-1.sidecar.log", (1, "long before"), (61.2, "just then"))
    write_run(tmp_path, attempt(tmp_path, "calm", server("Ready")), twice)

    text = text_of(tmp_path)

    assert_in_order(
        text,
        *("Failed 1 failed, 1 passed", "Agones 1.60.0", "CountsAndLists", "embedded, with real nodes", "Seed7"),
        *("test_twice", SingleAllocation.promise, "After a fault: my-kill, aimed at the controller"),
        *("just then", "agonize run e2e/test_it.py::test_twice --seed=7", "test_calm"),
    )
    assert "long before" not in text


def test_a_timeline_is_zoomed_to_the_violation(tmp_path):
    [violation] = attempt(tmp_path, "twice", *allocated_twice()).violations

    scene = scene_of_violation(Story(tmp_path / "attempts/twice/history.jsonl"), violation)

    drawn = Page(scene.wide.svg).texts
    assert {"arena-1", "Allocated", "allocation", "my-kill"} <= set(drawn)
    assert not {"bystander", "Scheduled", "SDK call"} & set(drawn)


def test_a_plot_on_its_own_is_xml_whatever_a_server_is_called(tmp_path):
    scene = scene_of_failure(story_of(tmp_path, server("Ready", f"\uffff{MARKUP}")), "")

    assert "<script>" in "".join(ElementTree.fromstring(scene.wide.alone()).itertext())


def test_a_violation_of_a_fleet_shows_its_busiest_servers(tmp_path):
    idle = [server("Ready", f"idle-{number}") for number in range(8)]
    story = story_of(tmp_path, fleet(), *idle, wait(9), server("Ready", "busy"), server("Shutdown", "busy"))

    scene = scene_of_violation(story, Violation("size", "", "demo/fleet", "too few", [Evidence(story.end - 0.2, "")]))

    assert (scene.wide.title.split()[2], scene.left_out) == ("busy,", 3)


def test_a_history_without_servers_shows_their_pods(tmp_path):
    story = story_of(tmp_path, pod("Pending", "a"), pod("Pending", "b"), pod("Pending", "c"))

    scene = scene_of_violation(story, Violation("ports", "", "demo/a", "demo/a shares a port with demo/b.", []))

    assert [text for text in Page(scene.wide.svg).texts if text.startswith("Pod")] == ["Pod a", "Pod b"]


def test_logs_are_those_of_the_servers_shown_and_what_agones_says_of_them(tmp_path):
    story = story_of(tmp_path, component_pod("controller"), server("Starting", "a-1"), server("Ready", "b-1"))
    write_log(story.logs / "controller.log", *((0.2, f"on {ref}") for ref in ("demo/a-1", "demo/a-10", "other/a-1")))
    write_log(story.logs / "a-1.sidecar.log", (0.1, "panic"), "  its trace", '{"time": [], "message": "odd"}')
    write_log(story.logs / "a-1.game.log", *map(str, range(9)))
    write_log(story.logs / "b-1.sidecar.log", (0.1, "another's"))

    lines = scene_of_failure(story, "Waited for a-1 to be Ready").logs

    assert [line.text for line in lines] == ["panic", "its trace", "odd", "on demo/a-1", *"45678"]


@pytest.mark.parametrize("stamp", [1700000000.1, 1700000000100, "2023-11-14T22:13:20.1", "2023-11-14T23:13:20.1+01:00"])
def test_a_games_log_is_placed_in_time_whatever_its_form_and_the_readers_zone(tmp_path, monkeypatch, stamp):
    story = story_of(tmp_path, server("Starting", "a"))
    story.started = 1700000000
    write_log(story.logs / "a.game.log", "\ufeff" + json.dumps({"time": stamp, "message": "hello"}))

    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        lines = scene_of_failure(story, "a").logs
    time.tzset()

    assert [(round(line.time, 1), line.text) for line in lines] == [(0.1, "hello")]


def test_a_flaky_test_shows_the_attempt_that_failed(tmp_path):
    cause = Cause("test", "assertion", "1 == 2")
    first = attempt(tmp_path, "x", server("Unhealthy", "sick"), outcome="failed", cause=cause, detail="E 1 == 2")
    write_run(tmp_path, [first, attempt(tmp_path, "x-2", server("Ready", "well"), test=first.id)])

    text = text_of(tmp_path)

    assert_in_order(text, "Passed 1 flaky", "1 == 2 (shown below)", "E 1 == 2", "sick")
    assert "well" not in text.partition("Checks")[0]


def test_scaling_and_load_are_drawn_with_their_units_budgets_and_baseline(tmp_path):
    held = {"budgets": {"allocation.p99": ["p99 <= 2s"]}, "baseline": {"allocation.p99": 0.5}}
    figures = [measured("allocation.p99", 0.05), measured("allocation.p50", float("nan"))]
    write_run(tmp_path, attempt(tmp_path, "load", *scaled_under_load(), measurements=figures, **held))

    assert_in_order(
        text_of(tmp_path),
        *("servers", "real", "reported", "desired", "Time in each state", "Starting", "allocations / s", "offered"),
        *("latency (s", "p99 budget 2 s", "p99 baseline 0.5 s", "requests / s", "refused", "under a fault"),
        "p990.05 s<= 2s 0.5 s",
    )


def test_the_figures_that_broke_a_budget_or_fell_behind_are_marked():
    values = {"over": 3, "within": 2, "unmeasured": None, "behind": 9, "abreast": 1, "free": 99}
    timing = [f"{name} is too much" for name in ("over", "unmeasured", "behind")]
    test = Result(id="t", measurements=[measured(*each) for each in values.items()], timing=timing)
    test.budgets = {name: [f"{name} <= 2000ms"] for name in ("over", "within", "unmeasured")}
    test.baseline = {"behind": 1, "abreast": 1}

    assert [row.figure for row in figure_groups(test)[""] if row.broken] == ["over", "unmeasured", "behind"]


def test_what_is_drawn_is_what_was_recorded(tmp_path):
    story = story_of(tmp_path, *scaled_under_load(requests=4))
    totals = story.scaling.totals()

    assert (totals.desired.last, totals.reported["live"].last, totals.real["Ready"].last) == (12, 1, 1)
    assert (list(story.requests.due), list(story.requests.ending)) == ([1, 1.2, 1.4, 1.6], [0, 1, 0, 1])
    assert story.lives.stays() == {"Starting": [pytest.approx(0.1)]}


def test_checks_are_counted_only_where_they_judged_something(tmp_path):
    verdicts = [("valid", "not-checked"), ("invalid", "not-checked"), ("not-checked", "unknown")]
    tests = [
        attempt(tmp_path, str(number), checks={"single-allocation": one, "mine": other})
        for number, (one, other) in enumerate(verdicts)
    ]
    write_run(tmp_path, *tests)

    assert_in_order(
        text_of(tmp_path), "1 of 2 judged something", "2 tests invalid in 1", "mine not checked unknown in 1"
    )


def test_the_page_says_how_often_each_check_judged_and_what_it_skipped(tmp_path):
    tallies = {"single-allocation": Tally(1234, {"rare": 1, MARKUP: 7})}
    write_run(tmp_path, attempt(tmp_path, "x", checks={"single-allocation": "valid"}, tallies=tallies), tallies=tallies)

    assert_in_order(
        text_of(tmp_path),
        *("1 check judged 1,234 cases, and skipped 8", "Checks", "1,234 cases", "7 <img", "1 rare"),
        *("test_x", "Judged 1,234 cases, skipped 8", "single-allocation: 1234; skipped 7: <img"),
    )


def test_a_killed_run_has_the_tallies_of_its_unfinished_tests_too(tmp_path):
    done = attempt(tmp_path, "done", server("Ready"), tallies={"mine": Tally(5)})
    attempt(tmp_path, "cut", server("Starting"), server("Scheduled"), CUT)
    write_run(tmp_path, done, file="unfinished.json")

    tallies = read_run(tmp_path).tallies

    assert (tallies["mine"], tallies["legal-transitions"].judged > 0) == (Tally(5), True)


@pytest.mark.parametrize("summed_up", [True, False])
def test_a_killed_run_is_judged_as_far_as_it_came(tmp_path, summed_up):
    done = attempt(tmp_path, "done", server("Ready"))
    attempt(tmp_path, "twice", *allocated_twice(), CUT)
    with (tmp_path / attempt(tmp_path, "cut", server("Ready"), CUT).history).open("a") as file:
        file.write('{"type":"gameser')
    (tmp_path / "attempts/empty").mkdir()
    (tmp_path / "attempts/empty/history.jsonl").touch()
    if summed_up:
        write_run(tmp_path, done, file="unfinished.json")

    outcomes = {test.id.rpartition("_")[2]: test.outcome for test in read_run(tmp_path).tests}

    unknown = "inconclusive"
    assert outcomes == {"done": "passed" if summed_up else unknown, "twice": "failed", "cut": unknown, "empty": unknown}
    text = text_of(tmp_path)
    assert_in_order(text, "Failed", "The run was cut short", "Agones 1.60.0", "arena-1")
    assert ("its outcome was lost" in text) != summed_up


def test_a_killed_run_in_which_nothing_failed_has_not_passed(tmp_path):
    write_run(tmp_path, attempt(tmp_path, "done", server("Ready")), file="unfinished.json")

    assert text_of(tmp_path).startswith("Did not finish")
    assert report(tmp_path / "unfinished.json").stdout.startswith("Did not finish")


def test_a_history_by_itself_gets_a_page(tmp_path):
    write_history(tmp_path / "history.jsonl", *allocated_twice())

    assert_in_order(text_of(tmp_path), "Failed", "The history", SingleAllocation.promise, "arena-1")


@pytest.mark.parametrize(("content", "says"), [(None, "No such file"), ("nonsense\n", "not a history")])
def test_a_lost_history_costs_only_its_pictures(tmp_path, content, says):
    write_run(tmp_path, twice := attempt(tmp_path, "twice", *allocated_twice()))
    (tmp_path / twice.history).write_text(content) if content else (tmp_path / twice.history).unlink()

    assert_in_order(text_of(tmp_path), says, SingleAllocation.promise)


def test_a_history_outside_the_folder_is_not_read(tmp_path):
    twice = attempt(tmp_path, "twice", *allocated_twice())
    twice.history = f"../{twice.history}"
    write_run(tmp_path / "run", twice)

    assert "After a fault" not in text_of(tmp_path / "run")


def test_the_stand_in_is_not_taken_for_agones(tmp_path):
    write_run(tmp_path, system={"name": "standin", "version": "1"}, caveat=NOT_AGONES)

    assert text_of(tmp_path).startswith(NOT_AGONES)


def report(*arguments):
    return invoke("report", *map(str, arguments))


def test_the_command_writes_the_page_and_ends_with_its_path(tmp_path):
    write_run(tmp_path, attempt(tmp_path, "x", outcome="failed", reason=MARKUP))
    summary = tmp_path / "summary.json"
    summary.write_bytes(b"\xef\xbb\xbf" + summary.read_bytes().replace(b"\n", b"\r\n"))

    for arguments, page in (([tmp_path], "report.html"), ([summary, "--html", tmp_path / "a/b.html"], "a/b.html")):
        done = report(*arguments)
        assert (done.exit_code, done.stdout) == (0, f"Failed: 1 failed.\nReport: {tmp_path / page}\n")
        assert "<script" not in (tmp_path / page).read_text()


@pytest.mark.parametrize(
    ("summary", "says"),
    [(None, "not the folder of a run"), ('{"format": 1, "se', "Cannot read"), (json.dumps({"format": 2}), "Upgrade")],
)
def test_what_is_no_run_is_refused(tmp_path, summary, says):
    if summary:
        (tmp_path / "summary.json").write_text(summary)

    done = report(tmp_path)

    assert (done.exit_code, says in done.stderr) == (2, True)


def test_a_rehearsal_is_headed_by_its_question_and_draws_its_versions(tmp_path):
    steps = (server("Ready", name, annotations={REVISION: name}) for name in ("old", "new"))
    asked = {"question": Question(f"Does {MARKUP} roll out?", ["old.yaml"], ["arena:1"]), "answers": ["It does."]}
    write_run(tmp_path, attempt(tmp_path, "rollout", *steps, measurements=[measured("rollout.took", 3)], **asked))

    text = text_of(tmp_path)

    assert_in_order(text, "roll out? Passed", "old.yaml", "arena:1", "It does.", "Old and new servers", "took")
    assert not any(each in text for each in ("test_rollout", "CountsAndLists"))
    assert MARKUP not in page_of(tmp_path, read_run(tmp_path))
