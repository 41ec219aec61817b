"""Handing out a Fleet's servers."""

import pytest


def test_allocation_hands_out_a_server_that_answers(agones):
    fleet = agones.fleet(replicas=2).ready()

    match = agones.allocate(fleet, spec={"metadata": {"labels": {"mode": "duel"}}})

    assert fleet.servers("Allocated") == [match.server]
    assert (match.address, match.ports) == (match.server.address, match.server.ports)
    assert match.server.labels["mode"] == "duel"
    assert match.server.game.echo("welcome") == "welcome"


def test_exhausted_fleet_refuses_until_it_grows(agones):
    fleet = agones.fleet(replicas=1).ready()
    first = agones.allocate(fleet)

    assert agones.try_allocate(fleet).state == "UnAllocated"

    assert agones.allocate(fleet.scale(2).ready()).server != first.server


def test_server_that_returns_to_ready_is_allocated_again(agones):
    fleet = agones.fleet(replicas=1).ready()
    server = agones.allocate(fleet).server

    server.game.ready()
    server.ready()

    assert agones.allocate(fleet).server == server


@pytest.mark.pods(8)
def test_concurrent_clients_never_share_a_server(agones):
    fleet = agones.fleet(replicas=8).ready()

    answers = agones.allocate_at_once(fleet, clients=24)

    winners = [answer.server.name for answer in answers if answer.allocated]
    assert winners
    assert len(winners) == len(set(winners))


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
