from history_builder import (
    CUT,
    allocate,
    assert_verdict,
    awaited_after_each,
    case,
    complete,
    deleted,
    gap,
    granted,
    server,
    table,
)

from agonize.checks.allocation.stored import AllocationStored

READY = server("Ready")
ALLOCATED = server("Allocated", op="1")
ASK, REPLY = allocate("1"), granted("1")
ANYWHERE = allocate("1", multiClusterSetting={"enabled": True})
MODE = {"mode": "duel"}


def rooms(count, capacity=5):
    return {"counters": {"rooms": {"count": count, "capacity": capacity}}}


def players(values, capacity=3):
    return {"lists": {"players": {"values": values and list(values), "capacity": capacity}}}


def acting(before, action, after):
    """An allocation whose reply agrees with what was stored."""
    [(group, holdings)] = before.items()
    request = allocate("1", **{group: dict.fromkeys(holdings, action)})
    return server("Ready", **before), request, server("Allocated", op="1", **after), granted("1", **after)


def increment(amount):
    return {"action": "Increment", "amount": amount}


@table(
    case("write, then reply", READY, ASK, ALLOCATED, REPLY, verdict="valid"),
    case("reply, then write", ASK, REPLY, READY, ALLOCATED, verdict="valid"),
    case(
        "reply after the deletion",
        READY,
        ASK,
        ALLOCATED,
        deleted(server("Shutdown", op="1")),
        REPLY,
        verdict="valid",
    ),
    case("refused", READY, ASK, complete("1", "failed", state="UnAllocated"), verdict="not-checked"),
    case("no answer", READY, ASK, complete("1", "unknown"), verdict="not-checked"),
    case("refused, yet stored", READY, ASK, ALLOCATED, complete("1", "failed"), verdict="not-checked"),
    case("in a namespace that is not watched", allocate("1", namespace="other"), REPLY, verdict="not-checked"),
    case("in another cluster", ANYWHERE, granted("1", source="eu.example:443"), verdict="not-checked"),
    case("where a policy sent it", ANYWHERE, REPLY, verdict="not-checked"),
    case("here by a policy", READY, ANYWHERE, ALLOCATED, REPLY, verdict="valid"),
    case("with no operation id to follow", allocate("1", metadata={}), REPLY, verdict="not-checked"),
    case("never stored", READY, ASK, REPLY, verdict="invalid", says="never stored"),
    case(
        "stored on another server",
        server("Ready", "b"),
        ASK,
        server("Allocated", "b", op="1"),
        REPLY,
        verdict="invalid",
        says="only on demo/b",
    ),
    case(
        "a lost write on another server",
        READY,
        server("Ready", "b"),
        ASK,
        server("Allocated", "b", op="1", stamp="lost"),
        ALLOCATED,
        REPLY,
        verdict="valid",
    ),
    case(
        "a lost write on the same server",
        server("Allocated", **rooms(0)),
        allocate("1", states=["Allocated"], counters={"rooms": increment(1)}),
        granted("1", **rooms(2)),
        server("Allocated", op="1", stamp="lost", **rooms(1)),
        server("Allocated", op="1", **rooms(2)),
        verdict="valid",
    ),
    case(
        "labels are stored",
        READY,
        allocate("1", labels=MODE),
        server("Allocated", op="1", labels=MODE),
        granted("1", labels=MODE),
        verdict="valid",
    ),
    case(
        "a label comes late",
        READY,
        allocate("1", labels=MODE),
        ALLOCATED,
        server("Allocated", op="1", labels=MODE),
        granted("1", labels=MODE),
        verdict="invalid",
        says="label mode is missing",
    ),
    case(
        "an annotation is dropped",
        READY,
        allocate("1", annotations=MODE),
        ALLOCATED,
        REPLY,
        verdict="invalid",
        says="annotation mode is missing",
    ),
    case(
        "the state comes late",
        READY,
        ASK,
        server("Ready", op="1", stamp="old"),
        ALLOCATED,
        REPLY,
        verdict="invalid",
        says="the server is Ready",
    ),
    case(
        "the state comes early",
        READY,
        ASK,
        server("Allocated", stamp="1"),
        ALLOCATED,
        REPLY,
        verdict="invalid",
        says="later write",
    ),
    case(
        "the game relabels it afterwards",
        READY,
        ASK,
        ALLOCATED,
        server("Allocated", op="1", labels=MODE),
        REPLY,
        verdict="valid",
    ),
    case(
        "the reply has another address",
        READY,
        ASK,
        ALLOCATED,
        granted("1", address="10.0.0.2"),
        verdict="invalid",
        says='address is "10.0.0.2" in the reply',
    ),
    case(
        "the reply has no ports",
        READY,
        ASK,
        ALLOCATED,
        granted("1", ports=None),
        verdict="invalid",
        says="ports",
    ),
    case(
        "the reply has another label",
        READY,
        ASK,
        ALLOCATED,
        granted("1", labels=MODE),
        verdict="invalid",
        says="label mode",
    ),
    case(
        "the reply has another time",
        READY,
        ASK,
        ALLOCATED,
        granted("1", stamp="old"),
        verdict="invalid",
        says="last-allocated",
    ),
    case(
        "the reply has another count",
        READY,
        ASK,
        server("Allocated", op="1", **rooms(1)),
        granted("1", **rooms(0)),
        verdict="invalid",
        says="counter rooms",
    ),
    case(
        "the reply has another list",
        READY,
        ASK,
        server("Allocated", op="1", **players("x")),
        granted("1", **players("y")),
        verdict="invalid",
        says="list players",
    ),
    case(
        "the reply has numbers as strings",
        server("Ready", **rooms(1)),
        ASK,
        server("Allocated", op="1", **rooms(1)),
        granted("1", **rooms("1", "5")),
        verdict="valid",
    ),
    case("a count rises", *acting(rooms(1), increment(2), rooms(3)), verdict="valid"),
    case(
        "a count does not rise",
        *acting(rooms(0), increment(2), rooms(0)),
        verdict="invalid",
        says='is {"count":0,"capacity":5} and should be {"count":2,',
    ),
    case(
        "a count with no action changes",
        server("Ready", **rooms(2)),
        ASK,
        server("Allocated", op="1", **rooms(1)),
        REPLY,
        verdict="invalid",
        says="counter rooms",
    ),
    case("a count stops at capacity", *acting(rooms(4), increment(3), rooms(5)), verdict="valid"),
    case("a count passes capacity", *acting(rooms(4), increment(3), rooms(7)), verdict="invalid"),
    case(
        "a count stops at zero",
        *acting(rooms(1), {"action": "Decrement", "amount": 3}, rooms(0)),
        verdict="valid",
    ),
    case(
        "capacity changes before the count",
        *acting(rooms(5), increment(2) | {"capacity": 9}, rooms(7, 9)),
        verdict="valid",
    ),
    case(
        "a capacity of zero empties a counter",
        *acting(rooms(5), {"capacity": 0}, rooms(0, 0)),
        verdict="valid",
    ),
    case(
        "an action on an unknown counter",
        READY,
        allocate("1", counters={"typo": increment(1)}),
        ALLOCATED,
        REPLY,
        verdict="valid",
    ),
    case(
        "a list drops repeats and overflow",
        *acting(players("a"), {"addValues": list("abcd")}, players("abc")),
        verdict="valid",
    ),
    case(
        "a list loses a value",
        *acting(players("a"), {"addValues": ["b"]}, players("b")),
        verdict="invalid",
        says="list players",
    ),
    case(
        "a full list adds before it deletes",
        *acting(players("abc"), {"addValues": ["d"], "deleteValues": ["a"]}, players("bc")),
        verdict="valid",
    ),
    case(
        "an emptied list is null",
        *acting(players("a"), {"deleteValues": ["a"]}, players(None)),
        verdict="valid",
    ),
    case("a list shrinks", *acting(players("abc"), {"capacity": 1}, players("a", 1)), verdict="valid"),
    case(
        "a list ignores too large a capacity",
        *acting(players("a"), {"capacity": 1001}, players("a")),
        verdict="valid",
    ),
    case("a list after a gap shows the write", READY, ASK, REPLY, gap("gameserver", ALLOCATED), verdict="valid"),
    case(
        "a list after a gap shows a later version",
        READY,
        ASK,
        REPLY,
        gap("gameserver", server("Shutdown", op="1")),
        verdict="unknown",
        says="gap",
    ),
    case(
        "a gap hides what an action started from",
        allocate("1", counters={"rooms": increment(1)}),
        REPLY,
        gap("gameserver", ALLOCATED),
        verdict="unknown",
        says="no earlier version",
    ),
    case("the server vanishes in a gap", READY, ASK, gap("gameserver"), REPLY, verdict="unknown", says="gap"),
    case("a gap never closes", READY, ASK, REPLY, gap("gameserver", READY, finished=False), verdict="unknown"),
    case(
        "the first of two lists shows a change",
        READY,
        ASK,
        REPLY,
        gap("gameserver", server("Allocated", op="2"), finished=False),
        gap("gameserver", server("Allocated", op="2")),
        verdict="unknown",
    ),
    case("a gap leaves the server as it was", READY, ASK, REPLY, gap("gameserver", READY), verdict="invalid"),
    case("a gap closes before the request", gap("gameserver", READY), ASK, REPLY, verdict="invalid"),
    case("a gap in another watch", READY, ASK, REPLY, gap("pod"), verdict="invalid"),
    case("cut short before the write", READY, ASK, REPLY, CUT, verdict="unknown", says="cut short"),
    case(
        "cut short after a wrong reply",
        READY,
        ASK,
        ALLOCATED,
        granted("1", address=""),
        CUT,
        verdict="invalid",
    ),
)
def test_allocation_stored(steps, verdict, says):
    assert_verdict(AllocationStored, steps, verdict, says)


def test_an_acknowledged_allocation_is_awaited_until_its_write_is_seen():
    assert awaited_after_each(AllocationStored, ASK, REPLY, READY, ALLOCATED) == [
        [],
        *[["allocation-stored: GameServer demo/a to show allocation 1"]] * 2,
        [],
    ]


def test_a_write_that_a_gap_may_have_hidden_is_not_awaited():
    assert awaited_after_each(AllocationStored, READY, ASK, REPLY, gap("gameserver"))[-1] == []
