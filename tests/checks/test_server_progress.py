from fault_steps import component, under
from history_builder import CUT, SETTLED, assert_verdict, awaited_after_each, case, deleted, gap, table, wait
from pod_builder import LONG, backing_off, by_agones, changed, judged, node_has, pod, server, warning

from agonize.checks.servers.progress import ServersAdvance
from agonize.history.objects import DEVELOPMENT_ANNOTATION


def in_state(state, **options):
    return by_agones(server(state, **{"owner": None, "by": "controller"} | options))


def on_a_node(version="1.60.0", **options):
    return by_agones(changed(pod(**options), status={"hostIP": "10.0.0.1"}), version)


LATER = (LONG, SETTLED)
ASKING, STARTING, REQUESTING = (in_state(each, nodeName="") for each in ("PortAllocation", "Starting", "RequestReady"))
CREATING, POD, BOUND = in_state("Creating"), on_a_node(), by_agones(pod("Pending"))
DEVELOPMENT = {DEVELOPMENT_ANNOTATION: "10.0.0.1"}
NO_CONTAINER = on_a_node(gate=False, game=backing_off(1))


@table(
    case("all the way", ASKING, CREATING, STARTING, POD, in_state("Scheduled"), *LATER, verdict="valid"),
    case("no ports", ASKING, *LATER, verdict="invalid", says="still PortAllocation"),
    case("ports too late", ASKING, LONG, CREATING, STARTING, SETTLED, verdict="invalid"),
    case("no Pod", CREATING, *LATER, verdict="invalid", says="make its Pod"),
    case("its labels change", CREATING, wait(20), in_state("Creating", labels={"a": "b"}), wait(20), verdict="invalid"),
    case("the API server fails", CREATING, warning("Creating", "error creating Pod"), *LATER, verdict="not-checked"),
    case("no address", STARTING, POD, *LATER, verdict="invalid", says="still Starting"),
    case("no node has room", STARTING, by_agones(pod("Pending", node="")), *LATER, verdict="not-checked"),
    case("a node only now", STARTING, BOUND, LONG, POD, SETTLED, verdict="unknown", says="has had only"),
    case("a node that may not exist", STARTING, BOUND, *LATER, verdict="not-checked"),
    case("the test's node", node_has(InternalIP="10.0.0.1"), STARTING, BOUND, *LATER, verdict="invalid"),
    case("which has no address", node_has(Hostname="a"), STARTING, BOUND, *LATER, verdict="not-checked"),
    case("1.57 waits for the Pod's address", STARTING, on_a_node("1.57.0"), *LATER, verdict="not-checked"),
    case("never Ready", REQUESTING, POD, *LATER, verdict="invalid", says="make it Ready"),
    case("its Pod is lost", REQUESTING, POD, deleted(POD), *LATER, verdict="not-checked"),
    case("gate off, no container to note", REQUESTING, NO_CONTAINER, *LATER, verdict="not-checked"),
    case("gate off, a container", REQUESTING, on_a_node(gate=False), *LATER, verdict="invalid"),
    case("a development server", in_state("RequestReady", annotations=DEVELOPMENT), *LATER, verdict="invalid"),
    case("never deleted", in_state("Shutdown"), *LATER, verdict="invalid", says="delete it"),
    case("deleted", in_state("Shutdown"), in_state("Shutdown", deleting=True), *LATER, verdict="valid"),
    case("being deleted", in_state("Creating", deleting=True), *LATER, verdict="not-checked"),
    case("a member of a set", in_state("Creating", owner="set"), *LATER, verdict="invalid"),
    case("one that was not waited for", in_state("Creating", owner="set"), SETTLED, verdict="not-checked"),
    case("not made by Agones", server("Creating"), *LATER, verdict="not-checked"),
    case("a paused controller", CREATING, *under("pause", component("controller"), LONG), SETTLED, verdict="unknown"),
    case("in an open gap", CREATING, gap("gameserver", CREATING, finished=False), *LATER, verdict="unknown"),
    case("cut short", CREATING, CUT, verdict="unknown", says="cut short"),
)
def test_servers_advance(steps, verdict, says):
    assert_verdict(ServersAdvance, steps, verdict, says)


def test_a_test_waits_only_for_a_server_in_no_set():
    steps = in_state("Creating", name="b", owner="set"), CREATING, STARTING

    assert list(map(len, awaited_after_each(ServersAdvance, *steps))) == [0, 1, 0]


def test_a_long_queue_has_time_for_as_long_as_it_moves():
    queue = [in_state("Creating", name=str(each), owner="set") for each in range(150)]
    served = [step for each in range(20) for step in (wait(20), in_state("Starting", name=str(each), owner="set"))]

    assert judged(ServersAdvance, *queue, *served, SETTLED).violations == []
    assert len(judged(ServersAdvance, *queue, *served, *LATER).violations) == 130
