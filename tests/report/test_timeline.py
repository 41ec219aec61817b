"""Which seconds and which values a violation's timeline shows, and what timeline.txt says of a version."""

import pytest
from history_builder import deleted, fleet, server, wait
from pages import Page
from saved_runs import MARKUP, write_history

from agonize.checks.base import Violation
from agonize.checks.evidence import Evidence
from agonize.report.page.drawings import scene_of_violation
from agonize.report.plots.zoom import Zoom, windows_around
from agonize.report.story.story import Story
from agonize.report.text import write_timelines


def holding(count, *guests, open="true"):
    counters = {"rooms": {"count": count, "capacity": 9}, "seats": {"count": 7, "capacity": 1000}}
    lists = {"guests": {"capacity": 4, "values": guests}}
    return server("Ready", counters=counters, lists=lists, labels={"agones.dev/sdk-open": open})


def sized(desired, **status):
    step = fleet(**status)
    step["object"]["spec"] = {"replicas": desired}
    return step


def autoscaler(desired):
    metadata = {"name": "scaler", "namespace": "demo", "uid": "uid-scaler"}
    body = {"metadata": metadata, "spec": {"fleetName": "fleet"}, "status": {"desiredReplicas": desired}}
    return {"type": "fleetautoscaler", "object": body}


@pytest.fixture
def blame(tmp_path):
    def story_and_violation(name, message, *steps, evidence=""):
        write_history(tmp_path / "history.jsonl", *steps)
        story, cited = Story(tmp_path / "history.jsonl", [f"demo/{name}"]), [Evidence(0.1, evidence)]
        return story, Violation("check", "", f"demo/{name}", message, [*cited, Evidence(story.end - 0.1, "")])

    return story_and_violation


def tracks_of(story, violation):
    return {
        track.title: {name: [value for _, value in steps] for name, steps in track.lines.items()}
        for track in story.fields.at_fault(violation, story.lives.all())
    }


ROOMS = {"counter rooms, capacity 9": {"count": [1, 4], "capacity": [9]}}


@pytest.mark.parametrize(
    ("message", "evidence", "tracks"),
    [
        ("Its counter rooms is 4, not 2.", "list guests [] -> [ann]", ROOMS),
        ("A call of /lists/guests:addValue failed.", "", {"list guests, capacity 4": {"value": [(), ("ann",)]}}),
        ("The label open is back.", "", {"label agones.dev/sdk-open": {"value": ["true", "false"]}}),
        ("A write was lost.", "counter rooms 1 -> 4", ROOMS),
        ("It has bedrooms.", "state Ready -> Allocated", {}),
    ],
)
def test_the_value_that_a_violation_names_is_followed(blame, message, evidence, tracks):
    steps = (holding(1), holding(4), holding(4, "ann", open="false"))

    assert tracks_of(*blame("a", message, *steps, evidence=evidence)) == tracks


@pytest.mark.parametrize("name", ["fleet", "scaler"])
def test_a_fleet_and_its_autoscaler_have_their_replicas_followed(blame, name):
    members = (server("Allocated", "a"), server("Ready", "b"), deleted(server("Shutdown", "b")))
    steps = (sized(2), autoscaler(5), *members, sized(3, replicas=2, allocatedReplicas=2))

    assert tracks_of(*blame(name, "It reports 2 Allocated.", *steps)) == {
        "replicas of fleet": {"real": [0, 1, 2, 1], "reported": [0, 2], "desired": [2, 3], "autoscaler": [5]},
        "Allocated servers of fleet": {"real": [0, 1], "reported": [0, 2]},
    }


def test_values_are_drawn_as_text_however_brief_or_strange(blame):
    steps = (holding(1, open=MARKUP), wait(60), holding(400, open="brief"), holding(1, open="x"), holding(1))

    scene = scene_of_violation(*blame("a", "rooms, seats and open", *steps))

    for page in (Page(scene.wide.svg), Page(scene.narrow.svg)):
        assert {"counter rooms, capacity 9", "counter seats, capacity 1000", "1", "7", "+58 s"} <= set(page.texts)
        assert ("<img" in page.text, {"img", "script"} & set(page.tags)) == (True, set())
    assert "400" in Page(scene.wide.svg).texts


def test_a_fleet_with_no_server_still_has_a_timeline(blame):
    assert "replicas of fleet" in Page(scene_of_violation(*blame("fleet", "It is empty.", sized(3))).wide.svg).texts


@pytest.mark.parametrize(
    ("moments", "windows"),
    [
        ([60], [(59.75, 60.25)]),
        ([62, 60], [(59.4, 62.6)]),
        ([0.5, 3, 50], [(0, 4), (49, 51)]),
        ([10, 20, 30, 40, 49], [(9, 11), (19, 21), (29, 31), (39, 50)]),
    ],
)
def test_long_waits_between_the_moments_are_folded(moments, windows):
    assert windows_around(moments) == windows


def test_the_seconds_that_matter_get_most_of_the_width():
    zoom = Zoom([(0, 4), (600, 604)], 1000)

    assert [round(zoom.pixel(time)) for time in (0, 4, 600, 604)] == [0, 440, 560, 1000]
    assert zoom.time(zoom.pixel(300)) == pytest.approx(300)


def test_the_text_timeline_says_what_each_version_changed(tmp_path):
    write_history(tmp_path / "history.jsonl", holding(1), server("Ready", "other"), holding(4))

    write_timelines(tmp_path / "history.jsonl")

    assert "GameServer a is Ready (version 3): counter rooms 1 -> 4\n" in (tmp_path / "timeline.txt").read_text()
