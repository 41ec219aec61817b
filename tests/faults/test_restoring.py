"""What one test leaves to the next: the log of what to undo, and the wait for a healthy cluster."""

from unittest.mock import Mock

import pytest
from fault_rig import HOME, be_patient
from fault_rig import rig as rig

from agonize.cluster.kube import PODS, ApiError
from agonize.cluster.undo import Patch, Reboot, UndoLog
from agonize.errors import Unavailable
from agonize.faults.health import restore

UNCORDON = Patch("/api/v1/nodes/node-1", {"spec": {"unschedulable": None}})


@pytest.fixture
def log(rig):
    return UndoLog(rig.cluster)


def complaint(rig):
    with pytest.raises(Unavailable, match="It has not recovered from the faults of an earlier test") as failure:
        restore(rig.installation, rig.api)
    assert UndoLog(rig.cluster).disturbed
    return str(failure.value)


def test_another_process_undoes_what_is_noted_and_not_struck_once(rig, log):
    log.note("a", [UNCORDON, Reboot("node-1")])
    log.note("b", [Reboot("node-2")])
    log.strike("b")
    log.strike("never-noted")

    assert [UndoLog(rig.cluster).play(), UndoLog(rig.cluster).play()] == [True, False]
    assert (rig.api.writes, rig.cluster.restarted) == ([("PATCH", UNCORDON.path, UNCORDON.patch)], ["node-1"])


def test_cluster_is_disturbed_from_the_first_note_until_the_log_is_closed(log):
    assert (log.play(), log.disturbed) == (False, False)

    log.note("a", [])
    log.strike("a")
    assert log.disturbed

    log.close()
    assert not log.disturbed


def test_object_that_is_gone_needs_no_undoing(rig, log):
    rig.api.answers["PATCH", UNCORDON.path] = ApiError(404, "not found")
    log.note("a", [UNCORDON, Reboot("node-2")])

    assert [log.play(), log.play()] == [True, False]
    assert rig.cluster.restarted == ["node-2"]


def test_undoing_that_fails_stays_noted(rig, log):
    rig.api.answers["PATCH", UNCORDON.path] = Mock(side_effect=[ApiError(503, "busy"), {}])
    log.note("a", [UNCORDON])

    with pytest.raises(ApiError, match="busy"):
        log.play()

    assert [log.play(), log.play()] == [True, False]
    assert len(rig.api.writes) == 2


def test_undisturbed_cluster_is_not_even_looked_at(rig):
    restore(rig.installation, rig.api)

    assert rig.api.requests == []


def test_restoring_undoes_what_was_left_and_waits_for_health(rig, log, monkeypatch):
    be_patient(monkeypatch)
    rig.component("controller", "a", "b", election=True)
    rig.component("extensions", "c")
    rig.lease("controller", "1234", renewed=True)
    webhook = rig.api.answers["POST", "/gameservers"] = Mock(side_effect=[ApiError(500, "no webhook"), {}])
    log.note("a", [Reboot("node-2")])

    restore(rig.installation, rig.api)

    assert (rig.cluster.restarted, webhook.call_count, log.disturbed) == (["node-2"], 2, False)
    assert rig.api.writes == []


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda rig, pod: rig.node("node-2", ready=False), "node-2 not Ready"),
        (lambda rig, pod: rig.remove_pod("a", HOME.namespace), "the extensions has 1 of 2 Pods"),
        (lambda rig, pod: pod["status"].pop("conditions"), "a is not ready"),
        (lambda rig, pod: pod["status"]["containerStatuses"][0].pop("state"), "a is not ready"),
        (lambda rig, pod: pod["metadata"].update(deletionTimestamp="now"), "a is still terminating"),
        (lambda rig, pod: rig.api.objects.pop("/apis/allocation.agones.dev/v1"), "allocation.agones.dev/v1 not found"),
    ],
)
def test_cluster_that_does_not_recover_is_unavailable(rig, log, damage, words):
    damage(rig, rig.component("extensions", "a", "b")[0])
    log.note("a", [])

    assert words in complaint(rig)


def test_undoing_that_keeps_failing_makes_the_cluster_unavailable(rig, log):
    rig.api.answers["PATCH", UNCORDON.path] = ApiError(503, "busy")
    log.note("a", [UNCORDON])

    assert "503: busy" in complaint(rig)


@pytest.mark.parametrize(("holder", "renewed"), [("dead", False), ("", True)])
def test_lease_that_nobody_renews_or_holds_is_not_health(rig, log, monkeypatch, holder, renewed):
    monkeypatch.setattr("agonize.faults.health.RECOVERY_LIMIT", 0.05)
    rig.component("controller", "a", "b", election=True)
    rig.lease("controller", holder, renewed)
    log.note("a", [])

    assert "the controller has no leader" in complaint(rig)


@pytest.mark.parametrize("owned", [True, False])
def test_restarted_pod_is_replaced_only_in_a_cluster_of_our_own(rig, log, owned):
    rig.cluster.owned = owned
    restarted, _ = rig.component("allocator", "a", "b")
    restarted["status"]["containerStatuses"][0]["restartCount"] = 1
    rig.api.answers["DELETE", "/pods/a"] = lambda body: rig.component("allocator", "a", "b") and {}
    log.note("a", [])

    restore(rig.installation, rig.api)

    assert rig.api.writes == [("DELETE", PODS.path(HOME.namespace, "a"), None)] * owned
