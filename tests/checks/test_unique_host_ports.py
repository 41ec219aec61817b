import pytest
from history_builder import CUT, assert_verdict, case, deleted, gap, pod, table
from pod_builder import judged, server

from agonize.checks.servers.ports import UniqueHostPorts


def holder(name, *ports, phase="Running", **options):
    return pod(phase, name, ports=ports or [7001], **options)


def init_container(**fields):
    return {"name": "helper", "ports": [{"hostPort": 7001, "protocol": "UDP"}]} | fields


def on_address(address):
    return {"hostPort": 7001, "protocol": "UDP", "hostIP": address}


A, B = holder("a"), holder("b")
TCP = {"hostPort": 7001}


@table(
    case("one Pod", A, A, verdict="not-checked"),
    case(
        "no host ports",
        holder("a", {"containerPort": 80}),
        holder("b", {"containerPort": 80}),
        verdict="not-checked",
    ),
    case("two ports", A, holder("b", 7002), verdict="valid"),
    case("one port", A, B, A, B, verdict="invalid", says="UDP port 7001 on node-1"),
    case("two nodes", A, holder("b", node="node-2"), verdict="valid"),
    case("two protocols", A, holder("b", TCP), verdict="valid"),
    case("both protocols clash once", holder("a", 7001, TCP), holder("b", 7001, TCP), verdict="invalid"),
    case(
        "two addresses",
        holder("a", on_address("10.0.0.1")),
        holder("b", on_address("10.0.0.2")),
        verdict="valid",
    ),
    case("one address and all", holder("a", on_address("10.0.0.1")), B, verdict="invalid"),
    case(
        "a sidecar's port",
        A,
        holder("b", 7002, init=init_container(restartPolicy="Always")),
        verdict="invalid",
    ),
    case("a passing init container's port", A, holder("b", 7002, init=init_container()), verdict="valid"),
    case(
        "waiting for a node",
        A,
        holder("b", phase="Pending", node=""),
        deleted(A),
        holder("b", phase="Pending"),
        verdict="valid",
    ),
    case(
        "given a node too soon",
        A,
        holder("b", phase="Pending", node=""),
        holder("b", phase="Pending"),
        verdict="invalid",
    ),
    case(
        "placed by hand and refused",
        A,
        holder("b", phase="Pending"),
        holder("b", phase="Failed"),
        verdict="not-checked",
    ),
    case("reused after a Pod has finished", A, holder("a", phase="Failed"), B, verdict="valid"),
    case("reused while a Pod is stopping", A, holder("a", deleting=True), B, verdict="invalid"),
    case("both are listed after a gap", A, gap("pod", B, A), verdict="invalid"),
    case("the port changes hands in a gap", A, gap("pod", B), verdict="unknown", says="gap"),
    case("the port changes hands after a gap", A, gap("pod"), B, verdict="valid"),
    case("cut short in a list", A, gap("pod", B, A, finished=False), CUT, verdict="unknown"),
    case("cut short after a clash", A, B, CUT, verdict="invalid"),
)
def test_unique_host_ports(steps, verdict, says):
    assert_verdict(UniqueHostPorts, steps, verdict, says)


def given(*ports, state="Creating"):
    fields = "name", "hostPort", "protocol", "portPolicy"
    return server(state, spec={"ports": [dict(zip(fields, port, strict=False)) for port in ports]})


ASKING = given(("game", 0), ("voice", 0), state="PortAllocation")
TWICE = ("game", 7001), ("voice", 7001)
TCPUDP = ("game-tcp", 7001, "TCP"), ("game-udp", 7001, "UDP")


@table(
    case("two numbers", ASKING, given(("game", 7001), ("voice", 7002)), verdict="valid"),
    case("one number", ASKING, given(*TWICE), given(*TWICE, state="Error"), verdict="invalid", says="7001 twice"),
    case("Passthrough", ASKING, given(TWICE[0], ("voice", 7001, "UDP", "Passthrough")), verdict="invalid"),
    case("two ports, two protocols", ASKING, given(TWICE[0], ("admin", 7001, "TCP")), verdict="invalid"),
    case("TCPUDP", ASKING, given(*TCPUDP, ("voice", 7002)), verdict="valid"),
    case("TCPUDP and another", ASKING, given(*TCPUDP, TWICE[1]), verdict="invalid"),
    case("the user's own numbers", given(*((*port, "UDP", "Static") for port in TWICE)), verdict="not-checked"),
    case("edited later", ASKING, given(("game", 7001), ("voice", 7002)), given(*TWICE), verdict="valid"),
)
def test_the_ports_of_one_server(steps, verdict, says):
    assert_verdict(UniqueHostPorts, steps, verdict, says)


def drew(name, *numbers):
    return server(
        "Creating", name=name, spec={"ports": [{"name": f"p{n}", "hostPort": x} for n, x in enumerate(numbers)]}
    )


MOST = drew("other", *range(7000, 7007))


@pytest.mark.parametrize(
    ("steps", "known"),
    [
        pytest.param((MOST, drew("a", 7007, 7008, 7009, 7001, 7008, 7009)), True, id="the range runs out"),
        pytest.param((drew("other", *[0] * 9), drew("a", 7008, 7007, 7008)), True, id="another's draw shows later"),
        pytest.param((drew("a", *range(7000, 7010), 7003),), True, id="more than the range holds"),
        pytest.param((drew("a", 7007, 7008, 7008),), False, id="the range has room"),
        pytest.param((MOST, drew("a", 7007, 7007, 7007, 7007)), False, id="one number for all"),
        pytest.param((MOST, drew("a", 7007, 7008, 7009, 7008, 80)), False, id="and one outside the range"),
        pytest.param((A, B), False, id="two Pods"),
    ],
)
def test_a_port_given_twice_is_the_known_fault_only_where_the_range_ran_out(steps, known):
    [violation] = judged(UniqueHostPorts, *steps, port_ranges={"default": (7000, 7009)}).violations

    assert violation.known_fault == ("host-port-given-twice" if known else None)


def test_an_observer_judges_only_the_pods_of_games():
    strangers = [holder(name) for name in "xy"]
    for stranger in strangers:
        del stranger["object"]["metadata"]["ownerReferences"]

    assert judged(UniqueHostPorts, *strangers, observed=True).verdict == "not-checked"
    assert judged(UniqueHostPorts, A, B, observed=True).verdict == "invalid"
