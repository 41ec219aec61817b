import pytest
from history_builder import assert_verdict, case, gates, server, table
from pod_builder import judged
from sdk_steps import call, faults_named, players, rooms, set_label, state_call, update_rooms

from agonize.checks.sdk.replies import SdkCallsAccepted

READY = server("Ready", **players("x"), **rooms(0))


def refused_update(name="players", message="no", **body):
    return call("PATCH", f"/v1beta1/lists/{name}", body, status=500, reply={"message": message})


@table(
    case("accepted", READY, *state_call("ready"), verdict="valid"),
    case("Ready is refused", READY, *state_call("ready", status=500), verdict="invalid", says="POST /ready"),
    case("the sidecar is away", READY, *state_call("ready", status=0), verdict="not-checked"),
    case("the sidecar is stopping", READY, *state_call("ready", status=503), verdict="not-checked"),
    case("no body", READY, *call("POST", "/ready", status=400), verdict="not-checked"),
    case("a plain label", READY, *set_label("map", "ice", status=400), verdict="invalid"),
    case("a bad label", READY, *set_label("a map", "ice", status=400), verdict="not-checked"),
    case("a key too long for its prefix", READY, *set_label("k" * 60, "1", status=400), verdict="not-checked"),
    case("a counter's capacity", READY, *update_rooms(status=500, capacity=9), verdict="invalid"),
    case("an increment that does not fit", READY, *update_rooms(status=500, countDiff=6), verdict="not-checked"),
    case("a list's capacity", READY, *refused_update(capacity="9"), verdict="invalid"),
    case("a list's values", READY, *refused_update(values=["a"]), verdict="invalid"),
    case("too many values", READY, *refused_update(values=list("abcd")), verdict="not-checked"),
    case("too large a capacity", READY, *refused_update(capacity=1001), verdict="not-checked"),
    case("no such list", READY, *refused_update("typo", capacity=9), verdict="not-checked"),
    case("the gate is off", gates(CountsAndLists=False), READY, *refused_update(capacity=9), verdict="not-checked"),
)
def test_sdk_calls_accepted(steps, verdict, says):
    assert_verdict(SdkCallsAccepted, steps, verdict, says)


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        ("no gameservers for fleet", "list-capacity-refused"),
        ('failed to get GameServer a: gameservers.agones.dev "a" is forbidden: User', "list-capacity-refused"),
        ("out of range", None),
    ],
)
def test_the_known_fault_goes_by_the_sidecars_words(message, fault):
    assert faults_named(SdkCallsAccepted, READY, *refused_update(message=message, capacity=9)) == [fault]


@pytest.mark.parametrize(
    ("limit", "capacity", "faults"),
    [(10, 11, []), (10, 10, [None]), (5000, 5000, ["list-capacity-refused"]), (5000, 5001, [])],
)
def test_a_capacity_is_valid_up_to_the_charts_limit(limit, capacity, faults):
    refusal = refused_update(message="out of range", capacity=capacity)

    judgement = judged(SdkCallsAccepted, READY, *refusal, list_limit=limit)

    assert [violation.known_fault for violation in judgement.violations] == faults
