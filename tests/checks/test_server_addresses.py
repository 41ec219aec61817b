from history_builder import CUT, SETTLED, assert_verdict, case, gap, table, wait
from pod_builder import LONG, by_agones, changed, judged, node_has, pod, server
from sdk_steps import edit

from agonize.checks.servers.placement import PlacementReported
from agonize.history.objects import DEVELOPMENT_ANNOTATION

PORTS = [{"name": "game", "containerPort": 7654, "hostPort": 7001}]
INNER = {"InternalIP": "10.0.0.1"}
ALL = INNER | {"InternalDNS": "inner", "ExternalIP": "192.0.2.1", "ExternalDNS": "outer"}
LATER = (LONG, wait(10), SETTLED)


def placed(state="Scheduled", addresses=INNER, *, spec_ports=PORTS, **options):
    listing = [{"type": kind, "address": each} for kind, each in addresses.items()]
    return by_agones(
        server(state, by="controller", owner=None, spec={"ports": spec_ports}, addresses=listing, **options)
    )


def unplaced(state="Starting", **options):
    return placed(state, {}, address="", nodeName="", ports=None, **options)


def running(version="1.60.0", **status):
    return by_agones(changed(pod(), status={"hostIP": "10.0.0.1"} | status), version)


def without(*kinds):
    return {kind: each for kind, each in ALL.items() if kind not in kinds}


STARTING, SCHEDULED, READY, POD = unplaced(), placed(), placed("Ready"), running()
POD_IP = {"podIPs": [{"ip": "10.1.0.1"}]}
DEVELOPMENT = {"annotations": {DEVELOPMENT_ANNOTATION: "10.0.0.1"}}
HERE, MOVE = node_has(**INNER), node_has("move", InternalIP="10.0.0.2")
FOLLOWED = placed(addresses={"InternalIP": "10.0.0.2"}, address="10.0.0.2")


@table(
    case("placed", STARTING, SCHEDULED, verdict="valid"),
    case("on its way to Ready", unplaced("RequestReady"), READY, verdict="valid"),
    case(
        "Ready with no address", unplaced("RequestReady"), unplaced("Ready"), verdict="invalid", says="address is unset"
    ),
    case("the best", STARTING, placed(addresses=ALL, address="outer"), verdict="valid"),
    case("the second best", STARTING, placed(addresses=ALL, address="192.0.2.1"), verdict="invalid", says='be "outer"'),
    case("a public address", STARTING, placed(addresses=without("ExternalDNS"), address="inner"), verdict="invalid"),
    case("a private name", STARTING, placed(addresses=without("ExternalDNS", "ExternalIP")), verdict="invalid"),
    case("an address that is none", STARTING, placed(addresses={"ExternalIP": "x"} | INNER), verdict="valid"),
    case("the container's port", STARTING, placed(ports=[{"name": "game", "port": 7654}]), verdict="invalid"),
    case("policy None", STARTING, placed(spec_ports=[PORTS[0] | {"portPolicy": "None"}]), verdict="invalid"),
    case(
        "development",
        unplaced("Creating", **DEVELOPMENT),
        placed("Ready", nodeName="10.0.0.1", **DEVELOPMENT),
        verdict="valid",
    ),
    case("and its node", unplaced("Creating", **DEVELOPMENT), placed("Ready", **DEVELOPMENT), verdict="invalid"),
    case(
        "an address left out", node_has(Hostname="a", **INNER), STARTING, SCHEDULED, verdict="invalid", says="Hostname"
    ),
    case("from an older version of the node", HERE, MOVE, STARTING, SCHEDULED, verdict="valid"),
    case("by hand", edit({"status": {"ports": []}}), STARTING, placed(ports=[]), verdict="not-checked"),
    case("in a gap", STARTING, gap("gameserver", placed(ports=[])), verdict="not-checked"),
    case("cut short", STARTING, placed(ports=[]), CUT, verdict="invalid"),
)
def test_the_write_that_places_a_server(steps, verdict, says):
    assert_verdict(PlacementReported, steps, verdict, says)


@table(
    case("true", SCHEDULED, POD, *LATER, verdict="valid"),
    case("another node", placed(nodeName="node-2"), POD, *LATER, verdict="invalid", says="its Pod is on node-1"),
    case("another's address", SCHEDULED, running(hostIP="10.0.0.9"), *LATER, verdict="invalid", says="10.0.0.9"),
    case(
        "the Pod's address",
        SCHEDULED,
        running(**POD_IP),
        placed(addresses=INNER | {"PodIP": "10.1.0.1"}),
        *LATER,
        verdict="valid",
    ),
    case("never added", SCHEDULED, running(**POD_IP), *LATER, verdict="invalid", says="lacks its Pod's address"),
    case("not yet", SCHEDULED, running(**POD_IP), SETTLED, verdict="unknown", says="has had only"),
    case("1.57 adds none later", SCHEDULED, running("1.57.0", **POD_IP), *LATER, verdict="valid"),
    case("follows its node", HERE, SCHEDULED, by_agones(pod()), MOVE, FOLLOWED, *LATER, verdict="valid"),
    case("does not", HERE, SCHEDULED, POD, MOVE, *LATER, verdict="invalid", says="has lost that address"),
    case("stays Ready", HERE, READY, POD, MOVE, *LATER, verdict="invalid", says="still Ready at 10.0.0.1"),
    case("until a late resync", HERE, READY, POD, MOVE, LONG, placed("Unhealthy"), *LATER, verdict="not-checked"),
    case("its node gains an address", HERE, READY, POD, node_has("more", **ALL), *LATER, verdict="valid"),
    case(
        "in an open gap",
        READY,
        running(**POD_IP),
        gap("pod", running(**POD_IP), finished=False),
        *LATER,
        verdict="unknown",
    ),
)
def test_the_status_at_rest(steps, verdict, says):
    assert_verdict(PlacementReported, steps, verdict, says)


def test_an_observer_cannot_tell_who_wrote_a_wrong_node():
    assert judged(PlacementReported, placed(nodeName="node-2"), POD, *LATER, observed=True).verdict == "unknown"
