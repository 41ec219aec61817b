"""Nodes and the API server go away with matches under way."""

import pytest

from agonize import Arrivals
from agonize.faults import DrainNode, KillNode, LoseNode, MoveAgones, PauseNode, RestartApiServer, RestartNode

pytestmark = [pytest.mark.alone, pytest.mark.disruptive, pytest.mark.component("gameservers")]
under_load = pytest.mark.usefixtures("nodes", "other_players")


def on(node):
    return {"nodeSelector": {"kubernetes.io/hostname": node}}


@pytest.fixture
def nodes(chaos):
    if len(chaos.nodes) < 2:
        pytest.skip("it needs two nodes")
    return chaos.nodes[:2]


@pytest.fixture
def fleets(agones, nodes):
    """One on each node."""
    return [fleet.ready() for fleet in [agones.fleet(replicas=2, pod=on(node)) for node in nodes]]


@pytest.fixture
def matches(agones, fleets):
    return [agones.allocate(fleet).server for fleet in fleets]


@pytest.mark.parametrize("fault", [KillNode, RestartNode])
@pytest.mark.component("fleets")
@under_load
def test_lost_node_takes_only_its_own_matches(chaos, fleets, matches, fault):
    lost, elsewhere = matches

    with chaos.inject(fault(lost.node)):
        assert (lost.game.answers(), elsewhere.game.echo("still here")) == (False, "still here")

    lost.gone()
    assert [fleet.settled().servers("Allocated") for fleet in fleets] == [[], [elsewhere]]


@under_load
def test_matches_outlive_a_short_pause_of_their_node(chaos, fleets, matches):
    with chaos.inject(PauseNode(matches[0].node)):
        assert not matches[0].game.answers()

    assert all(match.game.echo("still here") == "still here" for match in matches)
    assert [fleet.settled().servers("Allocated") for fleet in fleets] == [[match] for match in matches]


@under_load
def test_drain_spares_matches_unless_they_are_safe_to_evict(agones, chaos, fleets, matches):
    node = matches[0].node
    evictable = agones.allocate(agones.server(pod=on(node), spec={"eviction": {"safe": "Always"}}).ready()).server

    with chaos.inject(drain := DrainNode(node)):
        evictable.pod.gone()
        assert not drain.finished(timeout=3)

    assert drain.blocked_by.keys() == {server.name for server in fleets[0].servers()}
    assert all(match.game.echo("still here") == "still here" for match in matches)
    assert {match.state for match in matches} == {"Allocated"}


@pytest.fixture
def movable_fleet(agones, chaos, nodes):
    """All on the first node, which Agones's own Pods have left."""
    chaos.inject(MoveAgones(nodes[0])).heal()
    wish = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": nodes[:1]}]}
    affinity = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": wish}]}
    return agones.fleet(replicas=3, pod={"affinity": {"nodeAffinity": affinity}}).ready()


@pytest.mark.component("fleets", "allocation")
def test_drain_finishes_under_load_once_players_have_used_up_its_servers(stress, chaos, nodes, movable_fleet):
    with chaos.inject(drain := DrainNode(nodes[0])):
        load = stress.load(movable_fleet, Arrivals.constant(1, seconds=120), match_length=2, then="shutdown")
        assert drain.finished(timeout=90)
        assert load.stop().result()["unanswered"] == 0

    assert len(drain.blocked_by) == 3


@pytest.mark.component("fleets", "allocation")
def test_fleet_is_whole_again_after_its_node_is_lost(agones, stress, chaos, nodes, movable_fleet):
    match = agones.allocate(movable_fleet)

    with chaos.inject(loss := LoseNode(nodes[0])):
        load = stress.load(movable_fleet, Arrivals.constant(0.5, seconds=300), match_length=2)
        assert loss.reacted()
        assert load.stop().result()["unanswered"] == 2

        match.server.gone()
        assert nodes[0] not in {server.node for server in movable_fleet.servers()}


@pytest.mark.needs("queued-writes")
@pytest.mark.component("allocation", "sdk")
def test_api_server_restarts_under_load(agones, stress, chaos):
    fleet = agones.fleet(replicas=4).ready()
    match = agones.allocate(fleet)
    load = stress.load(fleet, Arrivals.constant(1, seconds=300), match_length=0.5)

    with chaos.aim(RestartApiServer(), after=3).landed():
        assert match.server.game.echo("still here") == "still here"

    assert load.stop().outcomes()["allocated"] > 0
    assert match.server in fleet.scale(5).settled().servers("Allocated")
