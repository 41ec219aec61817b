from unittest.mock import Mock

from agonize.scenario.quota import wait_until_in_force

HARD = {"count/gameservers.agones.dev": "2"}
QUOTA = {"metadata": {"name": "quota-1"}, "spec": {"hard": HARD}}


def test_quota_that_was_counted_before_its_kind_was_known_is_made_again(monkeypatch):
    monkeypatch.setattr("agonize.cluster.progress.time.sleep", lambda seconds: None)
    unseen, too_early, counted = {}, {"hard": HARD}, {"hard": HARD, "used": HARD}
    kube = Mock(get=Mock(side_effect=[QUOTA | {"status": status} for status in (unseen, too_early, counted)]))

    wait_until_in_force(kube, "test", QUOTA)

    assert [call[0] for call in kube.method_calls] == ["get", "get", "delete", "create", "get"]


def test_changed_quota_is_in_force_once_its_status_has_the_new_limits(monkeypatch):
    monkeypatch.setattr("agonize.cluster.progress.time.sleep", lambda seconds: None)
    statuses = [{"hard": limits, "used": HARD} for limits in ({"count/gameservers.agones.dev": "1"}, HARD)]
    kube = Mock(get=Mock(side_effect=[QUOTA | {"status": status} for status in statuses]))

    wait_until_in_force(kube, "test", QUOTA)

    assert [call[0] for call in kube.method_calls] == ["get", "get"]
