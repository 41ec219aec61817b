from fleet_builder import KEEPS_SURGE, OBSERVED, RECREATE, assert_judged, fleet, rolling, row, server_set
from history_builder import CUT, deleted, gap, invoke, table, wait

from agonize.checks.fleets.surge import SurgeBounded

FULL = (fleet(4), server_set("old", 4, "RRRR"), wait(5))
BEGUN = (*FULL, server_set("old", 3, "RRRR"), server_set("new", 1), server_set("new", 1, "R"))
SHRUNK = (*BEGUN, server_set("old", 3, "RRR"), server_set("new", 1, "S"))
LEAP = server_set("new", 4, "R")


@table(
    row("plain scaling", *FULL, fleet(9, generation=2), server_set("old", 9, "RRRR"), verdict="not-checked"),
    row("a step at a time", *SHRUNK, server_set("new", 2, "R"), verdict="valid"),
    row("a new set at full size", *FULL, server_set("new", 4), verdict="invalid", says="by 4, with a maxSurge of 1"),
    row("a twin of the first set", fleet(4), server_set("old", 4), server_set("twin", 4), verdict="not-checked"),
    row("a leap", *SHRUNK, LEAP, verdict="invalid", says="by 3"),
    row("a percentage rounds up", fleet(5), server_set("old", 5), wait(5), server_set("new", 2), verdict="valid"),
    row("a step with no room", *BEGUN, server_set("new", 2, "R"), verdict="invalid", says="to 6, past its limit of 5"),
    row(
        "there was room a moment ago",
        *BEGUN,
        server_set("old", 3, "RRR"),
        server_set("old", 3, "RRRR"),
        server_set("new", 2, "R"),
        server_set("new", 2, "RR"),
        verdict="valid",
        notice="had 6 servers",
    ),
    row("the last step", *SHRUNK, server_set("old", 0, "RRR"), LEAP, verdict="valid"),
    row("a wider limit is seen late", *SHRUNK, LEAP, fleet(4, generation=2, strategy=rolling(3, 1)), verdict="valid"),
    row("Recreate", *SHRUNK, LEAP, fleet(4, generation=2, strategy=RECREATE), verdict="not-checked"),
    row("the harness leaps", *SHRUNK, invoke("edit", "patch", "GameServerSet", "new"), LEAP, verdict="valid"),
    row(
        "a leap, then all goes", *SHRUNK, LEAP, *map(deleted, (fleet(4), LEAP, server_set("old", 3))), verdict="invalid"
    ),
    row("steps in a gap", *SHRUNK, gap("gameserverset", server_set("old", 1, "R"), LEAP), verdict="valid"),
    row("a gap hides the Fleet", *SHRUNK, LEAP, gap("fleet", fleet(4)), verdict="unknown", says="gap"),
    row("cut short", *SHRUNK, LEAP, CUT, verdict="unknown", says="cut short"),
    row("observed", OBSERVED, *SHRUNK, LEAP, verdict="unknown", says="who resized"),
)
def test_surge_bounded(steps, verdict, says):
    assert_judged(SurgeBounded, steps, verdict, says)


DRAINED = (*SHRUNK, server_set("old", 0, "AA"), server_set("new", 1, "R"))
GROWING = (fleet(4), server_set("old", 1, "R"), wait(5), server_set("old", 4, "R"))
TOO_FAR = "to 6, past its limit of 5"


@table(
    row("plain scaling", *FULL, fleet(9, generation=2), server_set("old", 9, "RRRR"), verdict="not-checked"),
    row("a step at a time", *SHRUNK, server_set("new", 2, "R"), verdict="valid"),
    row("a leap into free room", *SHRUNK, server_set("old", 1, "R"), LEAP, verdict="valid"),
    row("a leap with no room", *SHRUNK, LEAP, verdict="invalid", says="to 7, past its limit of 5"),
    row("a new set too large", *FULL, server_set("new", 2), verdict="invalid", says=TOO_FAR),
    row("the Fleet grows too", *FULL, fleet(8, generation=2), server_set("new", 6), verdict="valid"),
    row("a twin of the first set", fleet(4), server_set("old", 4), server_set("twin", 4), verdict="not-checked"),
    row("room beside old servers in use", *DRAINED, server_set("new", 3, "R"), verdict="valid"),
    row("the last step is bounded too", *DRAINED, LEAP, verdict="invalid", says=TOO_FAR),
    row("the old set is gone", *DRAINED, deleted(server_set("old", 0)), LEAP, verdict="valid"),
    row("servers yet to be made count", *GROWING, wait(5), server_set("new", 2), verdict="invalid", says=TOO_FAR),
    row("unless they were only just asked for", *GROWING, server_set("new", 4), verdict="valid"),
    row(
        "there was room a moment ago",
        *DRAINED,
        server_set("old", 0, "A"),
        server_set("old", 0, "AA"),
        LEAP,
        verdict="valid",
    ),
    row("a new set after a gap", *FULL, gap("gameserverset"), wait(5), server_set("new", 4), verdict="not-checked"),
    row("the harness leaps", *SHRUNK, invoke("edit", "patch", "GameServerSet", "new"), LEAP, verdict="valid"),
    row("Recreate", *SHRUNK, LEAP, fleet(4, generation=2, strategy=RECREATE), verdict="not-checked"),
    row("observed", OBSERVED, *SHRUNK, LEAP, verdict="unknown", says="who resized"),
)
def test_surge_bounded_where_the_surge_is_kept(steps, verdict, says):
    assert_judged(SurgeBounded, (KEEPS_SURGE, *steps), verdict, says)
