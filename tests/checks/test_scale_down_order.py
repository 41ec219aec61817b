from fault_steps import component, under
from fleet_builder import AT_REST, OBSERVED, SAVED, SIMULATED, assert_judged, awaited, release, row, server_set, tallied
from history_builder import CUT, SETTLED, gap, pod, server, table, wait

from agonize.checks.fleets.order import ScaleDownOrder

ROOMS = {"type": "Counter", "key": "rooms"}
MOST_ROOMS = ROOMS | {"order": "Descending"}
SEATS = {"type": "List", "key": "seats"}


def member(name, state="Ready", *, node="node-1", rooms=None, seats=None, second=0, **options):
    """`rooms` and `seats` are each how many are taken, and the capacity."""
    counters = rooms and {"rooms": {"count": rooms[0], "capacity": rooms[1]}}
    lists = seats and {"seats": {"values": list("abcdefgh"[: seats[0]]), "capacity": seats[1]}}
    step = server(state, name, owner="old", nodeName=node, counters=counters, lists=lists, **options)
    step["object"]["metadata"]["creationTimestamp"] = f"2026-01-01T00:00:{second:02}Z"
    return step


def sized(replicas, *priorities, scheduling="Packed"):
    return server_set("old", replicas, spec={"scheduling": scheduling, "priorities": priorities})


def removes(name, **options):
    return member(name, "Shutdown", **{"by": "controller"} | options)


def shrinks(kept, gone, *priorities, scheduling="Packed"):
    """The set keeps `a` and removes `b`, which is the later to change."""
    sets = [sized(replicas, *priorities, scheduling=scheduling) for replicas in (2, 1)]
    return sets[0], member("a", **kept), member("b", **gone), sets[1], removes("b")


# More are taken in the roomy one, and the tight one has the larger capacity in the second pair.
ROOMY, TIGHT = {"rooms": (5, 9), "seats": (1, 4)}, {"rooms": (1, 3), "seats": (4, 5)}
STARTING = {"state": "Scheduled"}
WRONG = shrinks(TIGHT, ROOMY, ROOMS)
SPREAD = {"scheduling": "Distributed"}
OLDEST_KEPT = shrinks({"second": 1}, {"second": 2}, **SPREAD)


def choice(name, *steps, verdict, says=""):
    return row(name, *steps, *AT_REST, verdict=verdict, says=says)


@table(
    choice("nothing to choose between", *shrinks({}, {}), verdict="not-checked"),
    choice("one that is not Ready goes", *shrinks({}, STARTING), verdict="valid"),
    choice("or stays", *shrinks(STARTING, {}), verdict="invalid", says="removed b and kept a, which was not Ready"),
    choice(
        "one with no node stays", *shrinks({"state": "Starting", "node": ""}, {}), verdict="invalid", says="no node"
    ),
    choice("being Ready outweighs a priority", *shrinks(TIGHT, ROOMY | STARTING, ROOMS), verdict="valid"),
    choice("Distributed takes no notice of that", *shrinks(STARTING, {}, **SPREAD), verdict="not-checked"),
    choice("the least room goes", *shrinks(ROOMY, TIGHT, ROOMS), verdict="valid"),
    choice("or stays", *WRONG, verdict="invalid", says="room for 2 against 4 in rooms, whose order is Ascending"),
    choice("the most room goes", *shrinks(TIGHT, ROOMY, MOST_ROOMS), verdict="valid"),
    choice("or stays", *shrinks(ROOMY, TIGHT, MOST_ROOMS), verdict="invalid", says="Descending"),
    choice("a list", *shrinks(ROOMY, TIGHT, SEATS, **SPREAD), verdict="valid"),
    choice("a list is ignored", *shrinks(TIGHT, ROOMY, SEATS, **SPREAD), verdict="invalid", says="in seats"),
    choice("the first priority decides", *shrinks(TIGHT, ROOMY, MOST_ROOMS, SEATS), verdict="valid"),
    choice("the second breaks a tie", *shrinks(ROOMY | {"seats": (1, 2)}, ROOMY, ROOMS, SEATS), verdict="invalid"),
    choice("one without the key goes last", *shrinks({}, TIGHT, MOST_ROOMS), verdict="valid"),
    choice("Packed ranks within a node", *shrinks(TIGHT | {"node": "node-2"}, ROOMY, ROOMS), verdict="not-checked"),
    choice("Distributed across them", *shrinks(TIGHT | {"node": "node-2"}, ROOMY, ROOMS, **SPREAD), verdict="invalid"),
    choice("the oldest goes", release("1.60.0"), *shrinks({"second": 2}, {"second": 1}, **SPREAD), verdict="valid"),
    choice("or stays", release("1.60.0"), *OLDEST_KEPT, verdict="invalid", says="was older"),
    choice("a later release may follow its docs", release("1.63.0"), *OLDEST_KEPT, verdict="not-checked"),
    choice("one in use is no candidate", *shrinks(TIGHT | {"state": "Reserved"}, ROOMY, ROOMS), verdict="not-checked"),
    choice("both go", *WRONG, sized(0, ROOMS), wait(10), removes("a"), verdict="not-checked"),
    choice("the other is taken first", *WRONG, member("a", "Allocated", **TIGHT), verdict="not-checked"),
    choice("the other goes much later", *WRONG, wait(600), sized(0, ROOMS), removes("a"), verdict="invalid"),
    choice("the other has just changed", *WRONG[:3], WRONG[1], *WRONG[3:], verdict="not-checked"),
    choice(
        "the controller knew only from its own memory of the one that went",
        *shrinks(TIGHT, ROOMY | {"state": "PortAllocation", "node": ""}, ROOMS, **SPREAD),
        verdict="not-checked",
    ),
    choice("it changed long ago", *WRONG[:3], WRONG[1], wait(60), *WRONG[3:], verdict="invalid"),
    choice("the priorities have just changed", sized(2, MOST_ROOMS), *WRONG, verdict="not-checked"),
    choice("they changed long ago", sized(2, MOST_ROOMS), *WRONG[:3], wait(60), *WRONG[3:], verdict="invalid"),
    choice("the set does not shrink", *WRONG[:3], WRONG[-1], verdict="not-checked"),
    choice("the game shuts down", *WRONG[:-1], removes("b", by="sdk-server"), verdict="not-checked"),
    choice("the game exits", *WRONG, wait(5), pod("Succeeded", "b"), verdict="not-checked"),
    choice("it exits because it is stopped", *WRONG, pod("Succeeded", "b", deleting=True), verdict="invalid"),
    choice("the controller dies halfway", *WRONG, *under("kill", component("controller")), verdict="not-checked"),
    choice("a gap hides the choice", *WRONG[:-1], gap("gameserver", WRONG[1], WRONG[-1]), verdict="not-checked"),
    choice("observed", OBSERVED, *WRONG, verdict="invalid"),
    choice("saved", SAVED, *WRONG, verdict="not-checked"),
    row("not for long", *WRONG, SETTLED, verdict="unknown", says="only 0 s"),
    row("cut short", *WRONG, CUT, verdict="unknown", says="cut short"),
)
def test_scale_down_order(steps, verdict, says):
    assert_judged(ScaleDownOrder, steps, verdict, says)


def neighbour(state, node):
    return server(state, f"{state}-{node}", owner=None, nodeName=node)


def across_nodes(*neighbours, meanwhile=()):
    """The set keeps its server on node-2, and removes the one on node-1."""
    start, kept, gone, *end = shrinks({"node": "node-2"}, {})
    return start, kept, gone, *neighbours, wait(60), *meanwhile, *end


FULLER = neighbour("Allocated", "node-1")


@table(
    choice("the emptier node", SIMULATED, *across_nodes(neighbour("Ready", "node-2")), verdict="valid"),
    choice(
        "the fuller",
        SIMULATED,
        *across_nodes(FULLER),
        verdict="invalid",
        says="1 Ready and Allocated servers, against 2",
    ),
    choice("Reserved servers do not count", SIMULATED, *across_nodes(neighbour("Reserved", "node-1")), verdict="valid"),
    choice("it has only just filled", SIMULATED, *across_nodes(meanwhile=[FULLER]), verdict="not-checked"),
    choice(
        "the other has only just emptied",
        SIMULATED,
        *across_nodes(
            FULLER, neighbour("Ready", "node-2"), meanwhile=[server("Unhealthy", "Ready-node-2", owner=None)]
        ),
        verdict="not-checked",
    ),
    choice("real nodes have servers of other namespaces", *across_nodes(FULLER), verdict="not-checked"),
)
def test_packed_empties_nodes(steps, verdict, says):
    assert_judged(ScaleDownOrder, steps, verdict, says)


def test_only_a_wrong_choice_is_awaited():
    assert [len(awaited(ScaleDownOrder, *steps)) for steps in (WRONG, shrinks(ROOMY, TIGHT, ROOMS))] == [1, 0]


def test_a_choice_between_real_nodes_is_counted_as_not_judged():
    assert sum(tallied(ScaleDownOrder, *across_nodes(FULLER), *AT_REST).skipped.values()) == 1
