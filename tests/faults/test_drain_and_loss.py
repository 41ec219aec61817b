"""A drain and a lost node, beside an API server that is only pretended."""

from unittest.mock import Mock

import pytest
from fault_rig import NAMESPACE, eventually
from fault_rig import rig as rig

from agonize.cluster.kube import NODES, ApiError
from agonize.faults import DrainNode, LoseNode
from agonize.history.events import Invoked

BUDGET = {
    "metadata": {"name": "few-at-a-time"},
    "spec": {"selector": {"matchLabels": {"agonize.dev/game-container": "game"}}},
}


@pytest.fixture
def drain(rig, monkeypatch):
    """Of a node with one server, which a budget protects."""
    monkeypatch.setattr("agonize.faults.drain._RETRY_EVERY", 0.002)
    rig.server("a")
    rig.api.answers["POST", "/eviction"] = ApiError(429, "the budget")
    rig.api.answers["GET", "/poddisruptionbudgets"] = {"items": [BUDGET]}
    fault = DrainNode("node-1")
    fault.site = rig.site
    assert [each.kind for each in fault.choose()] == ["Node"]
    fault.inject()
    yield fault
    fault.undo()


def test_a_drain_that_is_blocked_has_not_recovered_and_says_why(drain):
    assert not drain.finished(0.05)
    assert drain.blocked_by == {"a": "the PodDisruptionBudget few-at-a-time forbids it"}
    assert drain.figures({"recover": 0.33}) == {"finished": 0, "blocked_by": 1, "evicted": 0}


def test_a_drain_keeps_trying_and_records_the_eviction_that_it_had_not_declared(rig, drain):
    rig.api.answers["POST", "/eviction"] = {}
    assert eventually(lambda: drain.figures({})["evicted"])
    assert not drain.finished(0)

    rig.remove_pod("a")

    assert drain.finished(20)
    assert [(each.action, each.target.name) for each in rig.events(Invoked)] == [("delete", "a")]
    assert drain.figures({}).keys() == {"finished", "blocked_by", "evicted", "took"}


def test_a_lost_node_is_removed_once_noticed_and_the_fleet_is_whole_when_its_replacement_is_ready(rig, monkeypatch):
    def server(name, state, node):
        metadata = {"name": name, "namespace": NAMESPACE, "labels": {"agones.dev/fleet": "f"}}
        rig.show("gameserver", {"metadata": metadata, "status": {"state": state, "nodeName": node}})

    monkeypatch.setattr("agonize.faults.node_loss._LOOK_EVERY", 0.002)
    rig.show("fleet", {"metadata": {"name": "f", "namespace": NAMESPACE}, "spec": {"replicas": 1}})
    server("a", "Ready", "node-1")
    loss, rig.cluster.kill_node = LoseNode("node-1"), Mock()
    loss.site = rig.site
    loss.inject()

    assert (loss.reacted(0.05), NODES.path("", "node-1") in rig.api.objects) == (False, True)
    rig.node("node-1", ready=False)
    assert eventually(lambda: NODES.path("", "node-1") not in rig.api.objects)
    for step in (("a", "Unhealthy", "node-1"), ("b", "Scheduled", "node-2")):
        server(*step)
        assert not loss.reacted(0.02)
    server("b", "Ready", "node-2")
    assert loss.reacted(20)
    assert loss.not_ready <= loss.given_up <= loss.figures({})["whole"]
