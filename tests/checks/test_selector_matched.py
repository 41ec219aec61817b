import pytest
from history_builder import CUT, allocate, assert_verdict, case, gap, gates, granted, history, server, table
from sdk_steps import players, rooms

from agonize.checks.allocation.stored import SelectorMatched
from agonize.checks.judge import judge

READY = server("Ready", labels={"mode": "duel"}, **rooms(2), **players("x"))
WRITE = server("Allocated", op="1")


def chosen(*selectors, before=READY):
    return before, allocate("1", selectors=list(selectors)), WRITE, granted("1")


def expression(operator, key="mode", values=None):
    return chosen({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})


def counter(**bounds):
    return chosen({"counters": {"rooms": bounds}})


def listed(**wanted):
    return chosen({"lists": {"players": wanted}})


@table(
    case("a label matches", *chosen({"matchLabels": {"mode": "duel"}}), verdict="valid"),
    case("a label differs", *chosen({"matchLabels": {"mode": "solo"}}), verdict="invalid", says="label mode"),
    case("the second selector matches", *chosen({"gameServerState": "Allocated"}, {}), verdict="valid"),
    case("Ready for Allocated", *chosen({"gameServerState": "Allocated"}), verdict="invalid", says="was Ready"),
    case("Reserved", *chosen({}, before=server("Reserved")), verdict="invalid", says="was Reserved"),
    case("being deleted", *chosen({}, before=server("Ready", deleting=True)), verdict="invalid", says="deleted"),
    case("In holds", *expression("In", values=["duel"]), verdict="valid"),
    case("In fails", *expression("In", values=["solo"]), verdict="invalid"),
    case("NotIn holds for a missing label", *expression("NotIn", "map", ["ice"]), verdict="valid"),
    case("NotIn fails", *expression("NotIn", values=["duel"]), verdict="invalid"),
    case("Exists fails", *expression("Exists", "map"), verdict="invalid"),
    case("DoesNotExist holds", *expression("DoesNotExist", "map"), verdict="valid"),
    case(
        "a counter on its bounds", *counter(minCount=2, maxCount=2, minAvailable=3, maxAvailable="3"), verdict="valid"
    ),
    case("a maximum of zero is none", *counter(maxCount=0), verdict="valid"),
    case("a count too high", *counter(maxCount=1), verdict="invalid", says="2 of 5"),
    case("too little room", *counter(minAvailable=4), verdict="invalid"),
    case("no such counter", *chosen({"counters": {"typo": {}}}), verdict="invalid", says="no counter typo"),
    case("filters with their gate off", gates(CountsAndLists=False), *counter(maxCount=1), verdict="valid"),
    case("a list holds the value", *listed(containsValue="x", minAvailable=2), verdict="valid"),
    case("a list lacks the value", *listed(containsValue="y"), verdict="invalid", says="lacked y"),
    case("a list has too much room", *listed(maxAvailable=1), verdict="invalid"),
    case(
        "the older form of selector",
        *(READY, allocate("1", selectors=None, required={"matchLabels": {"mode": "solo"}}), WRITE, granted("1")),
        verdict="invalid",
    ),
    case("a gap", READY, allocate("1"), gap("gameserver", WRITE), granted("1"), verdict="unknown", says="gap"),
    case("cut short", READY, allocate("1"), granted("1"), CUT, verdict="unknown", says="cut short"),
    case("no operations", server("Reserved"), WRITE, verdict="not-checked"),
)
def test_selector_matched(steps, verdict, says):
    assert_verdict(SelectorMatched, steps, verdict, says)


SOLO = {"matchLabels": {"mode": "solo"}}


@pytest.mark.parametrize(
    ("writer", "spec", "fault"),
    [
        ("processor", {"selectors": None, "required": SOLO}, "processor-ignores-required"),
        ("extensions", {"selectors": None, "required": SOLO}, None),
        ("processor", {"selectors": [SOLO]}, None),
    ],
)
def test_only_the_processor_ignoring_the_older_fields_is_known(writer, spec, fault):
    events = history(READY, allocate("1", **spec), server("Allocated", op="1", by=writer), granted("1"))

    assert [violation.known_fault for violation in judge(events, [SelectorMatched]).violations] == [fault]


@pytest.mark.parametrize(
    ("before", "route"),
    [(READY, "grpc"), (server("Ready", deleting=True), "kubernetes"), (server("Reserved"), "kubernetes")],
)
def test_dropping_the_older_fields_does_not_explain_this(before, route):
    request = allocate("1", selectors=None, required=SOLO) | {"route": route}
    events = history(before, request, server("Allocated", op="1", by="processor"), granted("1"))

    assert [violation.known_fault for violation in judge(events, [SelectorMatched]).violations] == [None]
