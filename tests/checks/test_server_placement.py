import pytest
from history_builder import CUT, assert_verdict, case, complete, deleted, gap, invoke, table
from pod_builder import judged, pod, server

from agonize.checks.servers.lifecycle import AddressFixed
from agonize.checks.servers.one_pod import OnePodPerServer
from agonize.checks.servers.ranges import PortsInRange
from agonize.history.objects import DEVELOPMENT_ANNOTATION

RANGES = {"default": (7000, 8000), "voice": (9000, 9010)}
SWAPPED = {"containerPort": 7001, "hostPort": 7001}
PASSTHROUGH, BOTH = {"portPolicy": "Passthrough"}, {"name": "game", "protocol": "TCPUDP"}


def handed_out(asked, *given, by="controller"):
    return server("PortAllocation", spec={"ports": [asked]}), server("Creating", by=by, spec={"ports": given})


def given(number, **port):
    return handed_out(port, port | {"hostPort": number})


def half(protocol, number):
    return {"name": f"game-{protocol.lower()}", "protocol": protocol, "hostPort": number}


@pytest.mark.parametrize(
    ("steps", "with_ranges", "without_ranges"),
    [
        pytest.param(given(7000), "valid", "not-checked", id="the first"),
        pytest.param(given(8000), "valid", "not-checked", id="the last"),
        pytest.param(given(6999), "invalid", "not-checked", id="too low"),
        pytest.param(given(8001), "invalid", "not-checked", id="too high"),
        pytest.param(given(0), "invalid", "not-checked", id="no number"),
        pytest.param(given(9000, range="voice"), "valid", "not-checked", id="a named range"),
        pytest.param(given(7000, range="voice"), "invalid", "not-checked", id="the wrong range"),
        pytest.param(given(0, range="other", **BOTH), "not-checked", "not-checked", id="no such range"),
        pytest.param(given(80, portPolicy="Static"), "not-checked", "not-checked", id="Static"),
        pytest.param(given(7001, containerPort=7001, **PASSTHROUGH), "valid", "valid", id="passed through"),
        pytest.param(given(7001, containerPort=7002, **PASSTHROUGH), "invalid", "invalid", id="not passed through"),
        pytest.param(handed_out(BOTH, half("TCP", 7001), half("UDP", 7001)), "valid", "valid", id="TCPUDP"),
        pytest.param(handed_out(BOTH, half("TCP", 7001), half("UDP", 7002)), "invalid", "invalid", id="two numbers"),
        pytest.param(handed_out(BOTH, half("TCP", 7001)), "invalid", "invalid", id="no UDP half"),
        pytest.param(handed_out({"containerPort": 1}, SWAPPED), "invalid", "invalid", id="another container port"),
        pytest.param(handed_out({}, {"hostPort": 1}, by="kubectl"), "not-checked", "not-checked", id="by hand"),
        pytest.param((given(1)[0], gap("gameserver", given(1)[1])), "not-checked", "not-checked", id="in a gap"),
        pytest.param((*given(1), CUT), "invalid", "not-checked", id="cut short"),
    ],
)
def test_ports_in_range(steps, with_ranges, without_ranges):
    assert judged(PortsInRange, *steps, port_ranges=RANGES).verdict == with_ranges
    assert judged(PortsInRange, *steps).verdict == without_ranges


READY, MOVED = server("Ready", by="controller"), server("Ready", by="controller", address="10.0.0.2")
PATCH = invoke("patch", "patch", "GameServer", "a", "uid-a", {"patch": {"status": {"address": "10.0.0.2"}}})
DEVELOPMENT = {DEVELOPMENT_ANNOTATION: "10.0.0.1"}


@table(
    case("stays", READY, server("Allocated"), deleted(server("Shutdown")), verdict="valid"),
    case("a new address", READY, MOVED, MOVED, verdict="invalid", says="to 10.0.0.2"),
    case("a new node", READY, server("Allocated", nodeName="node-2"), verdict="invalid", says="node-2"),
    case("no more ports", server("Reserved"), server("Reserved", ports=None), verdict="invalid", says="no ports"),
    case("before Ready", server("Scheduled"), server("Scheduled", address="10.0.0.2"), verdict="not-checked"),
    case("recycled", READY, server("RequestReady"), server("RequestReady", address="10.0.0.2"), MOVED, verdict="valid"),
    case("Allocated before it is placed", server("Allocated", address=""), READY, verdict="not-checked"),
    case("patched", READY, PATCH, MOVED, MOVED, verdict="valid"),
    case("and moved again", READY, PATCH, MOVED, server("Ready", address="10.0.0.3"), verdict="invalid"),
    case("a patch that failed", READY, PATCH, complete("patch", "failed"), MOVED, verdict="invalid"),
    case("by another client", READY, server("Allocated", by="kubectl", address="10.0.0.2"), verdict="not-checked"),
    case("a development server", READY, server("Ready", annotations=DEVELOPMENT, address="x"), verdict="not-checked"),
    case("in a gap", READY, gap("gameserver", MOVED), verdict="unknown", says="gap"),
    case("cut short", READY, MOVED, CUT, verdict="invalid"),
)
def test_address_fixed(steps, verdict, says):
    assert_verdict(AddressFixed, steps, verdict, says)


def test_an_observer_broke_a_promise_for_a_move_only_if_it_changed_the_state_too():
    allocated = server("Allocated", by="extensions", address="10.0.0.2")

    assert judged(AddressFixed, READY, MOVED, observed=True).verdict == "unknown"
    assert judged(AddressFixed, READY, allocated, observed=True).verdict == "invalid"


FIRST, SECOND = pod(), pod(metadata={"uid": "second"})
THIRD = pod(metadata={"uid": "third"})
REPLACED = (READY, FIRST, deleted(FIRST), SECOND)


@table(
    case("no Pod", READY, verdict="not-checked"),
    case("one Pod", READY, FIRST, FIRST, deleted(FIRST), verdict="valid"),
    case("replaced", *REPLACED, SECOND, verdict="invalid", says="second Pod"),
    case("replaced in a gap", READY, FIRST, gap("pod", SECOND), verdict="invalid"),
    case("replaced while Creating", server("Creating"), FIRST, deleted(FIRST), SECOND, READY, verdict="valid"),
    case("sent back by hand", *REPLACED, server("Creating", by="kubectl"), verdict="valid"),
    case(
        "sent back once, and replaced twice",
        *(READY, FIRST, deleted(FIRST), server("Creating", by="kubectl"), READY, SECOND, deleted(SECOND), THIRD),
        verdict="invalid",
    ),
    case(
        "the name is reused",
        *REPLACED[:3],
        deleted(READY),
        server("Ready", uid="new"),
        pod(metadata={"uid": "second", "ownerReferences": [{"kind": "GameServer", "name": "a", "uid": "new"}]}),
        verdict="valid",
    ),
    case("cut short", *REPLACED, CUT, verdict="invalid"),
)
def test_one_pod_per_server(steps, verdict, says):
    assert_verdict(OnePodPerServer, steps, verdict, says)


@pytest.mark.parametrize(("metadata", "says"), [({"name": "b"}, "does not bear"), ({"labels": {}}, "is missing")])
def test_a_pod_must_name_its_server(metadata, says):
    [violation] = judged(OnePodPerServer, pod(metadata=metadata)).violations

    assert says in violation.message
