import pytest
from history_builder import (
    CUT,
    SETTLED,
    allocate,
    assert_verdict,
    awaited_after_each,
    case,
    complete,
    gap,
    server,
    table,
    wait,
)
from pod_builder import judged
from sdk_steps import AT_REST, call, edit, judgement_of, players, rooms, sidecar_restarted, update_players, update_rooms

from agonize.checks.sdk.bounds import CounterBounds
from agonize.checks.sdk.conserved import CountersConserved
from agonize.checks.sdk.reads import SdkReadsOwnWrites

UP, DOWN = update_rooms(countDiff=1), update_rooms(countDiff="-1")
ADD_X = update_players("add", "x")
EDIT = edit({"status": rooms(9)})


def at(count, op="1"):
    return server("Allocated", op=op, **rooms(count))


def holding(values, op="1"):
    return server("Allocated", op=op, **players(values))


def with_room(capacity, **options):
    return server("Allocated", **players("", capacity), **options)


def read_rooms(count):
    return call("GET", "/v1beta1/counters/rooms", op="read", reply={"count": str(count), "capacity": "5"})


def read_players(values):
    return call("GET", "/v1beta1/lists/players", op="read", reply={"values": list(values), "capacity": "3"})


@table(
    case("up to capacity", at(0), at(5), verdict="valid"),
    case("past capacity", at(0), at(6), at(7), verdict="invalid", says="rooms at 6"),
    case("below zero", at(0), at(-1), verdict="invalid"),
    case("from the template", at(9), at(8), verdict="valid"),
    case("by a direct edit", at(0), EDIT, at(9), verdict="valid"),
    case("after an edit that failed", at(0), EDIT, complete("edit", "failed"), at(9), verdict="invalid"),
    case("after an edit of something else", at(0), edit({"status": {"state": "Ready"}}), at(9), verdict="invalid"),
    case("a list overflows", holding(""), holding("abcd"), verdict="invalid", says="4 values"),
    case("a list repeats", holding("a"), holding("aa"), verdict="invalid", says="repeated"),
    case("the largest list", with_room(3), with_room(1000), verdict="valid"),
    case("a larger one", with_room(3), with_room(1001), with_room(1002), verdict="invalid", says="above the limit"),
    case("the chart allows more", with_room(2000, name="b"), with_room(3), with_room(1001), verdict="valid"),
    case("in a gap", at(0), gap("gameserver", at(6)), CUT, verdict="invalid"),
    case("nothing changes", at(0), at(0, "2"), verdict="not-checked"),
)
def test_counter_bounds(steps, verdict, says):
    assert_verdict(CounterBounds, steps, verdict, says)


@pytest.mark.parametrize(
    ("limit", "capacity", "verdict"), [(5000, 5000, "valid"), (5000, 5001, "invalid"), (10, 11, "invalid")]
)
def test_the_limit_of_a_list_is_the_charts(limit, capacity, verdict):
    assert judged(CounterBounds, with_room(3), with_room(capacity), list_limit=limit).verdict == verdict


def test_a_known_limit_is_still_judged_beside_a_large_list():
    steps = with_room(2000, name="b"), with_room(3), with_room(5001)

    assert judged(CounterBounds, *steps, list_limit=5000).verdict == "invalid"


@pytest.mark.parametrize(
    ("state", "writer", "verdict"),
    [("Allocated", "extensions", "invalid"), ("Allocated", "kubectl", "valid"), ("Ready", "controller", "unknown")],
)
def test_an_observed_breach_needs_a_known_writer(state, writer, verdict):
    steps = server("Ready", **rooms(0)), server(state, by=writer, **rooms(6))

    assert judgement_of(CounterBounds, *steps, observed=True).verdict == verdict


@table(
    case("a batch", at(0), *UP, *UP, *DOWN, at(1), *AT_REST, verdict="valid"),
    case("mixed with allocations", at(1), *DOWN, at(2, "2"), at(1, "2"), *AT_REST, verdict="valid"),
    case("written before the answer", at(0), UP[0], at(1), UP[1], *AT_REST, verdict="valid"),
    case("an increment is lost", at(0), *UP, *UP, at(1), *AT_REST, verdict="invalid", says="+1"),
    case("a decrement is lost", at(0), at(2, "2"), *DOWN, *AT_REST, verdict="invalid", says="-1"),
    case("too soon to say", at(0), *UP, SETTLED, verdict="unknown"),
    case("applied twice", at(0), *UP, at(1), at(2), at(3), *AT_REST, verdict="invalid", says="further"),
    case("an allocation is undone", at(2), *DOWN, at(3, "2"), at(1, "2"), *AT_REST, verdict="invalid"),
    case("refused, yet applied", at(0), *update_rooms(500, countDiff=1), at(1), verdict="invalid"),
    case("truncated at capacity", at(4), *UP, at(5, "2"), *AT_REST, verdict="valid"),
    case("an absolute value", at(0), *UP, *update_rooms(count=4), at(4), *AT_REST, verdict="valid"),
    case("a direct edit", at(0), *UP, EDIT, at(3), *AT_REST, verdict="valid"),
    case("an unknown outcome", at(0), *UP, UP[0], complete("call", "unknown"), at(2), *AT_REST, verdict="valid"),
    case("the sidecar restarts", at(0), *UP, sidecar_restarted(), *AT_REST, verdict="valid"),
    case("a gap", at(0), *UP, gap("gameserver", at(2, "2")), *AT_REST, verdict="unknown", says="gap"),
    case("a gap hides two writes that cancel", at(1), *UP, gap("gameserver", at(1, "2")), *AT_REST, verdict="unknown"),
    case("cut short", at(0), *UP, CUT, verdict="unknown", says="cut short"),
    case("a game that we do not drive", at(0), at(3), *AT_REST, verdict="not-checked"),
    case("a list grows", holding(""), *ADD_X, holding("a", "2"), holding("ax", "2"), verdict="valid"),
    case("a list loses another's value", holding("a"), *ADD_X, holding("x"), verdict="invalid", says="lost a"),
    case(
        "an addition is replayed",
        *(holding(""), *ADD_X, holding("x"), holding("", "2"), holding("x", "2")),
        verdict="invalid",
        says="gained x",
    ),
)
def test_counters_conserved(steps, verdict, says):
    assert_verdict(CountersConserved, steps, verdict, says)


def test_an_increment_is_awaited_until_it_shows():
    assert [len(goals) for goals in awaited_after_each(CountersConserved, at(0), *UP, at(1))] == [0, 0, 1, 0]


@table(
    case("a pending increment shows", at(1), *UP, *read_rooms(2), verdict="valid"),
    case("a pending increment is missing", at(1), *UP, *read_rooms(1), *read_rooms(1), verdict="invalid", says="as 1"),
    case("a stored increment counts twice", at(1), *UP, at(2), *read_rooms(3), verdict="invalid"),
    case("an absolute value", at(1), *UP, *update_rooms(count=0), *read_rooms(0), verdict="valid"),
    case("a refused write", at(1), *UP, *update_rooms(500, countDiff=9), *read_rooms(2), verdict="valid"),
    case("the read overlaps a write", at(1), *UP, UP[0], *read_rooms(3), UP[1], verdict="not-checked"),
    case("an unknown outcome", at(1), *UP, UP[0], complete("call", "unknown"), *read_rooms(3), verdict="not-checked"),
    case(
        "an allocation acts on it",
        at(1),
        *UP,
        allocate("2", counters={"rooms": {}}),
        *read_rooms(3),
        verdict="not-checked",
    ),
    case("a direct edit", at(1), EDIT, *UP, *read_rooms(3), verdict="not-checked"),
    case("a restart is seen late", at(1), *UP, *read_rooms(1), sidecar_restarted(), verdict="valid"),
    case("cut short", at(1), *UP, *read_rooms(1), CUT, verdict="unknown", says="cut short"),
    case("a gap", at(1), *UP, *read_rooms(1), gap("pod", finished=False), verdict="unknown", says="gap"),
    case("another's change shows", at(1), at(2, "2"), wait(40), *read_rooms(2), verdict="valid"),
    case("it never does", at(1), at(2, "2"), wait(40), *read_rooms(1), verdict="invalid", says="stored for 40 s"),
    case("nor in a list", holding(""), holding("a", "2"), wait(40), *read_players(""), verdict="invalid"),
    case("it may yet", at(1), at(2, "2"), wait(30), *read_rooms(1), verdict="not-checked"),
    case("the sidecar's watch is ahead", at(1), wait(40), *read_rooms(2), at(2, "2"), verdict="valid"),
    case("but not so far", at(1), wait(40), *read_rooms(2), wait(40), at(2, "2"), verdict="invalid"),
    case("a write is pending", at(1), EDIT, at(2), wait(40), *UP, *read_rooms(3), verdict="not-checked"),
    case("a write is long done", at(1), EDIT, *UP, at(2), at(4, "2"), wait(40), *read_rooms(2), verdict="invalid"),
    case(
        "a write may be pending",
        at(1),
        UP[0],
        complete("call", "unknown"),
        wait(40),
        *read_rooms(2),
        verdict="not-checked",
    ),
    case("stale, and cut short", at(1), wait(40), *read_rooms(2), CUT, verdict="unknown", says="cut short"),
    case("stale, and a gap", at(1), wait(40), *read_rooms(2), gap("gameserver", at(3)), verdict="unknown", says="gap"),
    case("a pending addition shows", holding("a"), *ADD_X, *read_players("ax"), verdict="valid"),
    case(
        "a pending removal is missing",
        holding("a"),
        *update_players("remove", "a"),
        *read_players("a"),
        verdict="invalid",
    ),
)
def test_sdk_reads_own_writes(steps, verdict, says):
    assert_verdict(SdkReadsOwnWrites, steps, verdict, says)
