from fleet_builder import AT_REST, OBSERVED, assert_judged, fleet, row, server_set, servers
from history_builder import CUT, SETTLED, gap, server, table, wait
from sdk_steps import edit

from agonize.checks.fleets.overflow import OverflowMarked

MARKS = {"labels": {"old": "yes"}, "annotations": {"why": "overflow"}}
EXCESS = (*servers("old", "AA"), server_set("old", 1, "AA", overflow=MARKS))


def member(state="Allocated", **options):
    return server(state, owner="old", **options)


def mark(index, **options):
    return server("Allocated", f"old-{index}", owner="old", **MARKS, **options)


ALL_EXCESS = server_set("old", 0, "AA", overflow=MARKS)
SPREAD = server_set("old", 1, "AA", overflow=MARKS, spec={"scheduling": "Distributed"})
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
    row("not marked", *EXCESS, *AT_REST, verdict="invalid", says="has marked 0 servers and should mark 1"),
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
    row("too many", *EXCESS, mark(0), mark(1), *AT_REST, verdict="invalid", says="marked 2 servers"),
    row("the set's next step is seen late", *EXCESS, mark(0), mark(1), wait(10), ALL_EXCESS, *AT_REST, verdict="valid"),
    row("or comes much later", *EXCESS, mark(0), mark(1), wait(20), ALL_EXCESS, *AT_REST, verdict="invalid"),
    row("the excess was larger just now", *EXCESS, ALL_EXCESS, EXCESS[-1], mark(0), mark(1), *AT_REST, verdict="valid"),
    row("the set has grown since", *EXCESS, ALL_EXCESS, mark(0), mark(1), EXCESS[-1], *AT_REST, verdict="valid"),
    row("an allocation brings the marks", *EXCESS, mark(0), mark(1, op="1"), *AT_REST, verdict="valid"),
    row("in no fixed order, Agones may miss its own", *EXCESS, SPREAD, mark(0), mark(1), *AT_REST, verdict="valid"),
    row("but not for long", *EXCESS, SPREAD, mark(0), wait(60), mark(1), *AT_REST, verdict="invalid", says="marked 2"),
    row(
        "an edit of the marks waits for the next template",
        fleet(1),
        server_set("old", 1),
        fleet(1, spec={"allocationOverflow": MARKS}),
        verdict="not-checked",
        notice="waits for its next template",
    ),
    row("not for long", *EXCESS, SETTLED, verdict="unknown", says="only 0 s"),
    row(
        "a gap is open",
        *EXCESS,
        gap("gameserver", *servers("old", "AA"), finished=False),
        *AT_REST,
        verdict="unknown",
        says="gap",
    ),
    row("cut short", *EXCESS, CUT, verdict="unknown", says="cut short"),
    row("observed in mid-action", OBSERVED, *EXCESS, SETTLED, verdict="not-checked"),
    row("observed for long", OBSERVED, *EXCESS, *AT_REST, verdict="invalid"),
)
def test_overflow_marked(steps, verdict, says):
    assert_judged(OverflowMarked, steps, verdict, says)
