import pytest
from autoscaler_builder import (
    AT_REST,
    LATER,
    OBSERVED,
    assert_judged,
    autoscaler,
    events,
    fleet,
    holder,
    policy,
    release,
    row,
)
from history_builder import CUT, SETTLED, gap, table

from agonize.checks.autoscalers.policies import CapacityPolicy
from agonize.checks.judge import judge

FLAPS = "capacity-autoscaler-flaps"


def stocked(*servers, replicas=None, group="counters", fresh=0, order=None, scheduling="Distributed"):
    """Servers, each as its state, count and capacity, and last their Fleet. A new one holds `fresh` of 10."""
    live = [each for each in servers if each[0] != "X"]
    sums = {
        "count": sum(count for _, count, _ in live),
        "allocatedCount": sum(count for state, count, _ in live if state == "A"),
        "capacity": sum(capacity for *_, capacity in live),
    }
    start = {"count": fresh} if group == "counters" else {"values": list(map(str, range(fresh)))}
    spec = {"template": {"spec": {group: {"rooms": {"capacity": 10, **start}}}}, "scheduling": scheduling}
    spec["priorities"] = [{"type": "Counter", "key": "rooms", "order": order}] if order else []
    states = "".join(state for state, *_ in live)
    return [
        *(holder(f"s{place}", *each, group=group) for place, each in enumerate(servers)),
        fleet(len(live) if replicas is None else replicas, states, spec=spec, **{group: {"rooms": sums}}),
    ]


def holding(states, count=0, **more):
    """Servers of 10 each, of which the first are filled with the count."""
    return stocked(*((state, min(10, max(0, count - 10 * place)), 10) for place, state in enumerate(states)), **more)


def keeps(size, desired=None, current=None, *, least=0, most=100, kind="Counter", limited=False, **more):
    settings = {"key": "rooms", "bufferSize": size, "minCapacity": least, "maxCapacity": most}
    status = {"scalingLimited": True} if limited else {}
    return autoscaler(policy(kind, settings), desired, desired if current is None else current, **status, **more)


SHORT = (*holding("AA", 15), keeps(15, 2))


@table(
    row("the buffer is there", *holding("AAR", 15), keeps(15, 3), SETTLED, verdict="valid"),
    row("less than a server too much", *holding("AAR", 15), keeps(6, 3), SETTLED, verdict="valid"),
    row("a server too much", *holding("AAR", 15), keeps(5, 3), *AT_REST, verdict="invalid", says="is 3 and should be"),
    row("all are in use", *holding("AAV", 15), keeps(5, 3), SETTLED, verdict="valid"),
    row("the minimum holds it up", *holding("RRR"), keeps(5, 3, least=25, limited=True), SETTLED, verdict="valid"),
    row("in silence", *holding("RRR"), keeps(5, 3, least=25), *AT_REST, verdict="invalid", says="scalingLimited"),
    row("one server always stays", *holding("R"), keeps("50%", 1), SETTLED, verdict="valid"),
    row("a server short", *SHORT, *AT_REST, verdict="invalid", says="is 2 and should be 3"),
    row("less than a server short", *holding("AA", 15), keeps(6, 2), *AT_REST, verdict="invalid"),
    row("a percentage short", *holding("AA", 20), keeps("50%", 2), *AT_REST, verdict="invalid", says="should be 4"),
    row("a list is short", *holding("AA", 15, group="lists"), keeps(15, 2, kind="List"), *AT_REST, verdict="invalid"),
    row("the maximum holds it down", *holding("AA", 15), keeps(15, 2, most=25, limited=True), SETTLED, verdict="valid"),
    row("below the minimum", *holding("R"), keeps(5, 1, least=20), *AT_REST, verdict="invalid", says="should be 2"),
    row("above the maximum", *holding("AAR", 20), keeps(10, 3, most=20), *AT_REST, verdict="invalid"),
    row("there with room to spare", *holding("RRR"), keeps(21, 3, most=25), SETTLED, verdict="valid"),
    row("the Fleet has yet to obey", *holding("AA", 15, replicas=3), keeps(15, 3, 2), *AT_REST, verdict="valid"),
    row("servers differ", *stocked(("A", 8, 10), ("A", 7, 7)), keeps(15, 2), *AT_REST, verdict="invalid"),
    row("it should not fail", *holding("AA", 15), keeps(15, 0, ableToScale=False), *AT_REST, verdict="invalid"),
    row("no such key", fleet(1, "R"), keeps(15), *AT_REST, verdict="not-checked"),
    row("a gap is open", *SHORT, gap("fleet", SHORT[-2], finished=False), *AT_REST, verdict="unknown", says="gap"),
    row("cut short", *SHORT, CUT, verdict="unknown", says="cut short"),
    row("observed in mid-action", OBSERVED, *SHORT, SETTLED, verdict="not-checked"),
)
def test_capacity_policy(steps, verdict, says):
    assert_judged(CapacityPolicy, steps, verdict, says)


UNEQUAL = (("R", 2, 6), ("R", 0, 8), ("R", 9, 10))
MATCH = (("A", 10, 10), ("R", 0, 10))


def resized(size, servers, buffer, *, options=None, **limits):
    """One sync, of an autoscaler that is too slow to be awaited."""
    *steps, before = stocked(*servers, **options or {})
    after = stocked(*servers, replicas=size, **options or {})[-1]
    return (*steps, before, keeps(buffer, period=600, **limits), after)


@pytest.mark.parametrize(
    ("servers", "buffer", "more", "allowed"),
    [
        pytest.param((), 25, {}, {3}, id="from nothing"),
        pytest.param((), 25, {"options": {"fresh": 4}}, {5}, id="by the room of a new server"),
        pytest.param((), 25, {"options": {"fresh": 4, "group": "lists"}, "kind": "List"}, {5}, id="in a list"),
        pytest.param((), 25, {"options": {"fresh": 4}, "most": 39}, {3}, id="as far as the maximum"),
        pytest.param((), 25, {"least": 31}, {4}, id="to the minimum"),
        pytest.param((("A", 10, 10),), "75%", {"least": 11}, {2, 4}, id="by way of the minimum"),
        pytest.param((("A", 5, 10), ("R", 9, 10)), "77%", {}, {4}, id="by a share of the Allocated count"),
        pytest.param(UNEQUAL, 7, {"options": {"order": "Ascending"}}, {1}, id="the fullest go first"),
        pytest.param(UNEQUAL, 7, {"options": {"order": "Descending"}}, set(), id="the emptiest is needed"),
        pytest.param(UNEQUAL, 7, {}, {1, 2}, id="any may go first"),
        pytest.param(UNEQUAL, 7, {"options": {"order": "Ascending", "scheduling": "Packed"}}, {1}, id="on one node"),
        pytest.param(UNEQUAL, 2, {"options": {"order": "Ascending"}, "least": 12}, {2}, id="down to the minimum"),
        pytest.param(UNEQUAL, 13, {"options": {"order": "Ascending"}, "most": 15}, {2}, id="down to the maximum"),
        pytest.param(MATCH, 3, {}, set(), id="a server in use stays"),
    ],
)
def test_the_sizes_that_a_resize_may_have(servers, buffer, more, allowed):
    def is_allowed(size):
        return not judge(events(*resized(size, servers, buffer, **more), *LATER), [CapacityPolicy]).violations

    assert set(filter(is_allowed, set(range(7)) - {len(servers)})) == allowed


FULLEST_FIRST = {"order": "Ascending"}
TOO_FEW = resized(2, UNEQUAL, 7, options=FULLEST_FIRST)
ROOMY = stocked(("A", 0, 10), ("R", 9, 10), ("R", 9, 10), order="Descending")


@table(
    row("growing is judged at once", *resized(2, (), 25), CUT, verdict="invalid", says="its policy gives 3"),
    row("shrinking waits for the servers", *TOO_FEW, CUT, verdict="unknown"),
    row("a change is seen late", *TOO_FEW, holder("s0", "R", 0, 6), *LATER, verdict="valid"),
    row("what it caused explains nothing", *TOO_FEW, holder("s2", "X", 9, by="controller"), *LATER, verdict="invalid"),
    row(
        "nor does what its status had outlived",
        holder("s0", "R", 0, 11),
        *TOO_FEW[1:3],
        *TOO_FEW,
        *LATER,
        verdict="invalid",
    ),
    row(
        "servers that are leaving count twice",
        *resized(0, (("X", 10, 10), ("X", 10, 10), ("R", 0, 10), ("R", 0, 10)), 3),
        *LATER,
        verdict="valid",
        notice="already shutting down",
    ),
    row(
        "it counts on a match to go",
        *resized(1, MATCH, 3, options=FULLEST_FIRST),
        *LATER,
        verdict="invalid",
        fault=FLAPS,
    ),
    row("that would not give this size", *resized(0, MATCH, 3, options=FULLEST_FIRST), *LATER, verdict="invalid"),
    row("nor in this order", *resized(1, MATCH, 3, options={"order": "Descending"}), *LATER, verdict="invalid"),
    row("no server is in use", *resized(1, (("R", 5, 10), ("R", 5, 10)), 6), *LATER, verdict="invalid"),
    row("it keeps too many", release("1.60.0"), *ROOMY, keeps(11, 3), *AT_REST, verdict="invalid"),
    row(
        "as an old release would",
        release("1.55.0"),
        *ROOMY,
        keeps(11, 3),
        *AT_REST,
        verdict="invalid",
        fault=FLAPS,
    ),
)
def test_each_decision(steps, verdict, says):
    assert_judged(CapacityPolicy, steps, verdict, says)


def test_too_many_orders_are_not_judged():
    servers = [("R", count, 100) for count in range(20)]

    judgement = judge(events(*resized(19, servers, 5, most=5000), *LATER), [CapacityPolicy])

    assert judgement.violations == []
    assert any("too many servers" in reason for reason in judgement.tallies["capacity-policy"].skipped)


@pytest.mark.parametrize(("size", "verdict"), [(3, "valid"), (2, "invalid")])
def test_a_server_without_the_key_would_go_last(size, verdict):
    *servers, whole = stocked(("R", 0, 10), ("R", 0, 10), ("R", 0, 0), order="Ascending")
    servers[-1] = holder("s2", "R", group="lists")
    whole["object"]["spec"]["replicas"] = size

    assert judge(events(*servers, whole, keeps(15, size, 3), *AT_REST), [CapacityPolicy]).verdict == verdict
