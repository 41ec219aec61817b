from history_builder import (
    CUT,
    allocate,
    assert_verdict,
    case,
    complete,
    deleted,
    gap,
    granted,
    server,
    table,
)
from sdk_steps import judgement_of

from agonize.checks.allocation.single import SingleAllocation

FIRST = (server("Ready"), allocate("1"), server("Allocated", op="1"), granted("1"))
SECOND = (allocate("2"), server("Allocated", op="2"), granted("2"))
RECYCLED = (server("RequestReady", op="1"), server("Ready", op="1"))
GONE = deleted(server("Shutdown", op="1"))


@table(
    case("one allocation", *FIRST, verdict="valid"),
    case("nothing was granted", server("Ready"), allocate("1"), complete("1", "failed"), verdict="not-checked"),
    case("the second overwrites the first", *FIRST, *SECOND, verdict="invalid", says="already Allocated"),
    case(
        "both replies come before the writes",
        allocate("1"),
        allocate("2"),
        granted("2"),
        granted("1"),
        server("Ready"),
        server("Allocated", op="1"),
        server("Allocated", op="2"),
        verdict="invalid",
    ),
    case("a third adds no violation", *FIRST, *SECOND, allocate("3"), granted("3"), verdict="invalid"),
    case("the game had allocated it", server("Allocated", stamp="sdk"), *SECOND, verdict="invalid"),
    case(
        "the second is never stored",
        *FIRST,
        allocate("2"),
        granted("2"),
        verdict="invalid",
        says="handed to 2 requests",
    ),
    case(
        "the second reply comes after the deletion",
        allocate("2"),
        *FIRST,
        GONE,
        granted("2"),
        verdict="invalid",
    ),
    case("one reply that is never stored", server("Ready"), allocate("1"), granted("1"), verdict="valid"),
    case("Ready again in between", *FIRST, *RECYCLED, *SECOND, verdict="valid"),
    case(
        "Ready again, but seen late",
        *FIRST,
        allocate("2"),
        granted("2"),
        *RECYCLED,
        server("Allocated", op="2"),
        verdict="valid",
    ),
    case(
        "a name is reused",
        *FIRST,
        GONE,
        allocate("2"),
        granted("2"),
        server("Ready", uid="new"),
        server("Allocated", uid="new", op="2"),
        verdict="valid",
    ),
    case(
        "a re-allocation that was asked for",
        *FIRST,
        allocate("2", states=("Allocated", "Ready")),
        *SECOND[1:],
        verdict="valid",
    ),
    case(
        "a re-allocation in the older syntax",
        *FIRST,
        allocate("2", states=(), preferred=[{"gameServerState": "Allocated"}]),
        *SECOND[1:],
        verdict="valid",
    ),
    case("no selector means Ready", *FIRST, allocate("2", states=()), *SECOND[1:], verdict="invalid"),
    case("the game allocates it again", *FIRST, server("Allocated", op="1", stamp="sdk"), verdict="valid"),
    case(
        "one allocation in two writes",
        server("Ready"),
        allocate("1"),
        server("Allocated", stamp="1"),
        server("Allocated", op="1"),
        granted("1"),
        verdict="valid",
    ),
    case(
        "a lost write takes two servers",
        server("Ready"),
        server("Ready", "b"),
        allocate("1"),
        server("Allocated", "b", op="1", stamp="lost"),
        server("Allocated", op="1"),
        granted("1"),
        verdict="valid",
    ),
    case(
        "a gap hides whether it was Ready again",
        *FIRST,
        allocate("2"),
        granted("2"),
        gap("gameserver", server("Allocated", op="2")),
        verdict="unknown",
        says="gap",
    ),
    case(
        "a gap hides both writes",
        server("Ready"),
        allocate("1"),
        granted("1"),
        allocate("2"),
        granted("2"),
        gap("gameserver"),
        verdict="unknown",
        says="gap",
    ),
    case(
        "a gap hides the only write",
        server("Ready"),
        allocate("1"),
        granted("1"),
        gap("gameserver"),
        verdict="valid",
    ),
    case(
        "a gap hides nothing",
        *FIRST,
        allocate("2"),
        granted("2"),
        gap("gameserver", server("Allocated", op="1")),
        verdict="invalid",
    ),
    case(
        "cut short before the second write",
        *FIRST,
        allocate("2"),
        granted("2"),
        CUT,
        verdict="unknown",
        says="cut short",
    ),
    case("cut short after it", *FIRST, *SECOND, CUT, verdict="invalid"),
)
def test_single_allocation(steps, verdict, says):
    assert_verdict(SingleAllocation, steps, verdict, says)


def test_a_server_that_was_reported_is_judged_again_once_it_is_ready():
    twice = [step for op in "34" for step in (allocate(op), server("Allocated", op=op), granted(op))]

    assert len(judgement_of(SingleAllocation, *FIRST, *SECOND, server("Ready", op="2"), *twice).violations) == 2
