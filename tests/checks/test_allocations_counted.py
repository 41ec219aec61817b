import pytest
from fleet_builder import AT_REST, OBSERVED, assert_judged, awaited, controller, fleet, quota, release, row, server_set
from history_builder import CUT, SETTLED, deleted, gap, server, table, wait

from agonize.checks.fleets.allocations import AllocationsCounted

READY, ALLOCATED = server("Ready", owner="old"), server("Allocated", owner="old")
ONCE = (controller(change="listed"), fleet(1), server_set("old", 1), READY, ALLOCATED)


def counts(allocations):
    return fleet(1, allocations=allocations)


RESTARTED = (*ONCE, controller(1), wait(60))
OLDER = (counts(7) | {"change": "listed"}, server_set("old", 1) | {"change": "listed"}, wait(60))
AGAIN = (READY, ALLOCATED)
ONE_SET, EDITED = quota({"count/gameserversets.agones.dev": 1}), fleet(1, image="new")


@table(
    row("none", fleet(1), *AT_REST, verdict="not-checked"),
    row("one", *ONCE, counts(1), SETTLED, verdict="valid"),
    row("allocated again", *ONCE, server("Allocated", owner="old", op="more"), counts(1), SETTLED, verdict="valid"),
    row("Ready in between", *ONCE, READY, ALLOCATED, counts(2), SETTLED, verdict="valid"),
    row(
        "its set has gone",
        *ONCE,
        deleted(ALLOCATED),
        deleted(server_set("old", 0)),
        counts(1),
        SETTLED,
        verdict="valid",
    ),
    row("missed", *ONCE, *AT_REST, verdict="invalid", says="is 0 and should be 1"),
    row("a quota refuses the new set", ONE_SET, *ONCE, EDITED, *AT_REST, verdict="not-checked"),
    row("it has no set to refuse", ONE_SET, *ONCE, *AT_REST, verdict="invalid"),
    row("counted twice", *ONCE, counts(2), *AT_REST, verdict="invalid", says="is 2 and should be 1"),
    row(
        "a stray bears the Fleet's label",
        *ONCE,
        server("Allocated", "b", owner=None),
        counts(2),
        *AT_REST,
        verdict="not-checked",
    ),
    row("the controller restarts", *ONCE, controller(1), *AT_REST, verdict="not-checked", notice="is 0"),
    row(
        "it is replaced", *ONCE, controller(name="next", change="added"), *AT_REST, verdict="not-checked", notice="is 0"
    ),
    row("it merely changes", *ONCE, controller(), wait(20), *AT_REST, verdict="invalid"),
    row("but lately", *ONCE, controller(), *AT_REST, verdict="unknown", says="only 20 s"),
    row("an older release", release("1.58.0"), *ONCE, *AT_REST, verdict="not-checked"),
    row("the Fleet is older than the history", counts(7) | {"change": "listed"}, *AT_REST, verdict="not-checked"),
    row("a gap", *ONCE, gap("gameserver", ALLOCATED), counts(2), SETTLED, verdict="unknown", says="gap"),
    row("after a restart it counts on", *RESTARTED, *AGAIN, counts(1), SETTLED, verdict="valid", notice="is 0"),
    row("or fails to", *RESTARTED, *AGAIN, *AT_REST, verdict="invalid", says="is 0 and should be 1", notice="is 0"),
    row("an older Fleet counts on", *OLDER, *AGAIN, counts(8), SETTLED, verdict="valid"),
    row("or counts twice", *OLDER, *AGAIN, counts(9), *AT_REST, verdict="invalid", says="is 9 and should be 8"),
    row("after a gap it fails to", *ONCE, counts(1), gap("gameserver"), wait(60), *AGAIN, *AT_REST, verdict="invalid"),
    row("missed for long, then caught up", *ONCE, wait(600), counts(1), SETTLED, verdict="invalid"),
    row("cut short", *ONCE, CUT, verdict="unknown", says="cut short"),
    row("observed, of an unknown release", OBSERVED, *ONCE, *AT_REST, verdict="not-checked"),
    row("observed, of a known one", OBSERVED, release("1.60.0-dev"), *ONCE, *AT_REST, verdict="invalid"),
)
def test_allocations_counted(steps, verdict, says):
    assert_judged(AllocationsCounted, steps, verdict, says)


@pytest.mark.parametrize(("steps", "goals"), [(ONCE, 1), ((*ONCE, controller(1)), 0)])
def test_only_an_exact_count_is_awaited(steps, goals):
    assert len(awaited(AllocationsCounted, *steps)) == goals
