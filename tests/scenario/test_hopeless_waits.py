"""When the checks end a wait or the settling early, and when they must not. The history's clock is moved by hand."""

import itertools
from contextlib import closing

import pytest

from agonize import WaitFailed
from agonize.checks.base import Check
from agonize.checks.eventual import EventualCheck, Standing
from agonize.checks.judge import judge
from agonize.cluster.kube import ApiError
from agonize.history.events import FORMAT, GameServerSeen, Header, Settled, Synced
from agonize.history.file import HistoryWriter, read_history
from agonize.record.recorder import Recorder
from agonize.scenario import outlook, workspace
from agonize.scenario.fleet import Fleet
from agonize.scenario.server import GameServer


class NothingStuck(EventualCheck):
    name, promise = "nothing-stuck", "No object stays stuck."

    def standings(self):
        for each in (*self.view.servers.values(), *self.view.fleets.values()):
            if "stuck" in each.object.metadata.labels:
                yield Standing(each, f"{each.object.ref} is stuck", (each,), (GameServerSeen,))


class NothingBad(Check):
    name, promise, observes = "nothing-bad", "No server is bad.", (GameServerSeen,)

    def observe(self, event):
        if "bad" in event.object.metadata.labels:
            self.violated(event.object.ref, f"{event.object.ref} is bad.", event)


CHECKS = (NothingStuck, NothingBad)


class Stage:
    """Each turn of a wait takes no real time, and moves the history's clock on by a second."""

    def __init__(self, path, monkeypatch):
        self.clock, self.each_second, self._versions = 0.0, lambda: None, itertools.count(1)
        monkeypatch.setattr(HistoryWriter, "now", lambda _: self.clock)
        for module in (workspace, outlook):
            monkeypatch.setattr(module, "time", self)
        self.recorder = Recorder(None, path, Header(FORMAT, "test", 0), CHECKS)
        self.recorder.record(Synced("gameserver"))
        monkeypatch.setattr(self.recorder, "wait_for", self._wait_for)
        self.workspace = workspace.Workspace(None, None, "demo", self.recorder)

    def monotonic(self):
        return self.clock

    def thread_time(self):
        return 0.0

    def _wait_for(self, reached, timeout):
        if not reached():
            self.clock += max(0, timeout)
            self.each_second()
        return bool(reached())

    def _show(self, watch, name, labels, **fields):
        metadata = {"name": name, "namespace": "demo", "uid": name, "resourceVersion": str(next(self._versions))}
        self.recorder.changed_object(watch, "modified", {"metadata": metadata | {"labels": labels}, **fields})
        return self.workspace.world.of_watch(watch)[name]

    def server(self, name, *marks, fleet="fleet", state="Starting"):
        labels = dict.fromkeys(marks, "") | {"agones.dev/fleet": fleet}
        return GameServer(self.workspace, self._show("gameserver", name, labels, status={"state": state}))

    def fleet(self, *marks):
        return Fleet(self.workspace, self._show("fleet", "fleet", dict.fromkeys(marks, ""), spec={"replicas": 1}), None)

    def complaint(self, wait):
        with pytest.raises(WaitFailed) as failure:
            wait()
        return str(failure.value).partition("\n")[0]

    def settle(self):
        began = self.clock
        self.workspace.settle()
        return self.clock - began

    def final_violations(self):
        self.recorder.record(Settled(0))
        self.recorder.end_here()
        return [(each.check, each.object) for each in judge(read_history(self.recorder.path), CHECKS).violations]


@pytest.fixture
def stage(tmp_path, monkeypatch):
    stage = Stage(tmp_path / "history.jsonl", monkeypatch)
    with closing(stage.recorder):
        yield stage


@pytest.mark.parametrize(("stuck", "waited_on"), [("a", "a"), ("fleet", "a"), ("a", "fleet"), ("fleet", "fleet")])
def test_a_wait_ends_once_its_object_or_a_relative_is_overdue(stage, stuck, waited_on):
    held = {"a": stage.server("a", *["stuck"] * (stuck == "a")), "fleet": stage.fleet(*["stuck"] * (stuck == "fleet"))}

    complaint = stage.complaint(held[waited_on].ready)

    assert complaint.endswith(f": nothing-stuck: demo/{stuck} is stuck, for too long.")
    assert stage.clock == 36
    stage.server("a"), stage.fleet()  # too late
    assert stage.final_violations() == [("nothing-stuck", f"demo/{stuck}")]


def test_a_wait_ends_when_nothing_has_moved_for_a_while_after_a_violation_of_its_object(stage):
    server = stage.server("a", "bad")
    stage.each_second = lambda: stage.clock < 20 and stage.server("a")

    assert stage.complaint(server.ready) == "Gave up waiting for a to become Ready: nothing-bad: demo/a is bad."
    assert stage.clock == 19 + outlook.GRACE


def test_a_wait_gets_a_few_seconds_even_if_its_fleet_has_long_been_overdue(stage):
    stage.fleet("stuck")
    stage.clock = 100
    server = stage.server("a")
    stage.each_second = lambda: stage.clock == 103 and stage.server("a", state="Ready")

    assert server.ready().state == "Ready"


def test_what_is_wrong_with_other_objects_ends_no_wait(stage):
    stage.server("sibling", "bad", "stuck"), stage.server("stranger", "bad", "stuck", fleet="other")

    assert stage.complaint(stage.server("a").ready).startswith("Waited 90 s")


def test_no_wait_ends_early_in_the_scenario_of_a_known_fault(stage):
    stage.workspace.outlook.expects_violations = True

    assert stage.complaint(stage.server("a", "bad", "stuck").ready).startswith("Waited 90 s")


@pytest.mark.parametrize("answers", [True, False])
def test_a_watch_that_may_be_behind_proves_nothing(stage, monkeypatch, answers):
    def catch_up():
        if not answers:
            raise ApiError(503, "away")
        stage.server("a")

    monkeypatch.setattr(stage.recorder, "catch_up", catch_up)

    assert stage.complaint(stage.server("a", "stuck").ready).startswith("Waited 90 s")


@pytest.mark.parametrize("known_fault", [True, False])
def test_settling_ends_once_all_that_is_awaited_is_overdue(stage, known_fault):
    stage.workspace.outlook.expects_violations = known_fault
    stage.server("a", "stuck")

    assert stage.settle() == 36
    assert stage.final_violations() == [("nothing-stuck", "demo/a")]


@pytest.mark.parametrize(("known_fault", "seconds"), [(True, 36), (False, 4)])
def test_settling_is_brief_once_the_test_has_failed_anyway(stage, known_fault, seconds):
    stage.workspace.outlook.expects_violations = known_fault
    stage.server("a", "stuck"), stage.server("b", "bad")

    assert stage.settle() == seconds


def test_a_known_faults_scenario_goes_on_settling_for_what_can_still_come_right(stage):
    stage.workspace.outlook.expects_violations = True
    stage.server("a", "stuck")
    stage.each_second = lambda: stage.clock in (30, 42) and stage.server("b", *["stuck"] * (stage.clock == 30))

    assert stage.settle() == 42
    assert stage.final_violations() == [("nothing-stuck", "demo/a")]


def test_settling_keeps_to_its_limit(stage):
    stage.server("a", "stuck")
    stage.each_second = lambda: stage.server("a", "stuck")

    assert stage.settle() == 45


def test_a_scenario_that_settles_asks_the_judge_only_while_no_event_can_reach_it(stage, monkeypatch):
    held, lock = [], stage.recorder.changed
    monkeypatch.setattr(stage.recorder.judge, "overdue", lambda _: held.append(lock._is_owned()) or [])
    stage.server("a", "stuck")

    stage.settle()

    assert set(held) == {True}


def test_a_costly_look_is_taken_rarely(stage, monkeypatch):
    looks, costs = [], itertools.count(step=0.06)
    monkeypatch.setattr(stage, "thread_time", lambda: next(costs))
    monkeypatch.setattr(stage.recorder.judge, "overdue", lambda time: looks.append(time) or [])

    stage.complaint(stage.server("a").ready)

    assert len(looks) == 5
