import pytest
from history_builder import (
    CUT,
    assert_verdict,
    case,
    complete,
    gap,
    server,
    table,
)
from pod_builder import judged
from sdk_steps import edit, judgement_of, players, rooms

from agonize.checks.sdk.bounds import CounterBounds

EDIT = edit({"status": rooms(9)})


def at(count, op="1"):
    return server("Allocated", op=op, **rooms(count))


def holding(values, op="1"):
    return server("Allocated", op=op, **players(values))


def with_room(capacity, **options):
    return server("Allocated", **players("", capacity), **options)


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
