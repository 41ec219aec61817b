"""Fleets: their size and their status."""

import pytest

from agonize import Refused


@pytest.mark.parametrize("subresource", [False, True], ids=["patch", "subresource"])
def test_fleet_scales_up_and_down(agones, subresource):
    fleet = agones.fleet(replicas=0).settled()

    assert len(fleet.scale(3, subresource=subresource).settled().servers("Ready")) == 3
    assert len(fleet.scale(1, subresource=subresource).settled().servers("Ready")) == 1


def test_scaling_down_spares_allocated_servers(agones):
    fleet = agones.fleet(replicas=3).ready()
    match = agones.allocate(fleet)

    fleet.scale(0).settled()

    assert fleet.servers() == [match.server]
    assert match.server.game.echo("still here") == "still here"


@pytest.mark.pods(2)
def test_scaling_down_spares_reserved_servers_until_they_are_released(agones):
    fleet = agones.fleet(replicas=2).ready()
    reserved = fleet.servers()[0]
    reserved.game.reserve(seconds=0)
    reserved.becomes("Reserved")

    assert fleet.scale(0).settled().servers() == [reserved]

    reserved.game.ready()
    assert reserved.gone().state == "Shutdown"


@pytest.mark.pods(2)
@pytest.mark.parametrize(
    "end",
    [lambda server: server.game.shutdown(), lambda server: server.game.exit(1), lambda server: server.delete()],
    ids=["shutdown", "crash", "deletion"],
)
def test_fleet_replaces_a_dead_server(agones, end):
    fleet = agones.fleet(replicas=1).ready()
    (dead,) = fleet.servers()

    end(dead)
    dead.gone()

    (replacement,) = fleet.settled().servers("Ready")
    assert replacement != dead


@pytest.mark.pods(1)
def test_deleting_a_fleet_deletes_even_its_allocated_servers(agones):
    fleet = agones.fleet(replicas=1).ready()
    match = agones.allocate(fleet)

    fleet.delete()

    assert match.server.gone().state == "Allocated"


@pytest.mark.pods(2)
def test_overflow_marks_only_the_matches_that_no_longer_fit(agones):
    overflow = {"allocationOverflow": {"labels": {"surplus": "yes"}, "annotations": {"why": "scaled down"}}}
    fleet = agones.fleet(replicas=2, fleet_spec=overflow).ready()
    agones.allocate(fleet), agones.allocate(fleet)

    (surplus,) = fleet.scale(1).has(1, "Allocated", labels={"surplus": "yes"})

    assert surplus.annotations["why"] == "scaled down"
    assert len(fleet.scale(0).has(2, "Allocated", labels={"surplus": "yes"})) == 2


@pytest.mark.pods(2)
@pytest.mark.gates(CountsAndLists=True)
def test_status_adds_up_counters_and_lists(agones):
    fleet = agones.fleet(
        replicas=2,
        counters={"rooms": {"count": 1, "capacity": 10}},
        lists={"players": {"values": ["bot"], "capacity": 4}},
    ).ready()

    game = agones.allocate(fleet).server.game
    game.count("rooms", 2)
    game.add_value("players", "ann")

    rooms = {"count": 4, "capacity": 20, "allocatedCount": 3, "allocatedCapacity": 10}
    players = {"count": 3, "capacity": 8, "allocatedCount": 2, "allocatedCapacity": 4}
    fleet.shows(status={"counters": {"rooms": rooms}, "lists": {"players": players}})


@pytest.mark.pods(1)
@pytest.mark.since("1.59")
def test_status_counts_allocations_past_the_end_of_their_matches(agones):
    fleet = agones.fleet(replicas=1).ready()
    server = agones.allocate(fleet).server
    server.game.ready()
    server.ready()

    agones.allocate(fleet).server.game.shutdown()

    fleet.shows(status={"allocations": 2, "allocatedReplicas": 0})


@pytest.mark.pods(2)
def test_new_scheduling_reaches_new_servers_and_replaces_none(agones):
    fleet = agones.fleet(replicas=1, fleet_spec={"scheduling": "Packed"}).ready()
    (first,) = fleet.servers()

    fleet.patch({"spec": {"scheduling": "Distributed", "replicas": 2}}).settled()

    scheduling = {server == first: server.manifest["spec"]["scheduling"] for server in fleet.servers()}
    assert scheduling == {True: "Packed", False: "Distributed"}


@pytest.mark.pods(1)
def test_requests_and_limits_reach_the_pod(agones):
    resources = {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "64Mi"}}

    (server,) = agones.fleet(replicas=1, container={"resources": resources}).ready().servers()

    (game,) = (each for each in server.pod.manifest["spec"]["containers"] if each["name"] == "game")
    assert game["resources"] == resources


@pytest.mark.pods(0)
@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"name": "x" * 64}, "63"),
        ({"strategy": "Sideways"}, "Sideways"),
        ({"fleet_spec": {"strategy": {"rollingUpdate": {"maxSurge": "0%"}}}}, "maxSurge"),
        ({"labels": {"k" * 64: "v"}}, "63"),
        ({"annotations": {"k" * 64: "v"}}, "63"),
        ({"ports": [{"containerPort": 7654, "hostPort": 7777, "portPolicy": "Dynamic"}]}, "HostPort cannot be"),
        ({"container": {"resources": {"requests": {"cpu": "2"}, "limits": {"cpu": "1"}}}}, "less than or equal to"),
    ],
    ids=["name", "strategy", "surge", "label", "annotation", "port", "resources"],
)
def test_invalid_fleet_is_refused(agones, options, complaint):
    with pytest.raises(Refused, match=complaint):
        agones.fleet(replicas=0, **options)
