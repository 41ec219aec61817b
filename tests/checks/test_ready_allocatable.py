from history_builder import CUT, allocate, assert_verdict, case, complete, gap, gates, server, table, wait
from sdk_steps import judgement_of

from agonize.checks.allocation.allocatable import ReadyAllocatable

READY = server("Ready")
ONE_SEAT = server("Ready", players={"count": 3, "capacity": 4})


def refusals(times, every=10, state="UnAllocated", **spec):
    return [wait(every), allocate("1", **spec), complete("1", "failed", state=state)] * times


def refused_seats(least, most=9):
    return refusals(5, selectors=[{"players": {"minAvailable": least, "maxAvailable": most}}])


@table(
    case("refused often and for long", READY, *refusals(5), verdict="invalid", says="5 requests"),
    case("taken in the end", READY, *refusals(5), server("Allocated", op="2"), verdict="invalid"),
    case("cut short afterwards", READY, *refusals(5), CUT, verdict="invalid"),
    case("refused seldom", READY, *refusals(4, every=30), verdict="valid"),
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


def test_false_refusals_share_one_notice():
    refusal = refusals(1, every=0, states=["Allocated"])
    steps = (server("Allocated", op="2"), *refusal, server("Allocated", op="3"), *refusal)

    assert judgement_of(ReadyAllocatable, *steps).notices == [
        "ready-allocatable: 2 requests were answered UnAllocated although a GameServer matched"
    ]


def test_a_refusal_that_overtakes_the_watch_is_not_noticed():
    assert judgement_of(ReadyAllocatable, READY, *refusals(1), server("Allocated", op="2")).notices == []
