from fleet_builder import AT_REST, OBSERVED, assert_judged, autoscaler, fleet, row
from history_builder import CUT, SETTLED, gap, table

from agonize.checks.autoscalers.policies import CapacityPolicy


def holding(states, count=0, *, group="counters", replicas=None, capacity=None):
    """A Fleet whose servers hold 10 each."""
    sums = {"count": count, "allocatedCount": count, "capacity": capacity or 10 * len(states)}
    holds = {group: {"rooms": {"capacity": 10}}}
    return fleet(replicas or len(states), states, holds=holds, **{group: {"rooms": sums}})


def keeps(size, least=0, most=100, kind="Counter", **status):
    settings = {"key": "rooms", "bufferSize": size, "minCapacity": least, "maxCapacity": most}
    return autoscaler(kind, settings, 1, **status)


SHORT = (holding("AA", 15), keeps(15))


@table(
    row("the buffer is there", holding("AAR", 15), keeps(15), SETTLED, verdict="valid"),
    row("less than a server too much", holding("AAR", 15), keeps(6), SETTLED, verdict="valid"),
    row("a server too much", holding("AAR", 15), keeps(5), *AT_REST, verdict="invalid", says="beyond the buffer of 5"),
    row("all are in use", holding("AAV", 15), keeps(5), SETTLED, verdict="valid"),
    row("the minimum holds it up", holding("RRR"), keeps(5, least=25), SETTLED, verdict="valid"),
    row("one server always stays", holding("R"), keeps("50%"), SETTLED, verdict="valid"),
    row("a server short", *SHORT, *AT_REST, verdict="invalid", says="short of the buffer of 15"),
    row("a percentage short", holding("AA", 20), keeps("50%"), *AT_REST, verdict="invalid", says="buffer of 20"),
    row("a list is short", holding("AA", 15, group="lists"), keeps(15, kind="List"), *AT_REST, verdict="invalid"),
    row("the maximum holds it down", holding("AA", 15), keeps(15, most=25), SETTLED, verdict="valid"),
    row("below the minimum", holding("R"), keeps(5, least=20), *AT_REST, verdict="invalid", says="minCapacity"),
    row("above the maximum", holding("AAR", 20), keeps(10, most=20), *AT_REST, verdict="invalid", says="maxCapacity"),
    row("the Fleet has yet to obey", holding("AA", 15, replicas=3), keeps(15), *AT_REST, verdict="not-checked"),
    row("servers differ", holding("AA", 15, capacity=17), keeps(15), *AT_REST, verdict="not-checked"),
    row("the policy fails", holding("AA", 15), keeps(15, ableToScale=False), *AT_REST, verdict="not-checked"),
    row("no such key", fleet(1, "R"), keeps(15), *AT_REST, verdict="not-checked"),
    row("a gap is open", *SHORT, gap("fleet", SHORT[0], finished=False), *AT_REST, verdict="unknown", says="gap"),
    row("cut short", *SHORT, CUT, verdict="unknown", says="stops before"),
    row("observed in mid-action", OBSERVED, *SHORT, SETTLED, verdict="not-checked"),
)
def test_capacity_policy(steps, verdict, says):
    assert_judged(CapacityPolicy, steps, verdict, says)
