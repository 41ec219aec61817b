import itertools
from contextlib import nullcontext
from unittest.mock import MagicMock

import pytest
from history_builder import history, pod, server, wait
from studio import fleet, manifests

from agonize.history.events import GameServerSeen
from agonize.history.objects import REVISION
from agonize.rehearse import studio_fleet
from agonize.rehearse.diagnosis import Diagnosis
from agonize.rehearse.fitting import Fit
from agonize.rehearse.fitting.size import SERVER_COUNT
from agonize.scenario.workspace import WaitFailed

RUNNING = {"running": {}}


def at(state, **options):
    step = server(state, **options)
    step["object"]["spec"] = {"container": "game"}
    return step


def game(state, **options):
    step = pod("Running", **options)
    step["object"]["status"]["containerStatuses"] = [{"name": "game", "state": state}]
    return step


def waiting(reason, message):
    return game({"waiting": {"reason": reason, "message": message}})


def exited(code, reason="Error", **options):
    return game({"terminated": {"exitCode": code, "reason": reason}}, **options)


def unplaced(message):
    step = pod("Pending", node="")
    step["object"]["status"]["conditions"] = [{"type": "PodScheduled", "status": "False", "message": message}]
    return step


def warning(message):
    found = {"metadata": {"name": "note", "uid": "note"}, "involvedObject": {"name": "a"}}
    return {"type": "event", "object": found | {"type": "Warning", "message": message}}


def obstacles(logs, steps):
    diagnosis, events = Diagnosis(logs), history(*steps, wait(20))
    for event in events:
        diagnosis.observe(event)
    return diagnosis.obstacles(events[-1].time)


@pytest.mark.parametrize(
    ("steps", "line"),
    [
        ([at("Scheduled"), waiting("ImagePullBackOff", "no such image")], "image pull: no such image"),
        ([at("Scheduled"), waiting("CreateContainerConfigError", "no secret")], "cannot start: game: no secret"),
        (
            [at("Starting"), unplaced("2 Insufficient cpu. no new claims, preemption: none")],
            "no room: 2 Insufficient cpu.",
        ),
        ([at("Starting"), unplaced("no such claim")], "cannot start: no such claim"),
        ([at("Error"), warning("exceeded quota: small")], "quota: exceeded quota: small"),
        ([at("Creating"), warning("failed quota: must specify cpu")], "quota: failed quota: must specify cpu"),
        ([at("Scheduled"), pod("Pending"), warning("MountVolume: not found")], "cannot start: MountVolume: not found"),
        ([exited(3), at("Unhealthy")], "crash: game in a exited with code 3. Its log ends: two | three | no \\x1b map"),
        ([at("Ready"), exited(137, "OOMKilled")], "crash: game in a exited with code 137 (OOMKilled). Its log ends: t"),
        ([at("Scheduled"), exited(0, "Completed"), at("Shutdown")], "crash: game in a exited with code 0. Its log"),
        ([at("Scheduled"), game(RUNNING)], "no SDK call: a runs, and has not called Ready in 20 s"),
        ([at("Scheduled"), exited(137), warning("Health check failure")], "no SDK call: a never called Ready, and"),
        ([at("Ready"), exited(137), warning("game failed liveness probe")], "failed health checks: a was Ready, and"),
    ],
)
def test_each_cause_is_told_from_its_evidence(tmp_path, steps, line):
    (tmp_path / "a.game.log").write_text("one\ntwo\n\nthree\nno \x1b map\n")

    [obstacle] = obstacles(tmp_path, steps)

    assert str(obstacle).startswith(line)
    assert obstacle.lasting == ("has not called" not in line)


@pytest.mark.parametrize(
    "steps",
    [
        [at("Scheduled"), waiting("ErrImagePull", "once"), game(RUNNING), at("Ready")],
        [at("Scheduled"), game(RUNNING), at("Shutdown"), exited(143, deleting=True)],
        [at("Allocated"), at("Shutdown"), exited(0, "Completed")],
    ],
    ids=["recovered", "scaled down while starting", "match over"],
)
def test_a_sound_server_has_no_obstacle(tmp_path, steps):
    assert obstacles(tmp_path, steps) == []


def stuck_fleet(folder, monkeypatch, steps, tick, ready_timeout=20):
    """A StudioFleet that has seen these steps and no more. Each reading of its clock is `tick` seconds later."""
    listeners, workspace, applier = [], MagicMock(namespace="demo"), MagicMock()
    workspace.read = lambda reader: reader()
    workspace.recorder.wait_for.return_value = False
    workspace.recorder.listening = lambda listener: nullcontext(listeners.append(listener))
    applier.tracked.return_value.view.spec.replicas = 2
    monkeypatch.setattr(studio_fleet, "Applier", lambda _: applier)
    studio = studio_fleet.StudioFleet(workspace, folder, manifests(folder, fleet(2)), Fit(), ready_timeout)
    for step in steps:
        if step["type"] == "gameserver":
            step["object"]["metadata"]["annotations"] = {REVISION: studio.revision}
    events = history(*steps)
    studio.observe = listeners[-1]  # for a test to show it more
    for event in events:
        studio.observe(event)
    workspace.recorder.now.side_effect = itertools.count(events[-1].time, tick)
    return studio


@pytest.mark.parametrize("tick", [0.1, 0.2, 0.3, 0.5, 0.8, 1.0, 2.0])
@pytest.mark.parametrize(("log", "words"), [("no map\n", "Its log ends: no map"), ("", "Its saved log is empty.")])
def test_a_wait_that_ends_on_a_crash_names_it_whenever_it_looks(tmp_path, monkeypatch, tick, log, words):
    (tmp_path / "a.game.log").write_text(log)
    studio = stuck_fleet(tmp_path, monkeypatch, [at("Scheduled"), exited(3)], tick)

    with pytest.raises(WaitFailed) as failure:
        studio.wait_until_started()

    assert str(failure.value) == f"No server is Ready. The cause is crash: game in a exited with code 3. {words}"


@pytest.mark.parametrize("state", ["Scheduled", "Unhealthy"])
def test_a_crash_at_the_last_moment_is_named_and_counted(tmp_path, monkeypatch, state):
    studio = stuck_fleet(tmp_path, monkeypatch, [at(state), exited(3)], tick=0, ready_timeout=-1)

    with pytest.raises(WaitFailed, match=r"The cause is crash: game in a exited with code 3\.$"):
        studio.wait_until_started()

    assert [each.kind for each in studio.failures()] == ["crash"]


def test_a_log_that_comes_late_is_waited_for(tmp_path, monkeypatch):
    studio = stuck_fleet(tmp_path, monkeypatch, [at("Scheduled"), exited(3), wait(3)], tick=0)
    logs = iter(["", "", "no map\n"])

    def wait_for(*_):
        (tmp_path / "a.game.log").write_text(next(logs))

    studio.workspace.recorder.wait_for = wait_for

    with pytest.raises(WaitFailed, match="Its log ends: no map"):
        studio.wait_until_started()


def test_a_quota_is_not_blamed_for_a_game_that_never_calls_ready(tmp_path, monkeypatch):
    refusal = warning("exceeded quota: small")
    refusal["object"]["involvedObject"]["name"] = "b"
    steps = [at("Scheduled"), warning("Health check failure"), at("Error", name="b"), refusal]
    studio = stuck_fleet(tmp_path, monkeypatch, steps, tick=0)

    with pytest.raises(WaitFailed, match="The cause is no SDK call: a never called Ready"):
        studio.wait_until_started()


def test_a_crash_with_a_log_is_named_before_one_without(tmp_path):
    (tmp_path / "b.game.log").write_text("no map\n")

    found = obstacles(tmp_path, [at("Unhealthy"), exited(3), at("Unhealthy", name="b"), exited(3, name="b")])

    assert [each.server for each in found] == ["b", "a"]


def test_a_kill_for_missed_health_checks_is_not_called_a_crash_before_its_event(tmp_path, monkeypatch):
    (tmp_path / "a.game.log").write_text("listening\n")
    studio = stuck_fleet(tmp_path, monkeypatch, [at("Scheduled"), exited(137)], tick=0)
    arrivals = iter([[], history(warning("Health check failure"))])

    def wait_for(*_):
        for event in next(arrivals):
            studio.observe(event)

    studio.workspace.recorder.wait_for = wait_for

    with pytest.raises(WaitFailed, match="The cause is no SDK call"):
        studio.wait_until_started()


def test_a_wait_gives_the_obstacle_that_ended_it(tmp_path, monkeypatch):
    studio = stuck_fleet(tmp_path, monkeypatch, [at("Scheduled"), waiting("ImagePullBackOff", "no image")], tick=0)

    in_time, obstacle = studio.wait(lambda: False, 20)

    assert (in_time, str(obstacle)) == (False, "image pull: no image")


def test_a_server_that_starts_while_the_quota_is_read_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(studio_fleet, "_STANDSTILL", -1)
    studio = stuck_fleet(tmp_path, monkeypatch, [at("Scheduled")], tick=0)
    ready = next(event.object for event in history(at("Ready")) if isinstance(event, GameServerSeen))
    one = {SERVER_COUNT: "1"}

    def quotas(_):
        studio.servers = lambda: [ready]
        return [{"metadata": {"name": "small"}, "status": {"hard": one, "used": one}}]

    studio.workspace.kube.items = quotas
    studio.workspace.findings.answers = []

    studio.wait_until_started()

    assert studio.workspace.findings.answers == [
        "The Fleet started only 1 of 2 servers. The cause is quota: small allows 1 GameServers"
    ]
