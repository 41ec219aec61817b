"""What a fault excuses in the checks of servers and Fleets."""

import fleet_builder as fleets
from fault_steps import component, component_pod, game, node, outage, sidecar, under
from fleet_builder import assert_judged, row
from history_builder import NAMESPACE, SETTLED, assert_verdict, case, deleted, table, wait
from pod_builder import LONG, exited, listed, pod, server

from agonize.checks.fleets.allocations import AllocationsCounted
from agonize.checks.fleets.convergence import SizeConverges
from agonize.checks.fleets.spared import AllocatedSpared
from agonize.checks.servers.losses import GameAlive, LostPodNoticed

CONTROLLER = component("controller")
MATCH = (server("Allocated"), pod())
STOPS, SHUT_DOWN = (pod(deleting=True), pod("Succeeded", deleting=True)), server("Shutdown", by="controller")


@table(
    *(
        case(action, *MATCH, *under(action, game(), *STOPS, SHUT_DOWN), verdict="valid")
        for action in ("delete", "evict", "drain", "kill")
    ),
    case("its Pod, by its sidecar", *MATCH, *under("delete", sidecar(), *STOPS, SHUT_DOWN), verdict="valid"),
    case("its node is killed", *MATCH, *under("kill", node(), SHUT_DOWN), verdict="valid"),
    case("the controller is late", *MATCH, *under("delete", game(), *STOPS), wait(60), SHUT_DOWN, verdict="valid"),
    case("another Pod", *MATCH, *under("delete", game("b"), *STOPS, SHUT_DOWN), verdict="invalid"),
    case("another node", *MATCH, *under("kill", node("node-2"), SHUT_DOWN), verdict="invalid"),
    case("a drain that leaves it", *MATCH, *under("drain", node(), SHUT_DOWN), verdict="invalid"),
    case("only its sidecar is killed", *MATCH, *under("kill", sidecar(), SHUT_DOWN), verdict="invalid"),
    case("its game is paused", *MATCH, *under("pause", game(), SHUT_DOWN), verdict="invalid"),
    case("before", *MATCH, SHUT_DOWN, *under("delete", game(), *STOPS), verdict="invalid"),
    case("long after it survived", *MATCH, *under("evict", game()), wait(60), SHUT_DOWN, verdict="invalid"),
    case("deleted outright", *MATCH, *under("delete", game(), server("Allocated", deleting=True)), verdict="invalid"),
)
def test_a_server_that_lost_its_game_to_a_fault_may_be_shut_down(steps, verdict, says):
    assert_verdict(AllocatedSpared, steps, verdict, says)


POD_LOST = (listed(component_pod("controller")), *MATCH, deleted(pod()))


@table(
    case("the controller", *POD_LOST, *under("pause", CONTROLLER, LONG), SETTLED, verdict="unknown"),
    case("its node", *POD_LOST, *under("pause", node(), LONG), SETTLED, verdict="unknown"),
    case("the API server", *POD_LOST, *outage(LONG), SETTLED, verdict="unknown"),
    case("its successor", *POD_LOST, *under("partition", CONTROLLER), LONG, SETTLED, verdict="unknown"),
    case("long healed", *POD_LOST, *under("partition", CONTROLLER), wait(60), SETTLED, verdict="invalid"),
    case("another node", *POD_LOST, *under("pause", node("node-2"), LONG), SETTLED, verdict="invalid"),
    case("an allocator", *POD_LOST, *under("pause", component("allocator"), LONG), SETTLED, verdict="invalid"),
    case("a user's own fault", *POD_LOST, *under("unplug", CONTROLLER, LONG), SETTLED, verdict="invalid"),
)
def test_time_under_a_fault_of_the_controller_is_not_quiet(steps, verdict, says):
    assert_verdict(LostPodNoticed, steps, verdict, says)


GAME_DEAD = (server("Allocated"), pod(game=exited(1)))


@table(
    case("its node", *GAME_DEAD, *under("pause", node(), LONG), SETTLED, verdict="unknown"),
    case("its sidecar", *GAME_DEAD, *under("pause", sidecar(), LONG), SETTLED, verdict="unknown"),
    case("another", *GAME_DEAD, *under("pause", sidecar("b"), LONG), SETTLED, verdict="invalid"),
)
def test_a_dead_game_is_reported_from_its_node(steps, verdict, says):
    assert_verdict(GameAlive, steps, verdict, says)


SHORT, QUOTA = fleets.server_set("old", 1), {"kind": "Namespace", "name": NAMESPACE}


@table(
    row("a quota", SHORT, *under("quota", QUOTA, LONG), SETTLED, verdict="unknown", says="only 0 s"),
    row("long lifted", SHORT, *under("quota", QUOTA), LONG, SETTLED, verdict="invalid"),
    row("webhooks", SHORT, *under("delay", component("extensions"), LONG), SETTLED, verdict="unknown"),
    row("a sidecar", SHORT, *under("delay", sidecar(), LONG), SETTLED, verdict="invalid"),
)
def test_time_in_which_a_set_cannot_grow_is_not_quiet(steps, verdict, says):
    assert_judged(SizeConverges, steps, verdict, says)


UNCOUNTED = (fleets.fleet(1), SHORT, server("Allocated", owner="old"))
AT_REST = (wait(60), SETTLED)


@table(
    row("cut off", *UNCOUNTED, *under("partition", CONTROLLER), *AT_REST, verdict="not-checked", notice="f1"),
    row("no API server", *UNCOUNTED, *outage(), *AT_REST, verdict="not-checked", notice="is 0 and should be 1"),
    row("only starved", *UNCOUNTED, *under("stress", CONTROLLER), *AT_REST, verdict="invalid"),
    row("another part", *UNCOUNTED, *under("kill", component("extensions")), *AT_REST, verdict="invalid"),
    row("before the Fleet", *under("partition", CONTROLLER), wait(15), *UNCOUNTED, *AT_REST, verdict="invalid"),
)
def test_a_controller_that_was_hit_may_miscount(steps, verdict, says):
    assert_judged(AllocationsCounted, steps, verdict, says)
