from fault_steps import component, under
from fleet_builder import KEEPS_SURGE, OBSERVED, RECREATE, assert_judged, autoscaler, fleet, rolling, row, server_set
from history_builder import CUT, deleted, gap, invoke, table, wait

from agonize.checks.fleets.surge import SurgeBounded


def edited(replicas=4, **options):
    return fleet(replicas, "RRRR", image="new", **options)


RUNNING = (fleet(4), server_set("old", 4, "RRRR"), wait(5))
FULL = (*RUNNING, edited())
BEGUN = (*FULL, server_set("old", 3, "RRRR"), server_set("new", 1), server_set("new", 1, "R"))
SHRUNK = (*BEGUN, server_set("old", 3, "RRR"), server_set("new", 1, "S"))
LEAP = server_set("new", 4, "R")
EDIT = invoke("edit", "patch", "GameServerSet", "new")
FIVE = (fleet(5), server_set("old", 5, "RRRR"), edited(5))
LATER = (fleet(4), server_set("old", 4, "RRRR"), wait(600), edited())
WIDE = (*RUNNING, edited(strategy=rolling(4, 1)))
CUT_OFF = under("partition", component("controller"), edited(), wait(600))
SCALER = autoscaler("Buffer", {"bufferSize": 4})


@table(
    row("plain scaling", *RUNNING, fleet(9, generation=2), server_set("old", 9, "RRRR"), verdict="not-checked"),
    row("a step at a time", *SHRUNK, server_set("new", 2, "R"), verdict="valid"),
    row("a new set at full size", *FULL, server_set("new", 4), verdict="invalid", says="by 4, with a maxSurge of 1"),
    row(
        "a twin of the first set",
        fleet(4),
        server_set("old", 4),
        server_set("twin", 4, image="old"),
        verdict="not-checked",
    ),
    row("a leap", *SHRUNK, LEAP, verdict="invalid", says="by 3"),
    row("a percentage rounds up", *FIVE, server_set("new", 2), verdict="valid"),
    row("and no further", *FIVE, server_set("new", 3), verdict="invalid", says="by 3, with a maxSurge of 2"),
    row(
        "it was Recreate ten minutes earlier",
        fleet(4, strategy=RECREATE),
        *LATER,
        server_set("new", 4),
        verdict="invalid",
    ),
    row(
        "it was wider ten minutes earlier",
        fleet(40, strategy=rolling(9, 1)),
        *LATER,
        server_set("new", 4),
        verdict="invalid",
    ),
    row(
        "it was wider for the old template",
        fleet(4, strategy=rolling(9, 1)),
        *FULL,
        server_set("new", 4),
        verdict="invalid",
    ),
    row("it was wider a moment ago", *WIDE, wait(10), edited(), wait(10), server_set("new", 4), verdict="valid"),
    row("or before the controller was cut off", *WIDE, *CUT_OFF, server_set("new", 4), verdict="valid"),
    row("it is wider ten minutes later", *SHRUNK, LEAP, wait(600), WIDE[-1], verdict="invalid"),
    row("an autoscaler's edit is seen late", SCALER, *SHRUNK, LEAP, wait(10), edited(12), verdict="valid"),
    row(
        "a Fleet that has not seen its first set",
        fleet(4),
        server_set("old", 4),
        fleet(4, image="new"),
        server_set("new", 4),
        verdict="not-checked",
    ),
    row("the harness edited the set long ago", *SHRUNK, EDIT, wait(600), LEAP, verdict="invalid"),
    row("a gap long ago", *SHRUNK, gap("fleet", edited()), wait(600), LEAP, verdict="invalid"),
    row("a gap in the sets long ago", *SHRUNK, gap("gameserverset", *SHRUNK[-2:]), wait(600), LEAP, verdict="invalid"),
    row("cut short long after", *SHRUNK, LEAP, wait(60), edited(), CUT, verdict="invalid"),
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
    row("a wider limit is seen late", *SHRUNK, LEAP, edited(strategy=rolling(3, 1)), verdict="valid"),
    row("Recreate", *RUNNING, edited(strategy=RECREATE), server_set("new", 4), verdict="not-checked"),
    row("a change to it is seen late", *SHRUNK, LEAP, edited(strategy=RECREATE), verdict="valid"),
    row("the harness leaps", *SHRUNK, EDIT, LEAP, verdict="valid"),
    row(
        "a leap, then all goes", *SHRUNK, LEAP, *map(deleted, (edited(), LEAP, server_set("old", 3))), verdict="invalid"
    ),
    row("steps in a gap", *SHRUNK, gap("gameserverset", server_set("old", 1, "R"), LEAP), verdict="valid"),
    row("a gap hides the Fleet", *SHRUNK, LEAP, gap("fleet", edited()), verdict="unknown", says="gap"),
    row("cut short", *SHRUNK, LEAP, CUT, verdict="unknown", says="cut short"),
    row("observed", OBSERVED, *SHRUNK, LEAP, verdict="unknown", says="who made or resized"),
)
def test_surge_bounded(steps, verdict, says):
    assert_judged(SurgeBounded, steps, verdict, says)


DRAINED = (*SHRUNK, server_set("old", 0, "AA"), server_set("new", 1, "R"))
GROWING = (fleet(4), server_set("old", 1, "R"), wait(5), server_set("old", 4, "R"), fleet(4, "R", image="new"))
TOO_FAR = "to 6, past its limit of 5"


@table(
    row("plain scaling", *RUNNING, fleet(9, generation=2), server_set("old", 9, "RRRR"), verdict="not-checked"),
    row("a step at a time", *SHRUNK, server_set("new", 2, "R"), verdict="valid"),
    row("a leap into free room", *SHRUNK, server_set("old", 1, "R"), LEAP, verdict="valid"),
    row("a leap with no room", *SHRUNK, LEAP, verdict="invalid", says="to 7, past its limit of 5"),
    row("a new set too large", *FULL, server_set("new", 2), verdict="invalid", says=TOO_FAR),
    row("the Fleet grows too", *FULL, edited(8), server_set("new", 6), verdict="valid"),
    row(
        "a twin of the first set",
        fleet(4),
        server_set("old", 4),
        server_set("twin", 4, image="old"),
        verdict="not-checked",
    ),
    row("room beside old servers in use", *DRAINED, server_set("new", 3, "R"), verdict="valid"),
    row("the last step is bounded too", *DRAINED, LEAP, verdict="invalid", says=TOO_FAR),
    row("the old set is gone", *DRAINED, deleted(server_set("old", 0)), LEAP, verdict="valid"),
    row("servers yet to be made count", *GROWING, wait(40), server_set("new", 2), verdict="invalid", says=TOO_FAR),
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
    row("the harness leaps", *SHRUNK, EDIT, LEAP, verdict="valid"),
    row("Recreate", *RUNNING, edited(strategy=RECREATE), server_set("new", 4), verdict="not-checked"),
    row("a change to it is seen late", *SHRUNK, LEAP, edited(strategy=RECREATE), verdict="valid"),
    row("observed", OBSERVED, *SHRUNK, LEAP, verdict="unknown", says="who made or resized"),
)
def test_surge_bounded_where_the_surge_is_kept(steps, verdict, says):
    assert_judged(SurgeBounded, (KEEPS_SURGE, *steps), verdict, says)
