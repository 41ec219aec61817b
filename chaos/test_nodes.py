"""Nodes and the API server go away with matches under way."""

import pytest

from agonize import Arrivals
from agonize.faults import DrainNode, KillNode, PauseNode, RestartApiServer, RestartNode

pytestmark = [pytest.mark.alone, pytest.mark.disruptive]

SPREAD = {"scheduling": "Distributed"}


@pytest.fixture
def fleet(agones):
    return agones.fleet(replicas=4, fleet_spec=SPREAD).ready()


@pytest.fixture
def matches(agones, fleet):
    return [agones.allocate(fleet).server for _ in range(3)]


@pytest.mark.parametrize("fault", [KillNode, RestartNode])
def test_lost_node_takes_only_its_own_matches(chaos, fleet, matches, fault):
    node = matches[0].node
    elsewhere = [match for match in matches if match.node != node]

    with chaos.inject(fault(node)):
        assert [match for match in matches if match.game.answers()] == elsewhere

    for match in set(matches) - set(elsewhere):
        match.gone()
    assert set(fleet.settled().servers("Allocated")) == set(elsewhere)


def test_matches_outlive_a_short_pause_of_their_node(chaos, fleet, matches):
    with chaos.inject(PauseNode(matches[0].node)):
        assert not matches[0].game.answers()

    assert all(match.game.echo("still here") == "still here" for match in matches)
    assert set(fleet.settled().servers("Allocated")) == set(matches)


def test_drain_spares_matches_unless_they_are_safe_to_evict(agones, chaos, matches):
    node = matches[0].node
    there = {"nodeSelector": {"kubernetes.io/hostname": node}}
    evictable = agones.allocate(agones.server(pod=there, spec={"eviction": {"safe": "Always"}}).ready()).server

    with chaos.inject(DrainNode(node)):
        evictable.pod.gone()

    assert all(match.game.echo("still here") == "still here" for match in matches)
    assert {match.state for match in matches} == {"Allocated"}


def test_api_server_restarts_under_load(agones, stress, chaos, fleet):
    match = agones.allocate(fleet)
    load = stress.load(fleet, Arrivals.constant(1, seconds=300), match_length=0.5)

    with chaos.aim(RestartApiServer(), after=3).landed():
        assert match.server.game.echo("still here") == "still here"

    assert load.stop().outcomes()["allocated"] > 0
    assert match.server in fleet.scale(5).settled().servers("Allocated")
