"""How far a rollout may shrink its old sets, with either strategy."""

from fleet_builder import OBSERVED, RECREATE, assert_judged, fleet, rolling, row, scale, server_set
from history_builder import CUT, gap, gates, invoke, table, wait

from agonize.checks.fleets.recreate import RecreateClearsFirst
from agonize.checks.fleets.unavailable import UnavailableBounded

TEN = "AAARRRRRRR"


def edited(strategy, states=TEN, replicas=10):
    """A young Fleet, whose set has only just filled up."""
    return (
        fleet(10, strategy=strategy),
        server_set("old", 10),
        server_set("old", 10, states),
        fleet(replicas, states, strategy=strategy, image="new"),
    )


def old(replicas, states=TEN):
    return server_set("old", replicas, states)


SHARE, TWO = edited(rolling(3, "40%")), edited(rolling(3, 2))
FIRST_STEP = (
    *TWO,
    old(8),
    server_set("new", 3, "SSS"),
    old(8, "AAARRRRR"),
    fleet(10, "AAARRRRRSSS", strategy=rolling(3, 2), image="new"),
)


@table(
    row("plain scaling", fleet(10), old(10), fleet(1), old(1), verdict="not-checked"),
    row("a step", *TWO, old(8), verdict="valid"),
    row(
        "one too many",
        *TWO,
        old(7),
        verdict="invalid",
        says="gave up 3 Ready servers in one step, where maxUnavailable allows 2",
    ),
    row("a percentage is of the Ready servers", *SHARE, old(8), verdict="valid"),
    row("and rounds down", *SHARE, old(7), verdict="invalid", says="allows 2"),
    row("but not to none", *edited(rolling(3, "1%")), old(9), verdict="valid"),
    row(
        "servers that are not Ready go freely",
        *edited(rolling(3, 2), "RRRRRSSSSS"),
        old(3, "RRRRRSSSSS"),
        verdict="valid",
    ),
    row("servers in use do not go", *edited(rolling(3, 2), "A" * 9 + "R"), old(0, "A" * 9 + "R"), verdict="valid"),
    row("the Fleet is scaled down too", *edited(rolling(3, 2), replicas=6), old(4), verdict="valid"),
    row(
        "a request for that comes first",
        *TWO,
        scale(6),
        old(4),
        wait(10),
        edited(rolling(3, 2), replicas=6)[-1],
        verdict="valid",
    ),
    row("new servers make up for more", *FIRST_STEP, server_set("new", 3, "RRS"), old(4, "AAARRRRR"), verdict="valid"),
    row("one each", *FIRST_STEP, server_set("new", 3, "RSS"), old(4, "AAARRRRR"), verdict="invalid", says="allows 3"),
    row(
        "but only while the Fleet may not know",
        *FIRST_STEP[:-1],
        server_set("new", 3, "RRS"),
        wait(60),
        old(5, "AAARRRRR"),
        verdict="invalid",
    ),
    row("the limit was wider long ago", *edited(rolling(3, 9)), TWO[-1], wait(600), old(7), verdict="invalid"),
    row("it was wider a moment ago", *edited(rolling(3, 9)), TWO[-1], wait(10), old(7), verdict="valid"),
    row("Recreate", *edited(RECREATE), old(0), verdict="not-checked"),
    row("an older algorithm", gates(RollingUpdateFix=False), *TWO, old(6), verdict="not-checked"),
    row(
        "the harness shrinks the set",
        *TWO,
        invoke("edit", "patch", "GameServerSet", "old"),
        old(0),
        verdict="not-checked",
    ),
    row("a gap hides the sets", *TWO, gap("gameserverset", old(10)), old(7), verdict="not-checked"),
    row("a gap hides the Fleet", *TWO, old(7), gap("fleet", TWO[-1]), verdict="unknown", says="gap"),
    row("cut short", *TWO, old(7), CUT, verdict="unknown", says="cut short"),
    row("observed", OBSERVED, *TWO, old(7), verdict="unknown", says="who made or resized"),
)
def test_unavailable_bounded(steps, verdict, says):
    assert_judged(UnavailableBounded, steps, verdict, says)


RECREATED = edited(RECREATE)


@table(
    row("plain scaling", *RECREATED[:-1], fleet(4, strategy=RECREATE), old(4), verdict="not-checked"),
    row("old, then new", *RECREATED, old(0), server_set("new", 7), verdict="valid"),
    row("new, then old", *RECREATED, server_set("new", 7), old(0), verdict="invalid", says="still asked for 10"),
    row("a step at a time", *RECREATED, old(9), verdict="invalid", says="shrank an old set to 9"),
    row(
        "no room for matches", *RECREATED, old(0), server_set("new", 8), verdict="invalid", says="3 old ones Allocated"
    ),
    row("a match has only just begun", *RECREATED, old(0), old(0, "AAAA"), server_set("new", 7), verdict="valid"),
    row("a rolling update", *TWO, old(8), server_set("new", 3), verdict="not-checked"),
    row("it was one a moment ago", *TWO, RECREATED[-1], old(8), verdict="not-checked"),
    row("it was one long ago", *TWO, RECREATED[-1], wait(600), old(8), verdict="invalid"),
    row("a gap hides the Fleet", *RECREATED, old(9), gap("fleet", RECREATED[-1]), verdict="unknown", says="gap"),
    row("cut short", *RECREATED, old(9), CUT, verdict="unknown", says="cut short"),
)
def test_recreate_clears_first(steps, verdict, says):
    assert_judged(RecreateClearsFirst, steps, verdict, says)
