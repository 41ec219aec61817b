"""Fleets: scaling and rolling out, above all around servers that are in use."""

import pytest


@pytest.mark.pods(4)
def test_fleet_scales_up_and_down(agones):
    fleet = agones.fleet(replicas=1).ready()

    assert len(fleet.scale(4).settled().servers("Ready")) == 4
    assert len(fleet.scale(2).settled().servers("Ready")) == 2


def test_fleet_replaces_a_server_that_shuts_down(agones):
    fleet = agones.fleet(replicas=2).ready()
    leaver, stayer = fleet.servers()

    leaver.game.shutdown()
    leaver.gone()

    servers = fleet.settled().servers("Ready")
    assert len(servers) == 2
    assert stayer in servers


def test_scaling_down_spares_allocated_servers(agones):
    fleet = agones.fleet(replicas=3).ready()
    match = agones.allocate(fleet)

    fleet.scale(0).settled()

    assert fleet.servers() == [match.server]
    assert match.server.game.echo("still here") == "still here"


def test_scaling_down_spares_reserved_servers(agones):
    fleet = agones.fleet(replicas=2).ready()
    reserved = fleet.servers()[0]
    reserved.game.reserve(seconds=0)
    reserved.becomes("Reserved")

    fleet.scale(0).settled()

    assert fleet.servers() == [reserved]


@pytest.mark.pods(4)
@pytest.mark.parametrize("strategy", ["RollingUpdate", "Recreate"])
def test_rollout_spares_allocated_servers(agones, strategy):
    fleet = agones.fleet(replicas=3, strategy=strategy, labels={"version": "1"}).ready()
    match = agones.allocate(fleet)

    fleet.roll_out(labels={"version": "2"}).settled()

    assert [server.labels["version"] for server in fleet.servers("Ready")] == ["2", "2"]
    assert fleet.servers("Allocated") == [match.server]
    assert match.server.game.echo("still here") == "still here"


def test_rollout_ends_when_the_last_old_match_does(agones):
    fleet = agones.fleet(replicas=2, labels={"version": "1"}).ready()
    match = agones.allocate(fleet)
    fleet.roll_out(labels={"version": "2"}).settled()

    match.server.game.shutdown()
    match.server.gone()

    assert [server.labels["version"] for server in fleet.settled().servers()] == ["2", "2"]
