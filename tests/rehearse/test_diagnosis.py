import pytest
from history_builder import history, pod, server, wait

from agonize.rehearse.diagnosis import Diagnosis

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
