"""What meets a wait and what does not, on a picture fed by hand."""

import itertools
from contextlib import closing

import pytest

from agonize import WaitFailed
from agonize.history.events import FORMAT, Header
from agonize.record.recorder import Recorder
from agonize.report.environment import environment
from agonize.run.causes import cause_of
from agonize.scenario.fleet import Fleet
from agonize.scenario.server import GameServer
from agonize.scenario.template import Templates
from agonize.scenario.workspace import Workspace
from agonize.triage.readers.old_runs import migrate_case


class Picture:
    def __init__(self, recorder):
        self.workspace = Workspace(None, None, "test", recorder)
        self._versions = itertools.count(1)

    def show(self, watch, name, owner=None, change="modified", **fields):
        metadata = {"name": name, "uid": name, "resourceVersion": str(next(self._versions))}
        metadata["labels"] = {"agones.dev/fleet": "fleet"}
        if owner:
            kind = "GameServer" if watch == "pod" else "GameServerSet"
            metadata["ownerReferences"] = [{"kind": kind, "name": owner, "uid": owner}]
        self.workspace.recorder.changed_object(watch, change, {"metadata": metadata, **fields})
        return self.workspace.world.of_watch(watch)[name]

    def server(self, name, *states, owner=None):
        shown = [self.show("gameserver", name, owner, status={"state": state}) for state in states]
        return GameServer(self.workspace, shown[-1], since=0)

    def fleet(self, replicas, revision=1, **counts):
        status = {"replicas": sum(counts.values())} | {f"{state}Replicas": n for state, n in counts.items()}
        spec = {"replicas": replicas, "template": template(revision) | {"spec": {"args": []}}}
        return Fleet(self.workspace, self.show("fleet", "fleet", spec=spec, status=status), Templates({}, "python"))

    def set(self, name, replicas, revision=1):
        # As Agones copies a template, it drops some empty fields and adds others.
        spec = {"replicas": replicas, "template": template(revision) | {"spec": {"resources": {}}}}
        self.show("gameserverset", name, spec=spec)


def template(revision):
    return {"metadata": {"annotations": {"agonize.dev/template": str(revision)}}}


@pytest.fixture
def picture(tmp_path):
    with closing(Recorder(None, tmp_path / "history.jsonl", Header(FORMAT, "test", 0), checks=())) as recorder:
        yield Picture(recorder)


def complaint(wait, timeout=0):
    with pytest.raises(WaitFailed) as failure:
        wait(timeout=timeout)
    return str(failure.value)


def test_state_that_has_passed_meets_a_wait_but_an_earlier_one_does_not(picture):
    server = picture.server("a", "Ready", "Reserved", "RequestReady")

    server.becomes("Reserved")

    assert "a: Ready > Reserved > RequestReady" in complaint(server.ready)
    picture.server("a", "Ready", "Allocated")
    assert server.ready().state == "Allocated"


@pytest.mark.parametrize(
    ("wait", "state"),
    [
        (lambda server, fleet: server.ready(0), "Starting"),
        (lambda server, fleet: server.listening(0), "Starting"),
        (lambda server, fleet: server.gone(0), "Starting"),
        (lambda server, fleet: server.shows(0, labels={"map": "dust"}), "Starting"),
        (lambda server, fleet: server.pod, "Starting"),
        (lambda server, fleet: fleet.ready(0), "Scheduled"),
        (lambda server, fleet: fleet.gone(0), "Scheduled"),
        (lambda server, fleet: fleet.servers()[0].becomes("Allocated", 0), "Ready"),
        (lambda server, fleet: fleet.servers()[-1].ready(), None),
    ],
)
def test_wait_that_runs_out_gives_its_cause_the_state_that_its_words_used_to(picture, wait, state):
    picture.workspace.wait_limit = 0
    picture.server("a", "Ready"), picture.server("b", "Creating", "Scheduled"), picture.server("d", "Unhealthy")

    with pytest.raises(WaitFailed) as failure:
        wait(picture.server("c", "Creating", "Starting"), picture.fleet(4))

    words = str(failure.value)
    assert migrate_case("", "", "", [(words, words)]).last_states == [state]
    for troubles in ([], [environment("equipment", "a gap")]):
        assert cause_of(failure.value, troubles).last_state == state


def test_misspelt_state_is_refused(picture):
    with pytest.raises(ValueError, match="no state 'ready'"):
        picture.server("a", "Ready").becomes("ready")


def test_hopeless_wait_fails_at_once_with_the_exit_code_and_the_events(picture):
    server = picture.server("a", "Scheduled", "Unhealthy")
    crashed = {"name": "game", "state": {"terminated": {"exitCode": 3, "reason": "Error"}}}
    picture.show("pod", "pod-a", "a", status={"phase": "Failed", "containerStatuses": [crashed]})
    picture.show(
        "event", "e", type="Warning", reason="Unhealthy", message="Issue with pod", involvedObject={"name": "a"}
    )

    message = complaint(server.ready, timeout=9999)

    assert "Gave up waiting for a to become Ready: it is Unhealthy" in message
    assert "game exited with code 3" in message
    assert "Unhealthy: Issue with pod" in message


def test_image_that_cannot_be_pulled_ends_the_wait_of_a_server_and_of_its_fleet(picture):
    picture.set("set", 1)
    server, fleet = picture.server("a", "Scheduled", owner="set"), picture.fleet(1)
    stuck = {"name": "game", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    picture.show("pod", "pod-a", "a", status={"containerStatuses": [stuck]})

    assert "ImagePullBackOff" in complaint(server.ready, timeout=9999)
    assert "ImagePullBackOff" in complaint(fleet.ready, timeout=9999)


def test_fleet_is_ready_when_its_servers_and_its_status_both_are(picture):
    picture.server("a", "Allocated", owner="set")
    picture.server("b", "Scheduled", owner="set")
    fleet = picture.fleet(2, allocated=1)
    assert "has 1 Allocated, 1 Scheduled" in complaint(fleet.ready)

    picture.server("b", "Ready", owner="set")
    assert "its status counts" in complaint(fleet.ready)

    picture.fleet(2, allocated=1, ready=1)
    assert [server.name for server in fleet.ready(timeout=0).servers("Ready")] == ["b"]


def test_rollout_settles_when_only_servers_in_use_are_old(picture):
    picture.set("old", 2)
    picture.server("match", "Allocated", owner="old")
    picture.server("idle", "Ready", owner="old")
    fleet = picture.fleet(2, revision=2, allocated=1, ready=1)
    assert "no GameServerSet has its template" in complaint(fleet.settled)

    picture.set("new", 1, revision=2)
    assert "idle has an old template" in complaint(fleet.settled)

    picture.server("fresh", "Ready", owner="new")
    picture.server("idle", "Shutdown", owner="old")
    assert "idle is still going" in complaint(fleet.settled)

    picture.show("gameserver", "idle", "old", change="deleted")
    assert [server.name for server in fleet.settled(timeout=0).servers()] == ["fresh", "match"]


def test_rollout_that_keeps_its_surge_settles_one_server_higher(picture):
    picture.set("old", 0), picture.set("new", 1, revision=2)
    picture.server("match", "Allocated", owner="old"), picture.server("a", "Ready", owner="new")
    fleet = picture.fleet(2, revision=2, allocated=1, ready=1).settled(timeout=0)

    picture.workspace.gates = {"RollingUpdateSurge": True}
    assert "it should have 3 servers" in complaint(fleet.ready)

    picture.server("b", "Ready", owner="new")
    picture.fleet(2, revision=2, allocated=1, ready=2).ready(timeout=0)
    assert "asks for 1 servers" in complaint(fleet.settled)

    picture.set("new", 2, revision=2)
    fleet.settled(timeout=0)

    picture.show("gameserver", "match", "old", change="deleted")
    picture.fleet(2, revision=2, ready=2).settled(timeout=0)


def test_no_surge_is_kept_for_a_match_of_the_present_template(picture):
    picture.workspace.gates = {"RollingUpdateSurge": True}
    picture.set("set", 1)
    picture.server("match", "Allocated", owner="set")
    picture.fleet(1, allocated=1).settled(timeout=0)

    picture.server("extra", "Ready", owner="set")
    assert "it should have 1 servers" in complaint(picture.fleet(1, allocated=1, ready=1).ready)


def test_scale_down_has_not_settled_before_the_controller_has_seen_it(picture):
    picture.set("set", 1)
    picture.server("match", "Allocated", owner="set")

    assert "asks for 1 servers" in complaint(picture.fleet(0, allocated=1).settled)


def test_shows_compares_only_the_parts_that_it_is_given(picture):
    server = picture.server("a", "Ready")
    picture.show("gameserver", "a", status={"state": "Ready", "lists": {"players": {"capacity": 2, "values": None}}})

    assert server.shows(timeout=0, status={"lists": {"players": {"values": []}}}) == server
    with pytest.raises(WaitFailed, match=r'Last seen: .*"capacity": 2'):
        server.shows(timeout=0, status={"lists": {"players": {"capacity": 3}}})
    with pytest.raises(WaitFailed, match=r'Last seen: .*"map": null'):
        server.shows(timeout=0, labels={"map": "dust"})


def test_stays_fails_in_any_other_state(picture):
    server = picture.server("a", "Ready", "Allocated")

    assert server.stays("Allocated", seconds=0) == server
    with pytest.raises(WaitFailed, match="did not stay Ready"):
        server.stays("Ready", seconds=9999)


def test_has_wants_the_exact_count(picture):
    fleet = picture.fleet(2, ready=2)
    servers = [picture.server(name, "Ready", owner="set") for name in "ab"]

    assert fleet.has(2, "Ready", timeout=0) == servers
    assert "it has 2" in complaint(lambda timeout: fleet.has(1, "Ready", timeout=timeout))
    assert fleet.has(0, "Ready", labels={"version": "2"}, timeout=0) == []


@pytest.mark.parametrize("count", [1, 3])
def test_fleet_has_not_reached_a_size_that_it_is_on_either_side_of(picture, count):
    picture.server("a", "Ready"), picture.server("b", "Allocated"), picture.server("c", "Starting")
    fleet = picture.fleet(3)

    assert "it has 2" in complaint(lambda timeout: fleet.reaches(count, timeout))
    assert fleet.reaches(2, timeout=0) == fleet


def test_a_wait_does_not_look_after_each_event_of_a_flood(picture, monkeypatch):
    recorder, looks = picture.workspace.recorder, []
    monkeypatch.setattr(recorder.changed, "wait", lambda seconds: True)  # there is always another event

    assert not recorder.wait_for(lambda: looks.append(True), timeout=0.5)
    assert len(looks) < 250
