import pytest
from fault_steps import sidecar, under
from history_builder import (
    CUT,
    allocate,
    assert_verdict,
    case,
    complete,
    gap,
    granted,
    pod,
    sdk_call,
    sdk_log_ends,
    server,
    table,
    tell_game,
    wait,
)
from sdk_steps import answer, ask, faults_named, state_call, together

from agonize.checks.allocation.kept import AllocationKept

READY = server("Ready")
ALLOCATION = (allocate("1"), server("Allocated", by="extensions", op="1"), granted("1"))
CALL, RETURN = state_call("ready")
UNDONE = server("RequestReady", by="sdk-server", op="1")

STARTED = (server("Scheduled"), pod("Running") | {"change": "added"}, server("RequestReady", by="sdk-server"), READY)
REPLAYED = (*STARTED, sdk_call("/ready"), *ALLOCATION, UNDONE)
CROWDED = pod("Running") | {"change": "added"}
CROWDED["object"]["spec"]["containers"] = [{"name": name} for name in ("game", "sidecar", "another")]


@table(
    case("one call is written twice", *REPLAYED, sdk_log_ends(), verdict="invalid", says="written twice"),
    case("a second call is logged late", *REPLAYED, sdk_call("/ready"), sdk_log_ends(), verdict="valid"),
    case("a reservation runs out", *REPLAYED, sdk_call("/reserve"), sdk_log_ends(), verdict="valid"),
    case("one life's log is not whole", *REPLAYED, sdk_log_ends(whole=False), sdk_log_ends(), verdict="valid"),
    case("another container may have called", STARTED[0], CROWDED, *REPLAYED[2:], sdk_log_ends(), verdict="valid"),
    case("Ready returns first", READY, CALL, RETURN, *ALLOCATION, UNDONE, verdict="invalid", says="call of Ready"),
    case("the reply comes last", READY, CALL, RETURN, *ALLOCATION[:2], UNDONE, granted("1"), verdict="invalid"),
    case("the allocation stands", READY, CALL, RETURN, *ALLOCATION, verdict="valid"),
    case("Ready follows", READY, *ALLOCATION, CALL, RETURN, UNDONE, verdict="valid"),
    case(
        "a burst ends with Ready",
        READY,
        *together(state_call("reserve"), (CALL, RETURN)),
        *ALLOCATION,
        UNDONE,
        verdict="invalid",
    ),
    case("a burst follows", READY, CALL, RETURN, *ALLOCATION, *together((CALL, RETURN)), UNDONE, verdict="valid"),
    case(
        "either of two calls at once came last",
        *(READY, *together(state_call("reserve"), (CALL, RETURN), at_once=True), *ALLOCATION, UNDONE),
        verdict="valid",
    ),
    case("Ready overlaps", READY, CALL, ALLOCATION[0], RETURN, *ALLOCATION[1:], UNDONE, verdict="valid"),
    case("Ready before and after", READY, CALL, RETURN, *ALLOCATION, CALL, UNDONE, verdict="valid"),
    case(
        "judging resumes after a call with no answer",
        *(
            READY,
            ask("lost", "POST", "/ready", {}),
            complete("lost", "unknown"),
            wait(40),
            CALL,
            RETURN,
            *ALLOCATION,
            UNDONE,
        ),
        verdict="invalid",
    ),
    case(
        "and after one that was refused",
        *(READY, *state_call("ready", op="bad", status=400), CALL, RETURN, *ALLOCATION, UNDONE),
        verdict="invalid",
    ),
    case("Ready has no answer", READY, CALL, complete("call", "unknown"), *ALLOCATION, UNDONE, verdict="valid"),
    case(
        "an earlier Ready is still open",
        *(READY, ask("slow", "POST", "/ready", {}), CALL, RETURN, *ALLOCATION, UNDONE, answer("slow")),
        verdict="valid",
    ),
    case(
        "Ready was written before the allocation",
        *(READY, CALL, RETURN, server("RequestReady", by="sdk-server"), READY, *ALLOCATION, UNDONE),
        verdict="valid",
    ),
    case(
        "the second of two calls is written late",
        *(READY, CALL, RETURN, CALL, RETURN, server("RequestReady", by="sdk-server"), READY, *ALLOCATION, UNDONE),
        verdict="invalid",
    ),
    case("the game restarts", READY, CALL, RETURN, *ALLOCATION, tell_game(do="exit", code=1), UNDONE, verdict="valid"),
    case(
        "the game shuts down by itself",
        *(READY, CALL, RETURN, *ALLOCATION, server("Shutdown", by="sdk-server", op="1")),
        verdict="valid",
    ),
    case("a user undoes it", READY, CALL, RETURN, *ALLOCATION, UNDONE | {"writer": "agonize"}, verdict="valid"),
    case("nobody known undoes it", READY, CALL, RETURN, *ALLOCATION, UNDONE | {"writer": ""}, verdict="unknown"),
    case(
        "a re-allocation is overwritten",
        *(server("Allocated", op="0"), CALL, RETURN, *ALLOCATION, UNDONE),
        verdict="invalid",
    ),
    case("a gap", READY, CALL, RETURN, *ALLOCATION, gap("gameserver", UNDONE), verdict="unknown", says="gap"),
    case("cut short", READY, CALL, RETURN, *ALLOCATION, CUT, verdict="unknown", says="cut short"),
    case("no operations", READY, ALLOCATION[1], UNDONE, verdict="not-checked"),
)
def test_allocation_kept(steps, verdict, says):
    assert_verdict(AllocationKept, steps, verdict, says)


@pytest.mark.parametrize(
    ("route", "state"), [("ready", "RequestReady"), ("reserve", "Reserved"), ("shutdown", "Shutdown")]
)
def test_each_call_shows_the_same_known_fault(route, state):
    steps = (READY, *state_call(route), *ALLOCATION, server(state, by="sdk-server", op="1"))

    assert faults_named(AllocationKept, *steps) == ["ready-overwrites-allocation"]


@pytest.mark.parametrize(
    ("delay", "fault"),
    [
        ([wait(10)], "ready-overwrites-allocation"),
        ([wait(30)], None),
        (under("pause", sidecar(), wait(30)), "ready-overwrites-allocation"),
        (under("pause", sidecar("b"), wait(30)), None),
    ],
)
def test_a_write_far_later_than_the_sidecars_queue_is_another_fault(delay, fault):
    assert faults_named(AllocationKept, READY, CALL, RETURN, *ALLOCATION, *delay, UNDONE) == [fault]
