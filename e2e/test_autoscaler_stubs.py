"""FleetAutoscalers that ask a webhook or a Wasm module. The checks judge each request and decision."""

from contextlib import suppress

import pytest

from agonize import Refused, WaitFailed

# Removing an autoscaler can stall those of other namespaces: see docs/track-record.md.
pytestmark = [pytest.mark.component("autoscalers"), pytest.mark.disruptive]

ONCE = 600  # an interval that leaves only the syncs at creation and after an edit


def edit(autoscaler, policy):
    return autoscaler.patch({"spec": {"policy": policy}})


def sync_every(autoscaler, seconds):
    return autoscaler.patch({"spec": {"sync": {"fixedInterval": {"seconds": seconds}}}})


@pytest.mark.pods(1)
def test_autoscaler_keeps_to_its_interval_and_to_an_edit_of_it(agones, podless_fleet):
    stub = agones.stub()
    fleets = {size: podless_fleet(size) for size in (1, 2, 3)}
    _, slowed, hastened = (
        agones.autoscaler(fleets[size].ready(), stub.webhook(f"/replicas/{size}"), every=every)
        for size, every in ((1, 2), (2, 1), (3, ONCE))
    )

    sync_every(slowed.shows(status={"desiredReplicas": 2}), ONCE)
    sync_every(hastened.shows(status={"desiredReplicas": 3}), 1)

    # `sync-interval` lets 15 s pass after a change, and then needs five calls.
    assert stub.called("/replicas/3", seconds=25) >= 5
    fleets[1].scale(2).shows(spec={"replicas": 1})


@pytest.mark.pods(1)
def test_webhook_sets_the_size(agones, podless_fleet):
    stub = agones.stub()
    routes = {1: {}, 2: {"tls": True}, 3: {"by_url": True}, 4: {"tls": True, "by_url": True}}
    fleets = {size: podless_fleet() for size in routes}

    scalers = {
        size: agones.autoscaler(fleets[size], stub.webhook(f"/replicas/{size}", **route))
        for size, route in routes.items()
    }

    for size, fleet in fleets.items():
        fleet.shows(spec={"replicas": size}).ready()
    assert {each["path"] for each in stub.requests() if each["tls"]} == {"/replicas/2", "/replicas/4"}

    # So that no other figure in its status is the same as its size.
    fleets[1].servers()[0].patch({"status": {"state": "Reserved"}})
    fleets[1].ready()
    edit(scalers[1], stub.webhook("/hold"))
    edit(scalers[2], stub.webhook("/replicas/0", tls=True))
    stub.called("/hold", seconds=1)
    fleets[2].shows(spec={"replicas": 0})
    assert (fleets[1].manifest["spec"]["replicas"], scalers[1].status["ableToScale"]) == (1, True)


@pytest.mark.pods(1)
@pytest.mark.gates(FleetAutoscaleRequestMetaData=True)
def test_webhook_is_told_the_fleets_annotations(agones, podless_fleet):
    # It has another number of servers in each state, so `webhook-requests` can tell if they are mixed up.
    holdings = {"counters": {"slots": {"count": 1, "capacity": 4}}} if agones.gates.get("CountsAndLists") else {}
    fleet = podless_fleet(6, **holdings)
    fleet.patch({"metadata": {"labels": {"region": "north"}, "annotations": {"wanted": "7"}}})
    stub = agones.stub()
    fleet.ready().servers()[0].patch({"status": {"state": "Reserved"}})
    for _ in range(2):
        agones.allocate(fleet.ready())

    agones.autoscaler(fleet, stub.webhook("/annotation/wanted"))
    fleet.shows(spec={"replicas": 7})

    fleet.patch({"metadata": {"annotations": {"wanted": "5"}}}).shows(spec={"replicas": 5})


@pytest.mark.pods(1)
@pytest.mark.gates(WasmAutoscaler=True, FleetAutoscaleRequestMetaData=True)
def test_wasm_module_gets_its_config_and_the_fleet_unless_it_is_the_wrong_one(agones, podless_fleet):
    stub = agones.stub()

    def scaled_by(policy, *, name=None, state=None, **changes):
        fleet = podless_fleet(1, name=name)
        fleet.patch({"metadata": {"labels": {"tier": "2"}, "annotations": {"wanted": "3"}}})
        if state:
            fleet.ready().servers()[0].patch({"status": {"state": state}})
        return agones.autoscaler(fleet.ready(), policy | {"wasm": policy["wasm"] | changes}, every=ONCE)

    working = [
        (scaled_by(stub.wasm("lookup", field="tier")), 2),
        (scaled_by(stub.wasm("lookup", field="wanted", tls=True), hash=None), 3),
        (scaled_by(stub.wasm("lookup", field="allocatedReplicas")), 0),
        (scaled_by(stub.wasm("lookup", field="name"), name="2nd"), 2),
        (scaled_by(stub.wasm("hold"), state="Reserved"), 1),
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
    with pytest.raises(Refused, match="url should be provided"):
        edit(working[0][0], {"wasm": {"from": {"url": {"service": None}}}})


@pytest.mark.alone  # since it deletes a busy autoscaler, which can wipe the state of others
@pytest.mark.gates(WasmAutoscaler=True)
@pytest.mark.spoiled_by("wasm-state-lost")
def test_wasm_state_lasts_between_syncs_and_starts_afresh_with_a_new_autoscaler(agones, podless_fleet):
    first, second, third = (podless_fleet() for _ in range(3))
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
