"""What a fault excuses in the checks of allocation."""

import pytest
from fault_steps import API_SERVER, component, component_pod, game, node, outage, sidecar, under
from history_builder import (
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
from sdk_steps import faults_named, judgement_of, state_call

from agonize.checks.allocation.acknowledged import AllocationAcknowledged
from agonize.checks.allocation.allocatable import ReadyAllocatable
from agonize.checks.allocation.kept import AllocationKept
from agonize.checks.allocation.single import SingleAllocation

ALLOCATOR, READY = component("allocator"), server("Ready")
ASK, FIRST, SECOND = allocate("1"), server("Allocated", op="1"), server("Allocated", op="2")
ORPHAN = (ASK, server("Allocated", "b", op="1"), FIRST, granted("1"))


@table(
    case("its replies are lost", *under("lose-replies", ALLOCATOR, *ORPHAN), verdict="valid"),
    case("the processor dies", *under("kill", component("processor"), *ORPHAN), verdict="valid"),
    case("the API server dies", *outage(*ORPHAN), verdict="valid"),
    case("its node stands still", component_pod("allocator"), *under("pause", node(), *ORPHAN), verdict="valid"),
    case("the request spans the fault", ASK, *outage(), wait(20), *ORPHAN[1:], verdict="valid"),
    case("another node", component_pod("allocator"), *under("pause", node("node-2"), *ORPHAN), verdict="invalid"),
    case("the controller", *under("lose-replies", component("controller"), *ORPHAN), verdict="invalid"),
    case("it only leaves", *under("delete", ALLOCATOR, *ORPHAN), verdict="invalid"),
    case("on its route", *under("partition", ALLOCATOR, ASK | {"route": "rest"}, *ORPHAN[1:]), verdict="valid"),
    case("off it", *under("partition", ALLOCATOR, ASK | {"route": "kubernetes"}, *ORPHAN[1:]), verdict="invalid"),
    case("it is only starved", *under("stress", ALLOCATOR, *ORPHAN), verdict="invalid"),
    case("answered before", ASK, FIRST, granted("1"), *outage(ORPHAN[1]), verdict="invalid"),
    case("asked long after", *outage(), wait(15), *ORPHAN, verdict="invalid"),
)
def test_a_lost_reply_excuses_an_orphan(steps, verdict, says):
    assert_verdict(AllocationAcknowledged, steps, verdict, says)


def test_an_excused_orphan_is_a_notice():
    [notice] = judgement_of(AllocationAcknowledged, *outage(*ORPHAN)).notices

    assert "fault f1 (my-kill)" in notice
    assert notice.endswith("demo/b by 1")


TWICE = (ASK, granted("1"), allocate("2"), granted("2"))
BOTH_HIDDEN = (READY, sdk_call("/ready"), *outage(*TWICE, gap("gameserver", SECOND)))
ONE_HIDDEN = (READY, sdk_call("/ready"), *TWICE[:2], FIRST, *outage(*TWICE[2:], gap("gameserver", SECOND)))


@table(
    case("in plain sight", READY, *outage(*TWICE, FIRST, SECOND), verdict="invalid"),
    case("both in its gap", *BOTH_HIDDEN, sdk_log_ends(), verdict="invalid", says="had not asked to be Ready again"),
    case("one in its gap", *ONE_HIDDEN, sdk_log_ends(), verdict="invalid", says="had not asked to be Ready again"),
    case("the game called Ready again", *BOTH_HIDDEN, sdk_call("/ready"), sdk_log_ends(), verdict="valid"),
    case("the game was told to", *ONE_HIDDEN, *state_call("ready"), verdict="valid"),
    case("the game's log breaks off", *ONE_HIDDEN, sdk_log_ends(whole=False), verdict="unknown", says="gap"),
)
def test_nothing_excuses_a_double_allocation(steps, verdict, says):
    assert_verdict(SingleAllocation, steps, verdict, says)


def refusals(times):
    return [wait(10), ASK, complete("1", "failed", state="UnAllocated")] * times


@table(
    case("cut off", READY, *refusals(1), *under("partition", ALLOCATOR, *refusals(5)), verdict="valid"),
    case("paused", READY, *refusals(1), *under("pause", ALLOCATOR, *refusals(5)), verdict="valid"),
    case("a few on each side", READY, *refusals(3), *outage(), wait(5), *refusals(3), verdict="valid"),
    case("another is cut off", READY, *under("partition", component("controller"), *refusals(5)), verdict="invalid"),
    case("hidden before", READY, *refusals(5), *outage(), *refusals(2), verdict="invalid"),
    case("hidden ever after", READY, *under("lose-replies", ALLOCATOR), *refusals(6), verdict="invalid"),
)
def test_an_allocator_that_cannot_look_may_refuse(steps, verdict, says):
    assert_verdict(ReadyAllocatable, steps, verdict, says)


STARTED = (server("Scheduled"), pod("Running"), sdk_call("/ready"))
UNDONE = server("RequestReady", by="sdk-server", op="1")
REPLAY = (server("RequestReady", by="sdk-server"), READY, ASK, FIRST, granted("1"), UNDONE)


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        (under("lose-replies", sidecar(), *REPLAY), "lost-reply-repeats-ready"),
        (under("partition", game(), *REPLAY), "lost-reply-repeats-ready"),
        ((REPLAY[0], *under("kill", API_SERVER), wait(20), *REPLAY[1:]), "lost-reply-repeats-ready"),
        (under("lose-replies", sidecar("b"), *REPLAY), None),
        (under("stress", sidecar(), *REPLAY), None),
        ((*under("lose-replies", sidecar()), wait(15), *REPLAY), None),
        ((*REPLAY, *under("lose-replies", sidecar())), None),
        ((REPLAY[0], wait(15), *under("lose-replies", sidecar(), *REPLAY[1:])), None),
        ((*under("lose-replies", sidecar(), REPLAY[0]), wait(100), *REPLAY[1:]), None),
    ],
)
def test_a_ready_that_is_written_twice_stays_a_violation(steps, fault):
    assert faults_named(AllocationKept, *STARTED, *steps, sdk_log_ends()) == [fault]


@pytest.mark.parametrize(("victim", "verdict"), [(sidecar(), "valid"), (sidecar("b"), "invalid")])
def test_a_call_that_died_with_its_sidecar_overwrites_nothing(victim, verdict):
    steps = (READY, *state_call("ready"), *under("kill", victim), ASK, FIRST, granted("1"), UNDONE)

    assert judgement_of(AllocationKept, *steps).verdict == verdict


@pytest.mark.parametrize(("path", "is_blamed"), [("/gameserver", True), ("/ready", False)])
def test_a_ready_call_in_a_burst_is_a_way_back_to_ready(path, is_blamed):
    burst = tell_game(do="calls", calls=[{"path": path}])

    verdict = judgement_of(SingleAllocation, READY, burst, *ONE_HIDDEN[1:], sdk_log_ends()).verdict

    assert (verdict == "invalid") == is_blamed
