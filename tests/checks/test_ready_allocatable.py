import pytest
from allocation_steps import ONE_ALLOCATOR, SECOND_ALLOCATOR, ask, handing_out, in_a_load, refusal
from fault_steps import component, component_pod, under
from history_builder import (
    CUT,
    SETTLED,
    allocate,
    assert_verdict,
    case,
    complete,
    gap,
    gates,
    granted,
    server,
    table,
    wait,
)
from sdk_steps import faults_named, judgement_of

from agonize.checks.allocation.allocatable import ReadyAllocatable

READY = server("Ready")
ONE_SEAT = server("Ready", players={"count": 3, "capacity": 4})


def refusals(times, every=10, state="UnAllocated", **spec):
    return [wait(every), allocate("1", **spec), complete("1", "failed", state=state)] * times


def refused_load(times, every=10):
    return [wait(every), in_a_load(allocate("1")), refusal("1")] * times


def refused_seats(least, most=9):
    return refusals(5, selectors=[{"players": {"minAvailable": least, "maxAvailable": most}}])


@table(
    case("refused often and for long", READY, *refusals(5), verdict="invalid"),
    case("a load is", READY, *refused_load(5), verdict="invalid", says="5 requests"),
    case("taken in the end", READY, *refusals(5), server("Allocated", op="2"), verdict="invalid"),
    case("cut short afterwards", READY, *refusals(5), CUT, verdict="invalid"),
    case("refused seldom", READY, *refusals(4, every=30), verdict="invalid", says="its allocator knew"),
    case("a load is refused seldom", READY, *refused_load(4, every=30), verdict="valid"),
    case("refused in a burst", READY, *refusals(20, every=0), verdict="valid"),
    case("no match", READY, *refusals(5, selectors=[{"matchLabels": {"mode": "duel"}}]), verdict="valid"),
    case("too few seats", ONE_SEAT, *refused_seats(2), verdict="valid"),
    case("too many seats", server("Ready", players={"capacity": 4}), *refused_seats(1, 3), verdict="valid"),
    case("enough seats", ONE_SEAT, *refused_seats(1), verdict="invalid"),
    case("players are not tracked", READY, *refused_seats(2), verdict="invalid"),
    case("their filter is off", gates(PlayerAllocationFilter=False), ONE_SEAT, *refused_seats(2), verdict="invalid"),
    case("another namespace", READY, *refusals(5, namespace="other"), verdict="valid"),
    case("being deleted", server("Ready", deleting=True), *refusals(5), verdict="valid"),
    case("it changes meanwhile", READY, *refusals(3), server("Reserved"), READY, *refusals(3), verdict="valid"),
    case("contention", READY, *refusals(5, state="Contention"), verdict="not-checked"),
    case("another cluster", READY, *refusals(5, multiClusterSetting={"enabled": True}), verdict="not-checked"),
    case("a gap hides a change", READY, *refusals(5), gap("gameserver"), verdict="unknown", says="gap"),
    case("a gap hides nothing", READY, *refusals(3), gap("gameserver", READY), *refusals(2), verdict="invalid"),
    case("no operations", READY, wait(60), verdict="not-checked"),
)
def test_ready_allocatable(steps, verdict, says):
    assert_verdict(ReadyAllocatable, steps, verdict, says)


KNOWN, REFUSED = (*ONE_ALLOCATOR, READY, *handing_out("probe")), (ask("1"), refusal("1"))
TAKING = (ask("2"), server("Allocated", op="2"), granted("2"))
REFUSED_AGAIN = (ask("1", states=["Allocated"]), refusal("1"))


def taken_again(generation):
    write = server("Allocated", op="3")
    write["object"]["metadata"]["generation"] = generation
    return ask("3", states=["Allocated"]), write, granted("3")


@table(
    case("it knew the server", *KNOWN, *REFUSED, verdict="invalid", says="its allocator knew"),
    case("the next request gets it", *KNOWN, *REFUSED, *TAKING, CUT, verdict="invalid"),
    case("the watch has caught up", *KNOWN, *REFUSED, SETTLED, server("Shutdown"), verdict="invalid"),
    case("the watch may lag", *KNOWN, *REFUSED, server("Shutdown"), verdict="valid"),
    case("cut short", *KNOWN, *REFUSED, CUT, verdict="valid"),
    case("a gap follows", *KNOWN, *REFUSED, gap("gameserver"), verdict="valid"),
    case("it has changed since", *KNOWN, server("Ready", labels={"map": "dust"}), *REFUSED, verdict="valid"),
    case("there are two replicas", SECOND_ALLOCATOR, *KNOWN, *REFUSED, verdict="valid"),
    case("a rival had it", *KNOWN, TAKING[0], *REFUSED, TAKING[2], TAKING[1], verdict="valid"),
    case("a rival had another", *KNOWN, server("Ready", "b"), ask("2"), *REFUSED, granted("2", "b"), verdict="invalid"),
    case("a rival got no answer", *KNOWN, ask("2"), *REFUSED, complete("2", "unknown"), verdict="valid"),
    case("the allocator is starved", *KNOWN, *under("stress", component("allocator"), *REFUSED), verdict="valid"),
    case("it wrote the server itself", *ONE_ALLOCATOR, READY, *TAKING, *REFUSED_AGAIN, verdict="invalid"),
    case("and again", *ONE_ALLOCATOR, READY, *TAKING, *taken_again(1), *REFUSED_AGAIN, verdict="invalid"),
    case("in the same generation", *ONE_ALLOCATOR, READY, *TAKING, *taken_again(0), *REFUSED_AGAIN, verdict="valid"),
    case(
        "every route ends at the processor",
        *(gates(ProcessorAllocator=True), component_pod("processor"), *KNOWN, ask("1", "kubernetes"), refusal("1")),
        verdict="invalid",
    ),
)
def test_one_refusal_is_enough_where_the_server_was_known_and_free(steps, verdict, says):
    assert_verdict(ReadyAllocatable, steps, verdict, says)


@pytest.mark.parametrize(
    ("spec", "fault"),
    [({"selectors": None, "required": {"gameServerState": "Allocated"}}, "processor-ignores-required"), ({}, None)],
)
def test_the_processor_passing_over_a_match_for_the_older_fields_is_known(spec, fault):
    taken = ask("2"), server("Allocated", op="2", by="processor"), granted("2")
    refused = ask("1", "kubernetes", states=["Allocated"], **spec), refusal("1")
    steps = gates(ProcessorAllocator=True), component_pod("processor"), *ONE_ALLOCATOR, READY, *taken, *refused

    assert [each.known_fault for each in judgement_of(ReadyAllocatable, *steps).violations] == [fault]


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        (under("partition", component("extensions"), READY), "relisted-server-never-allocated"),
        ((*under("partition", component("extensions")), wait(60), READY), None),
        ((READY, wait(5), *under("partition", component("extensions"))), None),
        (under("partition", component("controller"), READY), None),
    ],
)
def test_a_hidden_server_is_a_known_fault_only_if_it_got_ready_while_its_allocator_was_cut_off(steps, fault):
    assert faults_named(ReadyAllocatable, *steps, *refused_load(6)) == [fault]


def test_false_refusals_share_one_notice():
    refused = refusals(1, every=0, states=["Allocated"])
    steps = (server("Allocated", op="2"), *refused, server("Allocated", op="3"), *refused)

    assert judgement_of(ReadyAllocatable, *steps).notices == [
        "ready-allocatable: 2 requests were answered UnAllocated although a GameServer matched"
    ]


def test_a_refusal_that_overtakes_the_watch_is_not_noticed():
    assert judgement_of(ReadyAllocatable, READY, *refusals(1), server("Allocated", op="2")).notices == []
