"""How the faults of each test reach the history of the whole run."""

from contextlib import closing
from types import SimpleNamespace

import pytest
from fault_rig import eventually

from agonize.history.events import FORMAT, Ended, FaultBegun, FaultHealed, FaultLanded, Header, Synced, Victim
from agonize.history.file import read_history
from agonize.run.fault_feed import RunRecorder, announce, announce_restored

BEGUN = FaultBegun("fault-1", "kill-node", "kill", "native", [Victim("Node", name="node-1")])


def recording(folder):
    installation = SimpleNamespace(cluster=SimpleNamespace(folder=folder), secrets_mark=folder / "held-secrets")
    return closing(RunRecorder(None, folder / "run.jsonl", Header(FORMAT, "run", 0), installation))


def history(recorder):
    return list(read_history(recorder.path, warn=pytest.fail))[1:]


@pytest.fixture
def recorder(tmp_path, monkeypatch):
    """It reads the feed only when something else is recorded."""
    monkeypatch.setattr("agonize.run.fault_feed._READ_EVERY", 3600)
    with recording(tmp_path) as made:
        yield made


def test_announced_fault_stands_before_its_effects(recorder, tmp_path):
    announce(tmp_path, "one", BEGUN)
    recorder.changed_object("system-pod", "deleted", {"metadata": {"name": "a", "uid": "a", "resourceVersion": "1"}})

    begun, effect = history(recorder)
    assert (begun.fault, begun.action, begun.victims) == ("one/fault-1", "kill", BEGUN.victims)
    assert effect.gone
    assert begun.time <= effect.time


def test_faults_of_two_tests_are_told_apart_and_none_is_lost_at_the_end(recorder, tmp_path):
    announce(tmp_path, "one", BEGUN)
    announce(tmp_path, "two", BEGUN)
    announce(tmp_path, "one", FaultLanded("fault-1", False, "line\nbreak"))

    recorder.end()

    *faults, end = history(recorder)
    assert [each.fault for each in faults] == ["one/fault-1", "two/fault-1", "one/fault-1"]
    assert (faults[-1].landed, faults[-1].proof, type(end)) == (False, "line\nbreak", Ended)


def test_half_written_line_waits_for_its_end(recorder, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    announce(tmp_path / "elsewhere", "one", BEGUN)
    [written] = (tmp_path / "elsewhere").iterdir()
    line = written.read_bytes()

    with (tmp_path / written.name).open("ab", buffering=0) as feed:
        for part in (line[:30], line[30:]):
            feed.write(part)
            recorder.record(Synced("pod"))

    assert [type(each) for each in history(recorder)] == [Synced, FaultBegun, Synced]


def test_end_of_a_fault_is_recorded_though_nothing_else_happens(tmp_path, monkeypatch):
    monkeypatch.setattr("agonize.run.fault_feed._READ_EVERY", 0.002)
    seen = []

    with recording(tmp_path) as recorder, recorder.listening(seen.append):
        announce(tmp_path, "one", FaultHealed("fault-1", True, 1.0))

        assert [type(each) for each in eventually(lambda: seen)] == [FaultHealed]


def test_faults_of_an_earlier_run_excuse_nothing(tmp_path):
    announce(tmp_path, "earlier", BEGUN)

    with recording(tmp_path) as recorder:
        recorder.end()

    assert [type(each) for each in history(recorder)] == [Ended]


def test_time_of_undoing_is_moved_to_the_runs_clock(recorder, tmp_path):
    announce(tmp_path, "one", FaultHealed("fault-1", True, undone=900.0, time=903.0))

    recorder.end()

    healed, _ = history(recorder)
    assert healed.time - healed.undone == pytest.approx(3, abs=0.5)


def test_restoring_heals_what_a_test_left_open_or_gave_up_on(recorder, tmp_path):
    for test in ("crashed", "gave-up", "healed"):
        announce(tmp_path, test, BEGUN)
    announce(tmp_path, "gave-up", FaultHealed("fault-1", False, 1.0))
    announce(tmp_path, "healed", FaultHealed("fault-1", True, 1.0))

    announce_restored(tmp_path)
    recorder.end()

    healed = [each.fault for each in history(recorder) if isinstance(each, FaultHealed) and each.healed]
    assert healed == ["healed/fault-1", "crashed/fault-1", "gave-up/fault-1"]
