import pytest
from fault_steps import component, game, under
from history_builder import CUT, SETTLED, assert_verdict, case, delete, deleted, gap, table
from pod_builder import LONG, RUNNING, by_agones, changed, exited, judged, node_has, restarted, warning
from pod_builder import pod as any_pod
from pod_builder import server as any_server

from agonize.checks.servers.causes import EndsHaveCause


def server(state, **options):
    return by_agones(any_server(state, **{"owner": None, "by": "controller"} | options))


def pod(*phase, **options):
    return by_agones(any_pod(*phase, **options))


READY, UNHEALTHY, SHUT_DOWN, POD = server("Ready"), server("Unhealthy"), server("Shutdown"), pod()
STOPPING, KILLED = pod(deleting=True), pod("Failed", deleting=True, game=exited(137))
CLEARED = (server("Unhealthy", deleting=True), STOPPING, KILLED, deleted(KILLED))
LATER = (LONG, SETTLED)
NO_PORTS = [{"type": "PodScheduled", "status": "False", "message": "2 node(s) didn't have free ports"}]
EVICTING = pod(deleting=True, conditions=[{"type": "DisruptionTarget", "status": "True"}])
STARTING, WAITING = server("Starting"), pod("Pending", node="", conditions=NO_PORTS)
PLAYING = server("Allocated", annotations={"agones.dev/ready-container-id": "life-1"})
HURRIED = server("RequestReady", by="kubectl")
OLD_NAMESAKE = deleted(server("Ready", uid="old"))


@table(
    case("nothing ends", READY, POD, *LATER, verdict="not-checked"),
    case("a failed Pod", READY, pod("Failed"), UNHEALTHY, verdict="valid"),
    case("which its watch shows late", READY, POD, UNHEALTHY, CLEARED[0], pod("Failed"), *CLEARED[2:], verdict="valid"),
    case("a crash beside a helper", READY, pod(game=exited(1), helper=RUNNING), UNHEALTHY, verdict="valid"),
    case("a deleted Pod", READY, POD, STOPPING, deleted(STOPPING), UNHEALTHY, verdict="valid"),
    case("shown late", READY, POD, delete("Pod", "a", "pod-a"), UNHEALTHY, *CLEARED, verdict="valid"),
    case("by a fault", READY, POD, *under("delete", game(), UNHEALTHY, *CLEARED), verdict="valid"),
    case("by Kubernetes", READY, POD, UNHEALTHY, CLEARED[0], EVICTING, verdict="valid"),
    case("no longer a game's", READY, changed(POD, metadata={"labels": None}), UNHEALTHY, verdict="valid"),
    case("a healthy Pod", READY, POD, UNHEALTHY, *LATER, verdict="invalid", says="from Ready to Unhealthy"),
    case("that goes with its server", READY, POD, UNHEALTHY, *CLEARED, verdict="invalid", says="was Running"),
    case("a game that restarts", READY, pod(game=exited(1), policy="Always"), UNHEALTHY, *LATER, verdict="invalid"),
    case("a helper's crash", READY, pod(helper=exited(1)), UNHEALTHY, *LATER, verdict="invalid"),
    case("a clean exit", READY, pod("Succeeded", game=exited(0)), UNHEALTHY, *LATER, verdict="invalid"),
    case("a user hurried it", server("Creating"), HURRIED, POD, UNHEALTHY, *LATER, verdict="valid"),
    case("long before", server("Creating"), HURRIED, POD, LONG, UNHEALTHY, *LATER, verdict="invalid"),
    case("once it had a Pod", STARTING, HURRIED, POD, UNHEALTHY, *LATER, verdict="invalid"),
    case("by the sidecar", READY, POD, server("Unhealthy", by="sdk-server"), *LATER, verdict="not-checked"),
    case("gate off, a crash", READY, pod(game=exited(1), gate=False), UNHEALTHY, verdict="valid"),
    case("gate off, restarted since Ready", PLAYING, pod(game=restarted(1, 2), gate=False), UNHEALTHY, verdict="valid"),
    case("and before Ready", PLAYING, pod(game=restarted(1), gate=False), UNHEALTHY, *LATER, verdict="invalid"),
    case("not Ready yet", server("Scheduled"), pod(game=exited(1), gate=False), UNHEALTHY, *LATER, verdict="invalid"),
    case(
        "gate off, no ports",
        STARTING,
        pod("Pending", node="", gate=False, conditions=NO_PORTS),
        UNHEALTHY,
        verdict="valid",
    ),
    case("gate on, no ports", STARTING, WAITING, UNHEALTHY, *LATER, verdict="invalid", says="waits for a free port"),
    case("given up by hand", STARTING, WAITING, server("Unhealthy", by="kubectl"), *LATER, verdict="not-checked"),
    case("for a Pod that is deleted", STARTING, WAITING, UNHEALTHY, deleted(WAITING), *LATER, verdict="valid"),
    case("its node moves", READY, POD, node_has(InternalIP="10.0.0.2"), UNHEALTHY, verdict="valid"),
    case(
        "or grows",
        READY,
        POD,
        node_has(ExternalIP="10.0.0.2", InternalIP="10.0.0.1"),
        UNHEALTHY,
        *LATER,
        verdict="invalid",
    ),
    case(
        "moves before Ready",
        server("Scheduled"),
        POD,
        node_has(InternalIP="10.0.0.2"),
        UNHEALTHY,
        *LATER,
        verdict="invalid",
    ),
    case("a reused name", OLD_NAMESAKE, STARTING, POD, UNHEALTHY, *LATER, verdict="not-checked"),
    case(
        "a stale cache",
        READY,
        POD,
        *under("partition", component("controller"), UNHEALTHY),
        *LATER,
        verdict="not-checked",
    ),
    case("no Pod at all", READY, UNHEALTHY, *LATER, verdict="not-checked"),
    case("the move is in a gap", READY, POD, gap("gameserver", UNHEALTHY), *LATER, verdict="not-checked"),
    case("the Pod goes in a gap", READY, POD, UNHEALTHY, CLEARED[0], gap("pod"), verdict="unknown", says="gap"),
    case("too soon", READY, POD, UNHEALTHY, SETTLED, verdict="not-checked"),
    case("cut short", READY, POD, UNHEALTHY, LONG, CUT, verdict="not-checked"),
    case(
        "not made by Agones",
        any_server("Ready"),
        POD,
        any_server("Unhealthy", by="controller"),
        *LATER,
        verdict="not-checked",
    ),
)
def test_unhealthy(steps, verdict, says):
    assert_verdict(EndsHaveCause, steps, verdict, says)


@table(
    case("a finished Pod", READY, pod("Succeeded"), SHUT_DOWN, verdict="valid"),
    case("a clean exit beside a helper", READY, pod(game=exited(0), helper=RUNNING), SHUT_DOWN, verdict="valid"),
    case("a crash", READY, pod("Failed", game=exited(1)), SHUT_DOWN, *LATER, verdict="invalid", says="was Failed"),
    case("a running game", READY, POD, SHUT_DOWN, server("Shutdown", deleting=True), STOPPING, verdict="invalid"),
    case(
        "a member of a set",
        server("Ready", owner="set"),
        POD,
        server("Shutdown", owner="set"),
        *LATER,
        verdict="not-checked",
    ),
)
def test_shutdown(steps, verdict, says):
    assert_verdict(EndsHaveCause, steps, verdict, says)


CREATING, ERROR = server("Creating"), server("Error", annotations={"agones.dev/errored-at": "2026-01-01T00:00:00Z"})
REFUSED = warning("Error", 'pods "a" is forbidden: exceeded quota')


@table(
    case("refused", CREATING, ERROR, REFUSED, verdict="valid"),
    case("the Event comes first", REFUSED, CREATING, ERROR, verdict="valid"),
    case("the Event is lost", CREATING, ERROR, *LATER, verdict="not-checked"),
    case("it has a Pod", CREATING, POD, ERROR, *LATER, verdict="invalid", says="it has a Pod"),
    case("which waits for a port", STARTING, WAITING, ERROR, *LATER, verdict="invalid", says="to Error"),
    case("no time", CREATING, server("Error"), REFUSED, verdict="invalid", says="errored-at"),
)
def test_error(steps, verdict, says):
    assert_verdict(EndsHaveCause, steps, verdict, says)


@pytest.mark.parametrize(("ports", "verdict"), [(3, "valid"), (2, "not-checked")])
def test_more_ports_than_the_range_holds_are_a_cause(ports, verdict):
    asking = server("PortAllocation", spec={"ports": [{}] * ports})

    assert judged(EndsHaveCause, asking, ERROR, port_ranges={"default": (7000, 7001)}).verdict == verdict


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        (CLEARED, "not-checked"),
        ((warning("Unhealthy", "Node migration occurred"), *LATER), "not-checked"),
        (LATER, "invalid"),
    ],
)
def test_an_observer_allows_for_what_it_cannot_see(steps, verdict):
    assert judged(EndsHaveCause, READY, POD, UNHEALTHY, *steps, observed=True).verdict == verdict
