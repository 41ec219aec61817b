from fleet_builder import AT_REST, OBSERVED, assert_judged, row, server_set, servers
from history_builder import CUT, SETTLED, gap, server, table
from sdk_steps import edit

from agonize.checks.fleets.overflow import OverflowMarked

MARKS = {"labels": {"old": "yes"}, "annotations": {"why": "overflow"}}
EXCESS = (*servers("old", "AA"), server_set("old", 1, "AA", overflow=MARKS))


def member(state="Allocated", **options):
    return server(state, owner="old", **options)


MARKED = (member(**MARKS), server_set("old", 1, "A", overflow=MARKS))
UNLABELLED = member(annotations=MARKS["annotations"])


@table(
    row("no marks are asked for", *servers("old", "AA"), server_set("old", 1, "AA"), *AT_REST, verdict="not-checked"),
    row(
        "no excess", *servers("old", "AV"), server_set("old", 1, "AV", overflow=MARKS), *AT_REST, verdict="not-checked"
    ),
    row(
        "the set does not know yet",
        *EXCESS,
        server_set("old", 1, "AR", overflow=MARKS),
        *AT_REST,
        verdict="not-checked",
    ),
    row("marked", *EXCESS, server("Allocated", "old-0", owner="old", **MARKS), SETTLED, verdict="valid"),
    row(
        "marked and going", *EXCESS, server("Allocated", owner="old", deleting=True, **MARKS), SETTLED, verdict="valid"
    ),
    row("not marked", *EXCESS, *AT_REST, verdict="invalid", says="number 0 and should number 1"),
    row(
        "half marked",
        *EXCESS,
        server("Allocated", "old-0", owner="old", labels=MARKS["labels"]),
        *AT_REST,
        verdict="invalid",
    ),
    row("a Ready server is marked", *EXCESS, server("Ready", owner="old", **MARKS), *AT_REST, verdict="invalid"),
    row("a label is lost", *MARKED, UNLABELLED, UNLABELLED, verdict="invalid", says="lost its overflow label old"),
    row(
        "an annotation is lost",
        *MARKED,
        member("Ready", labels=MARKS["labels"]),
        verdict="invalid",
        says="annotation why",
    ),
    row(
        "an allocation gives another value",
        *MARKED,
        member(op="1", **MARKS | {"labels": {"old": "no"}}),
        verdict="not-checked",
    ),
    row("removed by hand", *MARKED, edit({"metadata": {"labels": {"old": None}}}), UNLABELLED, verdict="not-checked"),
    row("another is", *MARKED, edit({"metadata": {"labels": {"x": None}}}), UNLABELLED, verdict="invalid"),
    row("observed, and lost", OBSERVED, *MARKED, UNLABELLED, verdict="unknown", says="writer is not known"),
    row("observed, and lost by the sidecar", OBSERVED, *MARKED, member("Reserved", by="sdk-server"), verdict="invalid"),
    row("observed, and removed by a user", OBSERVED, *MARKED, member("Ready", by="kubectl"), verdict="not-checked"),
    row("not for long", *EXCESS, SETTLED, verdict="unknown", says="only 0 s"),
    row(
        "a gap is open",
        *EXCESS,
        gap("gameserver", *servers("old", "AA"), finished=False),
        *AT_REST,
        verdict="unknown",
        says="gap",
    ),
    row("cut short", *EXCESS, CUT, verdict="unknown", says="stops before"),
    row("observed in mid-action", OBSERVED, *EXCESS, SETTLED, verdict="not-checked"),
    row("observed for long", OBSERVED, *EXCESS, *AT_REST, verdict="invalid"),
)
def test_overflow_marked(steps, verdict, says):
    assert_judged(OverflowMarked, steps, verdict, says)
