"""FleetAutoscalers, with every kind of policy."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from agonize import Refused, WaitFailed

# Removing an autoscaler can stall those of other namespaces: see docs/track-record.md.
pytestmark = pytest.mark.disruptive

UNABLE = {"ableToScale": False, "desiredReplicas": 0}


def buffer(size, least=0, most=10):
    return {"type": "Buffer", "buffer": {"bufferSize": size, "minReplicas": least, "maxReplicas": most}}


def schedule(policy, start=-60, end=3600, **more):
    """In force between these many seconds from now."""
    start, end = ((datetime.now(UTC) + timedelta(seconds=each)).isoformat(timespec="seconds") for each in (start, end))
    return {"type": "Schedule", "schedule": {"between": {"start": start, "end": end}, "policy": policy, **more}}


@pytest.fixture
def idle_fleet(agones):
    """Its Pods are never scheduled, which is cheap where only the size that is asked for matters."""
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


def test_percent_buffer_keeps_that_share_ready(agones):
    fleet = agones.fleet(replicas=0)
    agones.autoscaler(fleet, buffer("60%", least=1))

    agones.allocate(fleet.shows(spec={"replicas": 1}).ready())

    assert len(fleet.shows(spec={"replicas": 3}).ready().servers("Ready")) == 2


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
        autoscaler.patch({"spec": {"policy": buffer(size, least, most=5)}})
        idle_fleet.shows(spec={"replicas": least})

    idle_fleet.scale(0).shows(spec={"replicas": least})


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
    policy = {"key": "slots", "bufferSize": "25%", "minCapacity": 10, "maxCapacity": 100}

    agones.autoscaler(idle_fleet, {"type": kind, kind.lower(): policy})

    idle_fleet.shows(spec={"replicas": 3})


@pytest.mark.pods(1)
@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_webhook_sets_the_size(agones, idle_fleet, tls):
    stub = agones.stub()

    agones.autoscaler(idle_fleet, stub.webhook("/replicas/2", tls=tls))

    idle_fleet.shows(spec={"replicas": 2})
    asked = next(request for request in stub.requests() if request["path"] == "/replicas/2")
    assert (asked["tls"], asked["body"]["request"]["name"]) == (tls, idle_fleet.name)


@pytest.mark.pods(1)
@pytest.mark.gates(FleetAutoscaleRequestMetaData=True)
def test_webhook_is_told_the_fleets_annotations(agones, idle_fleet):
    idle_fleet.patch({"metadata": {"annotations": {"wanted": "3"}}})

    agones.autoscaler(idle_fleet, agones.stub().webhook("/annotation/wanted"))

    idle_fleet.shows(spec={"replicas": 3})


@pytest.mark.pods(1)
@pytest.mark.parametrize("path", ["/fail", "/slow/20/replicas/3"], ids=["error", "too-slow"])
def test_failing_webhook_leaves_the_fleet_alone(agones, idle_fleet, path):
    stub = agones.stub()
    autoscaler = agones.autoscaler(idle_fleet, stub.webhook("/slow/1/replicas/2"))
    autoscaler.shows(status={"ableToScale": True, "desiredReplicas": 2})

    autoscaler.patch({"spec": {"policy": stub.webhook(path)}}).shows(status=UNABLE)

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
        autoscaler.patch({"spec": {"policy": policy}})

    idle_fleet.shows(spec={"replicas": 2})


@pytest.mark.pods(0)
@pytest.mark.gates(CountsAndLists=True)
def test_policy_for_a_counter_that_the_fleet_lacks_leaves_it_alone(agones, idle_fleet):
    autoscaler = agones.autoscaler(idle_fleet, buffer(2)).shows(status={"ableToScale": True, "desiredReplicas": 2})
    policy = {"type": "Counter", "counter": {"key": "missing", "bufferSize": 9, "maxCapacity": 99}}

    autoscaler.patch({"spec": {"policy": policy}}).shows(status=UNABLE)

    assert idle_fleet.manifest["spec"]["replicas"] == 2


@pytest.mark.pods(0)
@pytest.mark.gates(ScheduledAutoscaler=True)
def test_schedule_applies_only_from_its_start(agones, idle_fleet):
    always = {"timezone": "UTC", "startCron": "* * * * *", "duration": "1h"}
    policy = schedule(buffer(2), start=5, activePeriod=always)

    agones.autoscaler(idle_fleet, policy)

    idle_fleet.shows(spec={"replicas": 2})
    assert datetime.now(UTC) >= datetime.fromisoformat(policy["schedule"]["between"]["start"])


@pytest.mark.pods(1)
@pytest.mark.gates(ScheduledAutoscaler=True)
def test_chain_falls_through_to_the_first_entry_that_applies(agones, idle_fleet):
    stub = agones.stub()

    def chain(launch):
        in_12_hours = {
            "timezone": "UTC",
            "startCron": f"0 {(datetime.now(UTC).hour + 12) % 24} * * *",
            "duration": "1h",
        }
        night = schedule(buffer(5), activePeriod=in_12_hours)
        entries = {"broken": stub.webhook("/fail"), "night": night, "launch": launch, "usual": buffer(1)}
        return {"type": "Chain", "chain": [{"id": name, **policy} for name, policy in entries.items()]}

    autoscaler = agones.autoscaler(idle_fleet, chain(schedule(buffer(3))))
    autoscaler.shows(status={"desiredReplicas": 3, "lastAppliedPolicy": "Chain:launch:Schedule"})

    autoscaler.patch({"spec": {"policy": chain(schedule(buffer(3), end=5))}})

    autoscaler.shows(status={"desiredReplicas": 1, "lastAppliedPolicy": "Chain:usual:Buffer"})
    assert "/fail" in {request["path"] for request in stub.requests()}


@pytest.mark.alone  # since it deletes a busy autoscaler, which can wipe the state of others
@pytest.mark.gates(WasmAutoscaler=True)
@pytest.mark.spoiled_by("wasm-state-lost")
def test_wasm_state_lasts_between_syncs_and_starts_afresh_with_a_new_autoscaler(agones, idle_fleet):
    policy = agones.stub().wasm()

    # The module answers 3 only from its third call on.
    agones.autoscaler(idle_fleet, policy, name="counting").shows(status={"desiredReplicas": 3}).delete().gone()
    again = agones.autoscaler(idle_fleet, policy, name="counting", every=600).shows(status={"ableToScale": True})

    assert again.status["desiredReplicas"] < 3


@pytest.mark.pods(1)
@pytest.mark.gates(WasmAutoscaler=True)
@pytest.mark.spoiled_by("wasm-state-lost")
def test_wasm_autoscaler_works_on_after_an_edit(agones, idle_fleet):
    stub = agones.stub()
    autoscaler = agones.autoscaler(idle_fleet, stub.wasm()).shows(status={"desiredReplicas": 3})

    autoscaler.patch({"spec": {"sync": {"fixedInterval": {"seconds": 2}}}})

    # Agones promises neither.
    fate = "keeps"
    with suppress(WaitFailed):
        autoscaler.shows(status={"desiredReplicas": 1}, timeout=5)
        fate = "resets"
    agones.notice(f"an edit of the sync interval {fate} the state of a Wasm autoscaler")
    autoscaler.shows(status={"desiredReplicas": 3, "ableToScale": True})
