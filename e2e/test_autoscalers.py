"""FleetAutoscalers, with every kind of policy. The checks judge each decision that is made along the way."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import pytest

from agonize import Refused, WaitFailed

# Removing an autoscaler can stall those of other namespaces: see docs/track-record.md.
pytestmark = pytest.mark.disruptive

UNABLE = {"ableToScale": False, "desiredReplicas": 0}
ONCE = 600  # an interval that leaves only the syncs at creation and after an edit


def buffer(size, least=0, most=10):
    return {"type": "Buffer", "buffer": {"bufferSize": size, "minReplicas": least, "maxReplicas": most}}


def capacity(kind, size, least=0, most=100, key="slots"):
    return {"type": kind, kind.lower(): {"key": key, "bufferSize": size, "minCapacity": least, "maxCapacity": most}}


def schedule(policy, start=-60, end=3600, **period):
    """Eligible between these many seconds from now."""
    start, end = ((datetime.now(UTC) + timedelta(seconds=each)).isoformat(timespec="seconds") for each in (start, end))
    settings = {"between": {"start": start, "end": end}, "activePeriod": period, "policy": policy}
    return {"type": "Schedule", "schedule": settings}


def daily(minutes_from_now, zone=UTC):
    moment = datetime.now(zone) + timedelta(minutes=minutes_from_now)
    return f"{moment.minute} {moment.hour} * * *"


def chain(**entries):
    return {"type": "Chain", "chain": [{"id": name, **policy} for name, policy in entries.items()]}


def edit(autoscaler, policy):
    return autoscaler.patch({"spec": {"policy": policy}})


def sync_every(autoscaler, seconds):
    return autoscaler.patch({"spec": {"sync": {"fixedInterval": {"seconds": seconds}}}})


def podless_fleet(agones, replicas=0, **options):
    """Its development servers are Ready at once, and can be allocated."""
    return agones.fleet(replicas=replicas, development="127.0.0.77", **options)


@pytest.fixture
def idle_fleet(agones):
    """Its Pods are never scheduled, so it has replicas of which none is Ready."""
    return agones.fleet(replicas=0, pod={"nodeSelector": {"agonize.dev/nowhere": "true"}})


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
def test_percent_buffer_keeps_that_share_ready(agones):
    fleet = podless_fleet(agones)
    autoscaler = agones.autoscaler(fleet, buffer("30%", least=1, most=6))

    for size in (1, 2, 3, 5):  # for 0, 1, 2 and 3 matches, rounded up
        agones.allocate(fleet.shows(spec={"replicas": size}).ready())

    autoscaler.shows(status={"currentReplicas": 6, "desiredReplicas": 6, "scalingLimited": False})


@pytest.mark.pods(0)
def test_reserved_servers_use_up_the_buffer(agones):
    fleet = podless_fleet(agones, 3).ready()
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
def test_autoscaler_follows_its_fleet_name(agones):
    first, second = podless_fleet(agones), podless_fleet(agones)
    autoscaler = agones.autoscaler(first, buffer(2)).reports(f"Scaling fleet {first.name} from 0 to 2")

    autoscaler.patch({"spec": {"fleetName": second.name}})
    second.shows(spec={"replicas": 2})
    first.scale(1)
    second.delete().gone()
    autoscaler.shows(status=UNABLE)

    podless_fleet(agones, name=second.name).shows(spec={"replicas": 2})
    assert first.manifest["spec"]["replicas"] == 1


@pytest.mark.pods(0)
def test_autoscaler_syncs_at_once_and_then_every_30_seconds_by_default(agones, idle_fleet):
    autoscaler = agones.autoscaler(idle_fleet, buffer(2), every=None)

    idle_fleet.shows(spec={"replicas": 2}, timeout=25)

    assert autoscaler.manifest["spec"]["sync"]["fixedInterval"] == {"seconds": 30}


@pytest.mark.pods(1)
def test_autoscaler_keeps_to_its_interval_and_to_an_edit_of_it(agones):
    stub = agones.stub()
    fleets = {size: podless_fleet(agones, size) for size in (1, 2, 3)}
    _, slowed, hastened = (
        agones.autoscaler(fleets[size].ready(), stub.webhook(f"/replicas/{size}"), every=every)
        for size, every in ((1, 2), (2, 1), (3, ONCE))
    )

    sync_every(slowed.shows(status={"desiredReplicas": 2}), ONCE)
    sync_every(hastened.shows(status={"desiredReplicas": 3}), 1)

    # `sync-interval` lets 15 s pass after a change, and then needs five calls.
    assert stub.called("/replicas/3", seconds=25) >= 5
    fleets[1].scale(2).shows(spec={"replicas": 1})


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
def test_capacity_policy_grows_by_the_room_that_a_new_server_adds(agones, kind, by_share, most):
    # Each has room for three.
    counters, lists = {"slots": {"count": 1, "capacity": 4}}, {"slots": {"values": ["a", "b"], "capacity": 5}}
    fill = {"counters": {"slots": {"action": "Increment", "amount": 3}}, "lists": {"slots": {"addValues": [*"cde"]}}}
    fleet = podless_fleet(agones, counters=counters, lists=lists)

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
def test_capacity_policy_shrinks_by_the_servers_that_would_go(agones, kind, scheduling):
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
        return podless_fleet(agones, len(servers), fleet_spec=spec, **{group: {"slots": {"capacity": 11}}})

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
def test_webhook_sets_the_size(agones):
    stub = agones.stub()
    routes = {1: {}, 2: {"tls": True}, 3: {"by_url": True}, 4: {"tls": True, "by_url": True}}
    fleets = {size: podless_fleet(agones) for size in routes}

    scalers = {
        size: agones.autoscaler(fleets[size], stub.webhook(f"/replicas/{size}", **route))
        for size, route in routes.items()
    }

    for size, fleet in fleets.items():
        fleet.shows(spec={"replicas": size}).ready()
    assert {each["path"] for each in stub.requests() if each["tls"]} == {"/replicas/2", "/replicas/4"}

    edit(scalers[1], stub.webhook("/hold"))
    edit(scalers[2], stub.webhook("/replicas/0", tls=True))
    stub.called("/hold", seconds=1)
    fleets[2].shows(spec={"replicas": 0})
    assert (fleets[1].manifest["spec"]["replicas"], scalers[1].status["ableToScale"]) == (1, True)


@pytest.mark.pods(1)
@pytest.mark.gates(FleetAutoscaleRequestMetaData=True)
def test_webhook_is_told_the_fleets_annotations(agones):
    # It has another number of servers in each state, so `webhook-requests` can tell if they are mixed up.
    holdings = {"counters": {"slots": {"count": 1, "capacity": 4}}} if agones.gates.get("CountsAndLists") else {}
    fleet = podless_fleet(agones, 6, **holdings)
    fleet.patch({"metadata": {"labels": {"region": "north"}, "annotations": {"wanted": "7"}}})
    stub = agones.stub()
    fleet.ready().servers()[0].patch({"status": {"state": "Reserved"}})
    for _ in range(2):
        agones.allocate(fleet.ready())

    agones.autoscaler(fleet, stub.webhook("/annotation/wanted"))
    fleet.shows(spec={"replicas": 7})

    fleet.patch({"metadata": {"annotations": {"wanted": "5"}}}).shows(spec={"replicas": 5})


@pytest.mark.pods(1)
@pytest.mark.parametrize(
    ("path", "route"),
    [
        pytest.param("/fail", {}, id="error"),
        pytest.param("/slow/20/replicas/3", {}, id="too-slow"),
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
@pytest.mark.needs("real-agones")
@pytest.mark.gates(CountsAndLists=True, ScheduledAutoscaler=True)
def test_policies_are_refused_beyond_their_bounds_and_accepted_at_them(agones):
    fleet = podless_fleet(agones)
    service = {"service": {"name": "absent", "namespace": agones.namespace}}
    wrong = [
        (buffer(2, least=5, most=4), "minReplicas"),
        (buffer(3, least=2), "minReplicas"),
        (buffer("20%"), "minReplicas"),
        (buffer("0%", least=1), "bufferSize"),
        *(({"type": kind}, "missing") for kind in ("Buffer", "Counter", "List", "Webhook", "Schedule")),
        ({"type": "Webhook", "webhook": service | {"url": f"http://absent.{agones.namespace}.svc"}}, "url"),
        ({"type": "Webhook", "webhook": service | {"caBundle": "bm8gUEVN"}}, "caBundle"),
        (schedule(buffer(1), start=-600, end=-300), "between.end"),
        (schedule(buffer(1), start=600, end=300), "between"),
        (schedule(buffer(1), startCron="61 * * * *"), "startCron"),
        (schedule(buffer(1), startCron="CRON_TZ=UTC 0 * * * *"), "startCron"),
        (schedule(buffer(1), duration="a while"), "duration"),
        (schedule(buffer(1), timezone="Nowhere/Land"), "timezone"),
        ({"type": "Chain", "chain": [{"id": "twin", **buffer(1)}] * 2}, "unique"),
        (chain(first=buffer(1), second=buffer(0)), "bufferSize"),
    ]
    for kind in ("Counter", "List"):
        wrong += [
            (capacity(kind, 0), "bufferSize"),
            (capacity(kind, "100%", least=1), "bufferSize"),
            (capacity(kind, "20%"), "minCapacity"),
            (capacity(kind, 5, least=4), "minCapacity"),
            (capacity(kind, 2, least=5, most=4), "minCapacity"),
            (capacity(kind, 5, most=4), "maxCapacity"),
        ]

    for policy, complaint in wrong:
        with pytest.raises(Refused, match=complaint):
            agones.autoscaler(fleet, policy)
    with pytest.raises(Refused, match="seconds"):
        agones.autoscaler(fleet, buffer(1), every=-1)

    autoscaler = agones.autoscaler(fleet, buffer("1%", least=1))
    for policy in (buffer("99%", least=1), capacity("Counter", 3, 3, 3), capacity("List", 3, 3, 3), buffer(3, 3, 3)):
        edit(autoscaler, policy)
    autoscaler.shows(status={"desiredReplicas": 3, "scalingLimited": False})


@pytest.mark.pods(0)
@pytest.mark.gates(CountsAndLists=True)
def test_policy_for_a_counter_that_the_fleet_lacks_leaves_it_alone(agones):
    fleet = podless_fleet(agones, counters={"full": {"count": 2, "capacity": 2}})
    autoscaler = agones.autoscaler(fleet, buffer(1, least=2))

    for policy in (
        capacity("Counter", 9, key="missing"),
        capacity("List", 9, key="full"),
        capacity("Counter", 9, key="full"),
    ):
        edit(autoscaler, buffer(1, least=2)).shows(status={"currentReplicas": 2, "scalingLimited": True})
        edit(autoscaler, policy).shows(status=UNABLE)

    assert fleet.manifest["spec"]["replicas"] == 2


@pytest.mark.pods(0)
@pytest.mark.gates(ScheduledAutoscaler=True)
def test_schedule_applies_only_from_its_start(agones):
    fleet = podless_fleet(agones, 1).ready()
    policy = schedule(buffer(1, least=2), start=6, timezone="UTC", startCron="* * * * *", duration="1h")

    autoscaler = agones.autoscaler(fleet, policy)

    autoscaler.shows(status={"desiredReplicas": 2, "scalingLimited": True, "lastAppliedPolicy": "Schedule"})
    assert datetime.now(UTC) >= datetime.fromisoformat(policy["schedule"]["between"]["start"])


@pytest.mark.pods(0)
@pytest.mark.gates(ScheduledAutoscaler=True)
def test_schedule_applies_from_its_cron_time_for_its_duration(agones):
    another_day = f"* * * * {(datetime.now(UTC).isoweekday() + 3) % 7}"
    not_in_force = {
        "over": schedule(buffer(6), startCron=daily(-10), duration="7m"),
        "soon": schedule(buffer(7), startCron=daily(8), duration="1h"),
        "weekly": schedule(buffer(8), startCron=another_day, duration="1h"),
        "next-year": schedule(buffer(9), start=365 * 86400, end=366 * 86400),
    }
    in_force = {
        "under-way": schedule(buffer(1), startCron=daily(-10), duration="20m"),
        "endless": schedule(buffer(2), startCron=daily(600)),
        "no-cron": schedule(buffer(3), duration="1s"),
    }

    scalers = {
        name: agones.autoscaler(podless_fleet(agones), chain(**not_in_force, **{name: policy}, usual=buffer(5)))
        for name, policy in in_force.items()
    }

    for name, autoscaler in scalers.items():
        assert autoscaler.shows(status={"ableToScale": True}).status["lastAppliedPolicy"] == f"Chain:{name}:Schedule"

    open_ended = {"type": "Schedule", "schedule": {"policy": buffer(4)}}
    try:
        agones.autoscaler(podless_fleet(agones), open_ended).shows(status={"desiredReplicas": 4})
    except Refused as refusal:
        # Agones's webhook fills in the missing times as null, which its own schema may not take.
        if "null" not in str(refusal):
            raise
        agones.notice("a Schedule without `between` is refused")


@pytest.mark.pods(0)
@pytest.mark.gates(ScheduledAutoscaler=True)
def test_schedule_reads_its_cron_time_in_its_time_zone(agones):
    nepal = timezone(timedelta(hours=5, minutes=45))
    entries = {
        name: schedule(buffer(size), timezone="Asia/Kathmandu", startCron=daily(-10, zone), duration="30m")
        for name, size, zone in (("utc", 3, UTC), ("local", 2, nepal))
    }

    try:
        autoscaler = agones.autoscaler(podless_fleet(agones), chain(**entries, usual=buffer(1)))
    except Refused as refusal:
        if "unknown time zone" in str(refusal):
            pytest.skip("these images of Agones have no time zone database")
        raise

    assert autoscaler.shows(status={"ableToScale": True}).status["lastAppliedPolicy"] == "Chain:local:Schedule"


@pytest.mark.pods(1)
@pytest.mark.gates(CountsAndLists=True, ScheduledAutoscaler=True)
def test_chain_falls_through_to_the_first_entry_that_applies(agones):
    stub, fleet = agones.stub(), podless_fleet(agones)
    failing = {
        "no-key": capacity("Counter", 5),
        "no-key-today": schedule(capacity("List", 5)),
        "broken": stub.webhook("/fail"),
    }

    autoscaler = agones.autoscaler(fleet, chain(**failing, asked=stub.webhook("/replicas/4"), usual=buffer(1)))
    autoscaler.shows(status={"desiredReplicas": 4, "lastAppliedPolicy": "Chain:asked:Webhook"})

    edit(autoscaler, chain(**failing)).shows(status=UNABLE)

    edit(autoscaler, chain(**failing, launch=schedule(buffer(2, least=3)), usual=buffer(1)))
    autoscaler.shows(
        status={"desiredReplicas": 3, "scalingLimited": True, "lastAppliedPolicy": "Chain:launch:Schedule"}
    )

    edit(autoscaler, chain(launch=schedule(buffer(2, least=3), end=5), usual=buffer(1), never=buffer(5)))
    autoscaler.shows(status={"desiredReplicas": 1, "lastAppliedPolicy": "Chain:usual:Buffer"})

    # Only the id differs. It also drops the schedule that has ended, with which the clean-up's edit would be refused.
    edit(autoscaler, chain(renamed=buffer(1))).shows(status={"lastAppliedPolicy": "Chain:renamed:Buffer"})


@pytest.mark.pods(1)
@pytest.mark.gates(WasmAutoscaler=True, FleetAutoscaleRequestMetaData=True)
def test_wasm_module_gets_its_config_and_the_fleet_unless_it_is_the_wrong_one(agones):
    stub = agones.stub()

    def scaled_by(policy, **changes):
        fleet = podless_fleet(agones, 1).patch({"metadata": {"labels": {"tier": "2"}, "annotations": {"wanted": "3"}}})
        return agones.autoscaler(fleet.ready(), policy | {"wasm": policy["wasm"] | changes}, every=ONCE)

    working = [
        (scaled_by(stub.wasm("lookup", field="tier")), 2),
        (scaled_by(stub.wasm("lookup", field="wanted", tls=True), hash=None), 3),
        (scaled_by(stub.wasm("lookup", field="allocatedReplicas")), 0),
        (scaled_by(stub.wasm("hold")), 1),
    ]
    failing = [
        (scaled_by(stub.wasm(), hash="0" * 64), "hash mismatch"),
        (scaled_by(stub.wasm("absent")), "unknown function"),
        (scaled_by(stub.wasm("lookup", field="absent")), "failed to call"),
        (scaled_by(stub.wasm(), **{"from": {"url": stub.webhook("/absent.wasm")["webhook"]}}), "404"),
    ]

    for autoscaler, size in working:
        autoscaler.shows(status={"ableToScale": True, "desiredReplicas": size, "lastAppliedPolicy": "Wasm"})
    for autoscaler, complaint in failing:
        assert not autoscaler.reports(complaint).status.get("ableToScale")


@pytest.mark.alone  # since it deletes a busy autoscaler, which can wipe the state of others
@pytest.mark.gates(WasmAutoscaler=True)
@pytest.mark.spoiled_by("wasm-state-lost")
def test_wasm_state_lasts_between_syncs_and_starts_afresh_with_a_new_autoscaler(agones):
    first, second, third = (podless_fleet(agones) for _ in range(3))
    policy = agones.stub().wasm()

    # The module answers 3 only from its third call on.
    agones.autoscaler(first, policy, name="counting").shows(status={"desiredReplicas": 3}).delete().gone()
    again = agones.autoscaler(second, policy, name="counting", every=ONCE).shows(status={"ableToScale": True})
    first.scale(1)
    agones.autoscaler(third, policy).shows(status={"desiredReplicas": 3})

    assert again.status["desiredReplicas"] < 3
    assert first.manifest["spec"]["replicas"] == 1


@pytest.mark.pods(1)
@pytest.mark.gates(WasmAutoscaler=True)
@pytest.mark.spoiled_by("wasm-state-lost")
def test_wasm_autoscaler_works_on_after_an_edit(agones, idle_fleet):
    stub = agones.stub()
    autoscaler = agones.autoscaler(idle_fleet, stub.wasm()).shows(status={"desiredReplicas": 3})

    sync_every(autoscaler, 2)

    # Agones promises neither.
    fate = "keeps"
    with suppress(WaitFailed):
        autoscaler.shows(status={"desiredReplicas": 1}, timeout=5)
        fate = "resets"
    agones.notice(f"an edit of the sync interval {fate} the state of a Wasm autoscaler")
    autoscaler.shows(status={"desiredReplicas": 3, "ableToScale": True})
