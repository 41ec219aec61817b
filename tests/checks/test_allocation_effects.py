"""`allocation-stored`: a write changes only what was asked for, and a reply leaves nothing out."""

import pytest
from allocation_steps import ask
from history_builder import allocate, assert_verdict, case, gap, gates, granted, server, table
from sdk_steps import players, rooms

from agonize.checks.allocation.stored import AllocationStored
from agonize.history.objects import LAST_ALLOCATED_ANNOTATION, OPERATION_ANNOTATION

READY, ASK = server("Ready"), allocate("1")
MODE, NOW = {"mode": "duel"}, "2026-01-01T12:00:00.123456789Z"
WHOLE = {"addresses": [{"type": "InternalIP", "address": "10.0.0.1"}], **rooms(1), **players("x")}


def written(before=READY, **stored):
    return before, ASK, server("Allocated", op="1", **stored), granted("1", **stored)


def unstamped():
    steps = written()
    for marks in (steps[2]["object"]["metadata"], steps[3]["result"]["metadata"]):
        del marks["annotations"][LAST_ALLOCATED_ANNOTATION]
    return steps


def recorded(stamp=NOW, **reply):
    write = server("Allocated", op="1", stamp=stamp, **WHOLE)
    write["object"]["metadata"]["creationTimestamp"] = "2026-01-01T11:59:00Z"
    return server("Ready", **WHOLE), ask("1"), write, granted("1", stamp=stamp, **WHOLE | {"source": "local"} | reply)


OLDER = {"metaPatch": {"labels": MODE, "annotations": {OPERATION_ANNOTATION: "1"}}}


@table(
    case("a label is lost", *written(server("Ready", labels=MODE)), verdict="invalid", says="label mode is missing"),
    case("an annotation is lost", *written(server("Ready", annotations=MODE)), verdict="invalid", says="annotation"),
    case("a label is added", *written(labels=MODE), verdict="invalid", says="should be missing"),
    case("a counter appears", *written(**rooms(1)), verdict="invalid", says="counter rooms"),
    case("a list appears", *written(**players("x")), verdict="invalid", says="list players"),
    case("it leaves its set", *written(server("Ready", owner="other")), verdict="invalid", says="ownerReferences"),
    case("its ports change", *written(ports=[]), verdict="invalid", says="ports is []"),
    case(
        "others may have changed it in a gap",
        *(server("Ready", labels=MODE), ASK, granted("1"), gap("gameserver", server("Allocated", op="1"))),
        verdict="valid",
    ),
    case("metaPatch is dropped", READY, allocate("1", metadata=None, **OLDER), *written()[2:], verdict="invalid"),
    case("metadata overrules it", READY, allocate("1", **OLDER), *written()[2:], verdict="valid"),
    case("no stamp", *unstamped(), verdict="invalid", says="last-allocated is missing"),
    case("the last match's stamp", *written(server("Ready", stamp="1")), verdict="invalid", says="not renewed"),
    case("a stamp that is no time", *recorded("1767268800"), verdict="invalid", says="not the time"),
    case("a stamp from before the server", *recorded("0001-01-01T00:00:00Z"), verdict="invalid", says="not the time"),
    case("a clock that is a little behind", *recorded("2026-01-01T11:58:30Z"), verdict="valid"),
    case("a whole reply", *recorded(), verdict="valid"),
    case("another source", *recorded(source="eu.example:443"), verdict="invalid", says="source"),
    case("a port with no name", *recorded(ports=[{"port": 7001}]), verdict="invalid", says="ports"),
    case("the gate is off", gates(CountsAndLists=False), *recorded(counters=None, lists=None), verdict="valid"),
)
def test_effects(steps, verdict, says):
    assert_verdict(AllocationStored, steps, verdict, says)


@pytest.mark.parametrize(
    "field", ["address", "addresses", "nodeName", "ports", "source", "metadata", "counters", "lists"]
)
def test_no_field_may_be_missing_from_a_reply(field):
    *steps, reply = recorded()
    del reply["result"][field]

    assert_verdict(AllocationStored, (*steps, reply), "invalid", "in the reply")
