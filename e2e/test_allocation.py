"""Handing out a Fleet's servers, by every route."""

import pytest


@pytest.mark.pods(1)
def test_allocation_hands_out_a_server_until_there_is_none(agones, route):
    fleet = agones.fleet(replicas=1).ready()
    marks = {"labels": {"mode": "duel"}, "annotations": {"ticket": "7"}}

    match = agones.allocate(fleet, spec={"metadata": marks}, route=route)

    assert (match.address, match.ports) == (match.server.address, match.server.ports)
    assert (match.server.labels["mode"], match.server.annotations["ticket"]) == ("duel", "7")
    assert match.server.game.echo("welcome") == "welcome"
    assert agones.try_allocate(fleet, route=route).state == "UnAllocated"


@pytest.mark.pods(2)
def test_exhausted_fleet_refuses_until_it_grows(agones):
    fleet = agones.fleet(replicas=1).ready()
    first = agones.allocate(fleet)

    assert agones.try_allocate(fleet).state == "UnAllocated"

    assert agones.allocate(fleet.scale(2).ready()).server != first.server


@pytest.mark.pods(6)
def test_concurrent_clients_never_share_a_server(agones):
    fleet = agones.fleet(replicas=6).ready()

    answers = agones.allocate_at_once(fleet, clients=24)

    winners = [answer.server for answer in answers if answer.allocated]
    assert 0 < len(winners) == len(set(winners))


@pytest.mark.pods(0)
def test_concurrent_clients_never_share_a_server_on_any_route(agones, lobby, route):
    lobby(*[{}] * 20)

    answers = agones.allocate_at_once(clients=30, route=route)

    winners = [answer.server for answer in answers if answer.allocated]
    assert 0 < len(winners) == len(set(winners))


@pytest.mark.pods(6)
def test_allocation_racing_with_a_scale_down_loses_no_match(agones):
    fleet = agones.fleet(replicas=6).ready()
    matches = {agones.allocate(fleet).server}

    # An answer comes at the start of the allocator's 500 ms pause, and a scale-down acts some 400 ms
    # after it is asked for. So the next batch of requests meets it.
    fleet.scale(2)
    matches |= {answer.server for answer in agones.allocate_at_once(fleet, clients=5) if answer.allocated}

    assert matches <= set(fleet.scale(0).settled().servers())
    assert all(server.game.echo("still here") == "still here" for server in matches)


# The same with and without the processor.
REFUSALS = {"kubernetes": ("201", "422"), "grpc": ("RESOURCE_EXHAUSTED", "422"), "rest": ("429", "500")}


@pytest.mark.pods(0)
def test_refusals_look_the_same_with_and_without_the_processor(agones, route):
    nonsense = {"metadata": {"labels": {"not a key": "x"}}}

    empty, invalid = agones.try_allocate(route=route), agones.try_allocate(spec=nonsense, route=route)

    assert (empty.state, invalid.allocated) == ("UnAllocated", False)
    assert (empty.code, invalid.code) == REFUSALS[route]
    assert "not a key" in invalid.message


@pytest.mark.pods(0)
@pytest.mark.needs("multi-cluster")
def test_multi_cluster_policy_can_point_at_this_cluster(agones, lobby, route):
    (server,) = lobby({})
    here = {"clusterName": "here", "secretName": "unused", "namespace": agones.namespace}
    # Choosing this one fails, for want of its Secret.
    elsewhere = here | {"clusterName": "elsewhere", "allocationEndpoints": ["127.0.0.1"]}
    agones.allocation_policy({"priority": 1, "weight": 1, "connectionInfo": elsewhere}, labels={"tier": "spare"})
    agones.allocation_policy({"priority": 2, "weight": 1, "connectionInfo": here}, labels={"tier": "main"})

    def through(tier):
        return {"multiClusterSetting": {"enabled": True, "policySelector": {"matchLabels": {"tier": tier}}}}

    assert not agones.try_allocate(spec=through("spare"), route=route).allocated
    assert agones.allocate(spec=through("main"), route=route).server == server
