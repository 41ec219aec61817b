"""FleetAutoscalers with Buffer, Counter and List policies, and policies that fail. The checks judge each decision."""

import pytest

from agonize import Refused

# Removing an autoscaler can stall those of other namespaces: see docs/track-record.md.
pytestmark = [pytest.mark.component("autoscalers"), pytest.mark.disruptive]

UNABLE = {"ableToScale": False, "desiredReplicas": 0}
ONCE = 600  # an interval that leaves only the syncs at creation and after an edit


def buffer(size, least=0, most=10):
    return {"type": "Buffer", "buffer": {"bufferSize": size, "minReplicas": least, "maxReplicas": most}}


def capacity(kind, size, least=0, most=100, key="slots"):
    return {"type": kind, kind.lower(): {"key": key, "bufferSize": size, "minCapacity": least, "maxCapacity": most}}


def edit(autoscaler, policy):
    return autoscaler.patch({"spec": {"policy": policy}})


def test_buffer_follows_the_matches_up_to_its_limit_and_back(agones):
    fleet = agones.fleet(replicas=0)
    autoscaler = agones.autoscaler(fleet, buffer(1, most=2))

    first = agones.allocate(fleet.shows(spec={"replicas": 1}).ready())
    second = agones.allocate(fleet.shows(spec={"replicas": 2}).ready())
    autoscaler.shows(status={"desiredReplicas": 2, "scalingLimited": True})

    first.server.game.shutdown()
    second.server.game.shutdown()
    autoscaler.shows(status={"desiredReplicas": 1, "scalingLimited": False})


@pytest.mark.pods(0)
def test_percent_buffer_keeps_that_share_ready(agones, podless_fleet):
    fleet = podless_fleet()
    autoscaler = agones.autoscaler(fleet, buffer("30%", least=1, most=6))

    for size in (1, 2, 3, 5):  # for 0, 1, 2 and 3 matches, rounded up
        agones.allocate(fleet.shows(spec={"replicas": size}).ready())

    autoscaler.shows(status={"currentReplicas": 6, "desiredReplicas": 6, "scalingLimited": False})


@pytest.mark.pods(0)
def test_reserved_servers_use_up_the_buffer(agones, podless_fleet):
    fleet = podless_fleet(3).ready()
    fleet.servers()[0].patch({"status": {"state": "Reserved"}})
    agones.allocate(fleet.ready())
    fleet.shows(status={"allocatedReplicas": 1, "reservedReplicas": 1})

    agones.autoscaler(fleet, buffer(4), every=ONCE)

    assert len(fleet.shows(spec={"replicas": 5}).ready().servers("Ready")) == 3


def test_buffer_holds_through_a_rollout(agones):
    fleet = agones.fleet(replicas=2, labels={"version": "1"}).ready()
    agones.autoscaler(fleet, buffer(2))

    fleet.roll_out(labels={"version": "2"}).settled()

    assert [server.labels["version"] for server in fleet.servers("Ready")] == ["2", "2"]


@pytest.mark.pods(0)
def test_edited_policy_takes_over_and_undoes_a_manual_scale(agones, idle_fleet):
    autoscaler = agones.autoscaler(idle_fleet, buffer(1))

    for _ in range(3):
        size = agones.random.randint(1, 4)
        least = agones.random.randint(size, 5)
        edit(autoscaler, buffer(size, least, most=5))
        idle_fleet.shows(spec={"replicas": least})

    idle_fleet.scale(0).shows(spec={"replicas": least})
    autoscaler.shows(status={"currentReplicas": least})


@pytest.mark.pods(0)
@pytest.mark.needs("real-agones")
def test_autoscaler_follows_its_fleet_name(agones, podless_fleet):
    first, second = podless_fleet(), podless_fleet()
    autoscaler = agones.autoscaler(first, buffer(2)).reports(f"Scaling fleet {first.name} from 0 to 2")

    autoscaler.patch({"spec": {"fleetName": second.name}})
    second.shows(spec={"replicas": 2})
    first.scale(1)
    second.delete().gone()
    autoscaler.shows(status=UNABLE)

    podless_fleet(name=second.name).shows(spec={"replicas": 2})
    assert first.manifest["spec"]["replicas"] == 1


@pytest.mark.pods(0)
def test_autoscaler_syncs_at_once_and_then_every_30_seconds_by_default(agones, idle_fleet):
    autoscaler = agones.autoscaler(idle_fleet, buffer(2), every=None)

    idle_fleet.shows(spec={"replicas": 2}, timeout=25)

    assert autoscaler.manifest["spec"]["sync"]["fixedInterval"] == {"seconds": 30}


@pytest.mark.gates(CountsAndLists=True)
@pytest.mark.spoiled_by("capacity-autoscaler-flaps")
def test_counter_policy_keeps_free_capacity_up_to_its_limit(agones):
    fleet = agones.fleet(replicas=1, counters={"rooms": {"count": 0, "capacity": 4}}).ready()
    policy = {"type": "Counter", "counter": {"key": "rooms", "bufferSize": 3, "maxCapacity": 8}}
    autoscaler = agones.autoscaler(fleet, policy)
    fill = {"counters": {"rooms": {"action": "Increment", "amount": 4}}}

    first = agones.allocate(fleet, spec=fill)
    second = agones.allocate(fleet.shows(spec={"replicas": 2}).ready(), spec=fill)
    autoscaler.shows(status={"desiredReplicas": 2, "scalingLimited": True})

    first.server.game.shutdown()
    second.server.game.shutdown()
    fleet.shows(spec={"replicas": 1})


@pytest.mark.gates(CountsAndLists=True)
@pytest.mark.spoiled_by("capacity-autoscaler-flaps")
def test_list_policy_follows_the_games_own_changes(agones):
    fleet = agones.fleet(replicas=0, lists={"players": {"capacity": 2}})
    agones.autoscaler(fleet, {"type": "List", "list": {"key": "players", "bufferSize": 2, "maxCapacity": 10}})
    game = agones.allocate(fleet.shows(spec={"replicas": 1}).ready()).server.game

    game.add_value("players", "ann")
    fleet.shows(spec={"replicas": 2}).ready()

    game.remove_value("players", "ann")
    assert fleet.shows(spec={"replicas": 1}).settled().servers("Ready") == []


@pytest.mark.pods(0)
@pytest.mark.gates(CountsAndLists=True)
@pytest.mark.parametrize("kind", ["Counter", "List"])
def test_capacity_policy_grows_an_empty_fleet_to_its_minimum(agones, idle_fleet, kind):
    idle_fleet.roll_out(counters={"slots": {"count": 0, "capacity": 4}}, lists={"slots": {"capacity": 4}})

    agones.autoscaler(idle_fleet, capacity(kind, "25%", least=10))

    idle_fleet.shows(spec={"replicas": 3})


@pytest.mark.pods(0)
@pytest.mark.gates(CountsAndLists=True)
@pytest.mark.spoiled_by("capacity-autoscaler-flaps")
@pytest.mark.parametrize(("kind", "by_share", "most"), [("Counter", 6, 30), ("List", 7, 42)], ids=["Counter", "List"])
def test_capacity_policy_grows_by_the_room_that_a_new_server_adds(agones, podless_fleet, kind, by_share, most):
    # Each has room for three.
    counters, lists = {"slots": {"count": 1, "capacity": 4}}, {"slots": {"values": ["a", "b"], "capacity": 5}}
    fill = {"counters": {"slots": {"action": "Increment", "amount": 3}}, "lists": {"slots": {"addValues": [*"cde"]}}}
    fleet = podless_fleet(counters=counters, lists=lists)

    autoscaler = agones.autoscaler(fleet, capacity(kind, 10))
    agones.allocate(fleet.shows(spec={"replicas": 4}).ready(), spec=fill)
    fleet.shows(spec={"replicas": 5}).ready()

    edit(autoscaler, capacity(kind, "76%", least=1))  # a share on top of the Allocated server's count
    fleet.shows(spec={"replicas": by_share}).ready()

    edit(autoscaler, capacity(kind, 25, most=most))
    autoscaler.shows(status={"desiredReplicas": by_share + 1, "scalingLimited": True})


@pytest.mark.pods(0)
@pytest.mark.needs("real-agones")
@pytest.mark.gates(CountsAndLists=True)
@pytest.mark.parametrize(("kind", "scheduling"), [("Counter", "Distributed"), ("List", "Packed")])
def test_capacity_policy_shrinks_by_the_servers_that_would_go(agones, podless_fleet, kind, scheduling):
    unequal = [(2, 6), (0, 8), (9, 10)]  # counts and capacities, with 13 of 24 free
    cases = [
        (unequal, "Ascending", capacity(kind, 7), 1, False),
        (unequal, "Descending", capacity(kind, 7), 3, False),
        (unequal, "Ascending", capacity(kind, 12), 2, False),  # which leaves just the buffer
        (unequal, "Ascending", capacity(kind, 2, least=12), 2, True),
        (unequal, "Ascending", capacity(kind, 13, most=15), 2, True),
        ([(5, 10)], "Ascending", capacity(kind, 5, most=6), 1, True),  # one server always stays
    ]
    group = f"{kind.lower()}s"

    def fleet_for(servers, order):
        spec = {"scheduling": scheduling, "priorities": [{"type": kind, "key": "slots", "order": order}]}
        return podless_fleet(len(servers), fleet_spec=spec, **{group: {"slots": {"capacity": 11}}})

    fleets = [fleet_for(servers, order) for servers, order, *_ in cases]
    for fleet, (servers, *_) in zip(fleets, cases, strict=True):
        for server, (count, limit) in zip(fleet.ready().servers(), servers, strict=True):
            held = {"count": count} if kind == "Counter" else {"values": [str(each) for each in range(count)]}
            server.patch({"status": {group: {"slots": {"capacity": limit, **held}}}})

    for fleet, (servers, _, policy, size, limited) in zip(fleets, cases, strict=True):
        count, total = map(sum, zip(*servers, strict=True))
        fleet.shows(status={group: {"slots": {"count": count, "capacity": total}}})
        status = agones.autoscaler(fleet, policy, every=ONCE).shows(status={"ableToScale": True}).status
        assert (status["desiredReplicas"], status["scalingLimited"]) == (size, limited), policy


@pytest.mark.pods(1)
@pytest.mark.parametrize(
    ("path", "route"),
    [
        pytest.param("/fail", {}, id="error"),
        # Only once, since a retry that outlasts the test would stall the autoscalers of other tests.
        pytest.param("/once/slow/20/replicas/3", {}, id="too-slow"),
        # Earlier releases have one set of authorities for all autoscalers.
        pytest.param("/replicas/3", {"tls": True, "trusted": False}, id="untrusted", marks=pytest.mark.since("1.54")),
    ],
)
def test_failing_webhook_leaves_the_fleet_alone(agones, idle_fleet, path, route):
    stub = agones.stub()
    autoscaler = agones.autoscaler(idle_fleet, stub.webhook("/slow/1/replicas/2"))
    autoscaler.shows(status={"ableToScale": True, "desiredReplicas": 2})

    edit(autoscaler, stub.webhook(path, **route)).shows(status=UNABLE)

    assert idle_fleet.manifest["spec"]["replicas"] == 2


@pytest.mark.pods(0)
@pytest.mark.parametrize(
    ("policy", "complaint"),
    [
        (buffer(0), "bufferSize"),
        (buffer(5, most=2), "maxReplicas"),
        (buffer("100%", least=1), "bufferSize"),
        ({"type": "Webhook", "webhook": {}}, "url"),
    ],
    ids=["empty", "too-big", "percent", "no-address"],
)
def test_invalid_policy_is_refused_and_the_old_one_stays(agones, idle_fleet, policy, complaint):
    autoscaler = agones.autoscaler(idle_fleet, buffer(2))

    with pytest.raises(Refused, match=complaint):
        edit(autoscaler, policy)

    idle_fleet.shows(spec={"replicas": 2})


@pytest.mark.pods(0)
@pytest.mark.gates(CountsAndLists=True)
def test_policy_for_a_counter_that_the_fleet_lacks_leaves_it_alone(agones, podless_fleet):
    fleet = podless_fleet(counters={"full": {"count": 2, "capacity": 2}})
    autoscaler = agones.autoscaler(fleet, buffer(1, least=2))

    for policy in (
        capacity("Counter", 9, key="missing"),
        capacity("List", 9, key="full"),
        capacity("Counter", 9, key="full"),
    ):
        edit(autoscaler, buffer(1, least=2)).shows(status={"currentReplicas": 2, "scalingLimited": True})
        edit(autoscaler, policy).shows(status=UNABLE)

    assert fleet.manifest["spec"]["replicas"] == 2
