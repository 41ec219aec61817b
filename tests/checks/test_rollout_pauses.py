from fleet_builder import OBSERVED, RECREATE, assert_judged, fleet, rolling, row, scale, server_set
from history_builder import CUT, gap, invoke, table, wait

from agonize.checks.fleets.unavailable import RolloutPauses


def begun(states="RRRR", strategy=None):
    size = len(states)
    return (
        fleet(size, states, strategy=strategy),
        server_set("old", size, states),
        fleet(size, states, strategy=strategy, image="new", generation=2),
        server_set("old", size - 1, states),
        server_set("new", 1, "S"),
    )


EMPTIED = server_set("old", 0, "RRR")
SCALED_TO_ZERO = fleet(0, image="new", generation=3)


@table(
    row("it pauses", *begun(), wait(60), verdict="valid"),
    row("it goes on", *begun(), EMPTIED, verdict="invalid", says="last Ready servers"),
    row(
        "it takes a further step",
        *begun(),
        server_set("old", 3, "RRR"),
        server_set("old", 2, "RRR"),
        verdict="invalid",
        says="gave up more",
    ),
    row("it gives up all at once", *begun()[:3], server_set("new", 1), EMPTIED, verdict="invalid", says="its last"),
    row(
        "fewer are pending than may be lost",
        *begun("R" * 8, rolling(2, 2)),
        server_set("old", 7, "R" * 7),
        server_set("old", 5, "R" * 7),
        verdict="valid",
    ),
    row(
        "an old server has become Ready meanwhile",
        *begun(),
        server_set("old", 3, "RRS"),
        server_set("old", 3, "RRR"),
        server_set("old", 1, "RRR"),
        verdict="valid",
    ),
    row("long after the edit", *begun(), wait(600), EMPTIED, verdict="invalid"),
    row("only matches are left", *begun("ARRR"), server_set("old", 1, "ARR"), verdict="invalid"),
    row("the last Ready server is allocated", *begun("AARR"), server_set("old", 0, "AAA"), verdict="valid"),
    row(
        "a new server had been Ready",
        *begun(),
        server_set("new", 1, "R"),
        server_set("new", 1, "S"),
        EMPTIED,
        verdict="valid",
    ),
    row("a Fleet of one", *begun("R"), verdict="not-checked"),
    row("Recreate", *begun(strategy=RECREATE), EMPTIED, verdict="not-checked"),
    row("more may be lost than added", *begun(strategy=rolling(1, 3)), EMPTIED, verdict="not-checked"),
    row("a request for it is seen", *begun(), scale(0), EMPTIED, wait(9), SCALED_TO_ZERO, verdict="valid"),
    row("or comes too late", *begun(), EMPTIED, scale(0), SCALED_TO_ZERO, verdict="invalid"),
    row("the Fleet is scaled down", *begun(), SCALED_TO_ZERO, EMPTIED, verdict="valid"),
    row("that is seen late", *begun(), EMPTIED, SCALED_TO_ZERO, verdict="valid"),
    row("that is done afterwards", *begun(), EMPTIED, wait(9), SCALED_TO_ZERO, verdict="invalid"),
    row(
        "the harness empties the set",
        *begun(),
        invoke("edit", "patch", "GameServerSet", "old"),
        EMPTIED,
        verdict="valid",
    ),
    row(
        "a gap hides the new set",
        *begun(),
        gap("gameserverset", server_set("new", 1), server_set("old", 3, "RRR")),
        EMPTIED,
        verdict="valid",
    ),
    row("a gap hides the Fleet", *begun(), EMPTIED, gap("fleet"), verdict="unknown", says="gap"),
    row("cut short", *begun(), EMPTIED, CUT, verdict="unknown", says="cut short"),
    row("observed", OBSERVED, *begun(), EMPTIED, verdict="unknown", says="who made or resized"),
)
def test_rollout_pauses(steps, verdict, says):
    assert_judged(RolloutPauses, steps, verdict, says)
