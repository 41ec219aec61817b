"""Fleets: their size, their status, and which servers go when they shrink.

A Fleet of development servers needs no Pods, and the test can write their states.
"""

from datetime import datetime, timedelta

import pytest

from agonize import Refused

pytestmark = pytest.mark.component("fleets")

DEVELOPMENT = {"development": "127.0.1.1"}


def put(server, state, **status):
    return server.patch({"status": {"state": state, **status}})


def holding(rooms, seats):
    """Each is how many are taken, and the capacity."""
    return {
        "counters": {"rooms": {"count": rooms[0], "capacity": rooms[1]}},
        "lists": {"seats": {"values": [f"guest-{each}" for each in range(seats[0])], "capacity": seats[1]}},
    }


def test_fleet_scales_up_and_down(agones):
    fleet = agones.fleet(replicas=0).settled()

    assert len(fleet.scale(3).settled().servers("Ready")) == 3
    assert len(fleet.scale(1).settled().servers("Ready")) == 1


@pytest.mark.pods(0)
def test_scale_subresource_tells_the_wanted_size_from_the_actual(agones):
    fleet = agones.fleet(replicas=0, **DEVELOPMENT).settled().scale(12, subresource=True).ready()
    for server, state in zip(fleet.servers(), ("Allocated", "Allocated", "Reserved"), strict=False):
        put(server, state)

    scale = fleet.ready().scale(1, subresource=True).settled().read_scale()

    assert (scale["spec"]["replicas"], scale["status"]["replicas"]) == (1, 3)


@pytest.mark.pods(0)
@pytest.mark.needs("real-agones")
def test_packed_fleet_empties_the_node_with_the_fewest_ready_and_allocated_servers(agones):
    # A development server's node is its address, and nodes are counted across all tests.
    network = f"127.{agones.random.randrange(1, 255)}.{agones.random.randrange(2, 255)}"
    fleet = agones.fleet(replicas=11, development=f"{network}.3").ready()
    servers = fleet.servers()
    fewest_ready, emptiest = servers[:4], servers[6:9]  # the other four stay, and none of those is Allocated
    for node, moved in ((1, fewest_ready), (2, emptiest)):
        for server in moved:
            address = {"annotations": {"agones.dev/dev-address": f"{network}.{node}"}}
            server.patch({"metadata": address, "status": {"state": "Creating"}})
            server.shows(status={"state": "Ready", "nodeName": f"{network}.{node}"})
    for server in (*fewest_ready[1:], emptiest[0]):
        put(server, "Allocated")

    fleet.ready().scale(9).settled()

    assert set(servers) - set(fleet.servers()) == set(emptiest[1:])


@pytest.mark.pods(0)
def test_packed_fleet_gives_up_a_server_that_is_not_ready_first(agones):
    fleet = agones.fleet(replicas=3, **DEVELOPMENT).ready()
    first, starting, last = fleet.servers()
    put(starting, "Scheduled")
    for server in (first, last):  # Agones can then remove neither without having seen that
        server.patch({"metadata": {"labels": {"touched": "yes"}}})

    fleet.shows(status={"readyReplicas": 2}).scale(2)

    assert fleet.has(0, "Scheduled") == []
    assert fleet.settled().servers() == [first, last]


@pytest.mark.pods(0)
@pytest.mark.needs("real-agones")
def test_distributed_fleet_gives_up_its_servers_by_age(agones):
    fleet = agones.fleet(replicas=1, fleet_spec={"scheduling": "Distributed"}, **DEVELOPMENT).ready()
    fleet.servers()[0].stays("Ready", seconds=1)  # ages are in whole seconds

    # Which one must go depends on the release, so that is left to scale-down-order.
    assert len(fleet.scale(6).ready().scale(5).settled().servers()) == 5


@pytest.mark.pods(0)
@pytest.mark.needs("real-agones")
@pytest.mark.gates(CountsAndLists=True)
@pytest.mark.parametrize("scheduling", ["Packed", "Distributed"])
def test_priorities_choose_the_servers_that_go_by_their_free_room(agones, scheduling):
    rooms, seats = {"type": "Counter", "key": "rooms"}, {"type": "List", "key": "seats"}
    spec = {"scheduling": scheduling, "priorities": [rooms | {"order": "Descending"}, seats]}
    fleet = agones.fleet(replicas=6, fleet_spec=spec, **holding((0, 1), (0, 1)), **DEVELOPMENT).ready()
    # In the order in which they must go, which is not that of their names, counts or capacities.
    doomed = [fleet.servers()[place] for place in (3, 1, 5, 2, 4, 0)]
    held = [
        ((4, 12), (3, 5)),
        ((2, 10), (1, 4)),
        ((5, 8), (0, 7)),
        ((1, 6), (2, 9)),
        ((5, 6), (0, 2)),
        ((14, 20), (4, 5)),
    ]
    for server, (own_rooms, own_seats) in zip(doomed, held, strict=True):
        put(server, "Ready", **holding(own_rooms, own_seats))
    fleet.shows(status={"counters": {"rooms": {"count": 31, "capacity": 62}}})

    for gone in (1, 2):
        assert set(fleet.scale(6 - gone).settled().servers()) == set(doomed[gone:])

    edit = {"priorities": [seats | {"order": "Descending"}, rooms | {"order": "Ascending"}]}
    fleet.patch({"spec": edit}).sets()[0].shows(spec=edit)
    for gone in (3, 5):
        assert set(fleet.scale(6 - gone).settled().servers()) == set(doomed[gone:])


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


@pytest.mark.pods(0)
@pytest.mark.needs("real-agones")
def test_fleet_replaces_a_server_in_error_only_after_30_seconds(agones):
    fleet = agones.fleet(replicas=2, **DEVELOPMENT).ready()
    broken, sound = fleet.servers()
    born = datetime.fromisoformat(broken.manifest["metadata"]["creationTimestamp"])  # by the cluster's clock

    def fail(at):
        broken.patch(
            {"metadata": {"annotations": {"agones.dev/errored-at": at.isoformat()}}, "status": {"state": "Error"}}
        )

    fail(born)
    broken.stays("Error", seconds=2)
    assert fleet.servers() == [broken, sound]

    fail(born - timedelta(seconds=30))
    broken.gone(timeout=40)
    assert sound in fleet.settled().servers("Ready")


@pytest.mark.pods(1)
def test_deleting_a_fleet_deletes_even_its_allocated_servers(agones):
    fleet = agones.fleet(replicas=1).ready()
    match = agones.allocate(fleet)

    fleet.delete()

    assert match.server.gone().state == "Allocated"


@pytest.mark.pods(0)
def test_overflow_marks_only_the_matches_that_no_longer_fit(agones):
    marks = {"labels": {"surplus": "yes", "version": ""}, "annotations": {"why": "scaled down"}}
    fleet = agones.fleet(replicas=3, fleet_spec={"allocationOverflow": marks}, labels={"version": "1"}, **DEVELOPMENT)
    matches = [agones.allocate(fleet.ready()).server for _ in range(3)]

    for surplus in (1, 2, 3):
        marked = fleet.scale(3 - surplus).has(surplus, "Allocated", labels=marks["labels"])

        marked[0].stays("Allocated", seconds=0.5)
        assert {each for each in matches if each.annotations.get("why") == "scaled down"} == set(marked)


@pytest.mark.pods(0)
@pytest.mark.needs("real-agones")
@pytest.mark.gates(CountsAndLists=True)
def test_overflow_marks_matches_in_the_order_of_scaling_down_and_all_after_an_update(agones):
    marks = {"annotations": {"surplus": "yes"}}
    spec = {"allocationOverflow": marks, "priorities": [{"type": "Counter", "key": "rooms", "order": "Descending"}]}
    fleet = agones.fleet(replicas=4, strategy="Recreate", fleet_spec=spec, **holding((0, 10), (0, 1)), **DEVELOPMENT)
    reserved, *matches = fleet.ready().servers()
    put(reserved, "Reserved")
    for server, taken in zip(matches, (5, 2, 7), strict=True):
        put(server, "Allocated", counters={"rooms": {"count": taken}})

    fleet.ready().scale(2)

    matches[1].shows(**marks)
    assert [each for each in fleet.servers() if "surplus" in each.annotations] == [matches[1]]

    fleet.roll_out(labels={"version": "2"})
    for server in matches:
        server.shows(**marks)
    assert "surplus" not in reserved.annotations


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


@pytest.mark.pods(0)
@pytest.mark.gates(CountsAndLists=True)
def test_status_adds_up_counters_and_lists_across_templates(agones):
    fleet = agones.fleet(replicas=5, strategy="Recreate", **holding((1, 7), (2, 3)), **DEVELOPMENT).ready()
    for server, state in zip(fleet.servers(), ("Allocated", "Reserved"), strict=False):
        put(server, state)
    for server in fleet.ready().roll_out(**holding((4, 20), (5, 11))).settled().servers("Ready")[:2]:
        put(server, "Allocated")

    rooms = {"count": 14, "capacity": 74, "allocatedCount": 9, "allocatedCapacity": 47}
    seats = {"count": 19, "capacity": 39, "allocatedCount": 12, "allocatedCapacity": 25}
    fleet.ready().shows(status={"counters": {"rooms": rooms}, "lists": {"seats": seats}})


@pytest.mark.pods(0)
@pytest.mark.gates(PlayerTracking=True)
def test_status_adds_up_the_players_of_servers_in_service(agones):
    fleet = agones.fleet(replicas=4, strategy="Recreate", spec={"players": {"initialCapacity": 7}}, **DEVELOPMENT)
    for server, state, count in zip(fleet.ready().servers(), ("Allocated", "Reserved"), (1, 2), strict=False):
        put(server, state, players={"count": count})
    ready, starting = fleet.ready().roll_out(spec={"players": {"initialCapacity": 20}}).settled().servers("Ready")

    put(ready, "Ready", players={"count": 4})
    put(starting, "Scheduled", players={"count": 8})

    fleet.shows(status={"readyReplicas": 1, "players": {"count": 7, "capacity": 34}})


@pytest.mark.pods(1)
@pytest.mark.since("1.59")
def test_status_counts_allocations_past_the_end_of_their_matches(agones):
    fleet = agones.fleet(replicas=1).ready()
    server = agones.allocate(fleet).server
    server.game.ready()
    server.ready()

    agones.allocate(fleet).server.game.shutdown()

    fleet.shows(status={"allocations": 2, "allocatedReplicas": 0})


@pytest.mark.pods(0)
def test_new_scheduling_reaches_new_servers_and_replaces_none(agones):
    template = {"labels": {"map": "dust"}, "annotations": {"mode": "duel"}, "health": {"periodSeconds": 9}}
    fleet = agones.fleet(replicas=1, fleet_spec={"scheduling": "Packed"}, **template, **DEVELOPMENT).ready()
    (first,) = fleet.servers()

    fleet.patch({"spec": {"scheduling": "Distributed"}}).sets()[0].shows(spec={"scheduling": "Distributed"})
    fleet.scale(2).settled()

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


@pytest.mark.pods(0)
@pytest.mark.needs("real-agones")
@pytest.mark.gates(CountsAndLists=True)
def test_fleet_gets_its_defaults_and_refuses_invalid_edits(agones, refuses):
    fleet = agones.fleet(replicas=0, fleet_spec={"strategy": {"type": None}}, **holding((1, 2), (1, 2))).settled()

    limits = {"maxSurge": "25%", "maxUnavailable": "25%"}
    assert fleet.manifest["spec"]["strategy"] == {"type": "RollingUpdate", "rollingUpdate": limits}
    assert fleet.manifest["spec"]["scheduling"] == "Packed"
    for given in limits:  # the other keeps its default
        partial = agones.fleet(replicas=0, fleet_spec={"strategy": {"rollingUpdate": {given: 3}}})
        assert partial.manifest["spec"]["strategy"]["rollingUpdate"] == limits | {given: 3}
    fleet.shows(status={"counters": {"rooms": {"capacity": 0}}, "lists": {"seats": {"capacity": 0}}})

    bad_key = {"k" * 64: "v"}
    wrong = [
        ({"strategy": {"rollingUpdate": {"maxUnavailable": "100%"}}}, "maxUnavailable"),
        ({"strategy": {"rollingUpdate": {"maxUnavailable": 0}}}, "maxUnavailable"),
        ({"strategy": {"rollingUpdate": {"maxSurge": 0}}}, "maxSurge"),
        ({"allocationOverflow": {"labels": bad_key}}, "allocationOverflow.labels"),
        ({"allocationOverflow": {"annotations": bad_key}}, "allocationOverflow.annotations"),
        ({"template": {"spec": {"ports": [{"containerPort": 7654, "container": "nobody"}]}}}, "container"),
    ]
    refuses(lambda edit: fleet.patch({"spec": edit}), wrong)
    with pytest.raises(Refused, match="cannot be updated"):
        fleet.sets()[0].patch({"spec": {"template": {"metadata": {"labels": {"map": "dust"}}}}})
    fleet.patch({"spec": {"strategy": {"rollingUpdate": {"maxSurge": "1%", "maxUnavailable": "99%"}}}})
