"""Each step of these histories takes a tenth of a second."""

import msgspec
import pytest
from history_builder import allocate, complete, history, server, wait

from agonize.measure.allocations import AllocationMeter
from agonize.measure.figures import OUTCOMES
from agonize.model.allocation.messages import Request


def asks(number, due):
    return allocate(f"load1-{number}") | {"due": due}


def hears(number, state, sent, answered, code="201"):
    outcome = {"Allocated": "ok", "Unknown": "unknown"}.get(state, "failed")
    return complete(f"load1-{number}", outcome, state=state, code=code) | {"sent": sent, "answered": answered}


def measured(*steps, **spec):
    meter, events = AllocationMeter("load1-", msgspec.convert(spec, Request), 0), history(*steps)
    for event in events:
        meter.observe(event)
    return meter, meter.figures(events[-1].time)


def outcomes(*steps):
    return {name: count for name, count in measured(*steps)[1].items() if name in OUTCOMES and count}


@pytest.mark.parametrize(
    ("state", "code", "outcome"),
    [
        ("Allocated", "201", "allocated"),
        ("UnAllocated", "429", "exhausted"),
        ("Contention", "409", "contention"),
        ("Invalid", "422", "error"),
        ("Unknown", "500", "error"),
        ("Unsent", "", "error"),
        ("Unknown", "", "unknown"),
    ],
)
def test_outcome_of_each_answer(state, code, outcome):
    assert outcomes(asks(1, 1), hears(1, state, 1, 2, code)) == {outcome: 1}


REFUSAL = (asks(1, 1), wait(2), hears(1, "UnAllocated", 1, 2))


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        pytest.param([server("Ready"), *REFUSAL], "refused_while_free", id="free throughout"),
        pytest.param([server("Starting"), *REFUSAL, server("Ready")], "exhausted", id="free afterwards"),
        pytest.param([server("Ready"), *REFUSAL, server("Shutdown")], "exhausted", id="seen to go just after"),
        pytest.param(
            [server("Ready"), asks(2, 1.5), *REFUSAL, wait(60), server("Allocated", op="load1-2")],
            "exhausted",
            id="taken meanwhile, which a slow watch shows late",
        ),
        pytest.param(
            [server("Ready"), asks(2, 2.5), *REFUSAL, server("Allocated", op="load1-2")],
            "refused_while_free",
            id="taken by a later request",
        ),
    ],
)
def test_refusal_is_false_only_if_a_server_was_surely_free(steps, outcome):
    assert outcomes(*steps) == {outcome: 1}


def test_server_that_does_not_match_is_not_free():
    _, figures = measured(server("Ready"), *REFUSAL, selectors=[{"matchLabels": {"mode": "duel"}}])

    assert (figures["exhausted"], figures["refused_while_free"]) == (1, 0)


@pytest.mark.parametrize(("sent", "answered", "kept_up"), [(1.1, 1.2, True), (2, 2.1, False), (1.5, 11, True)])
def test_latency_counts_from_when_it_was_due_and_a_late_generator_is_told(sent, answered, kept_up):
    meter, figures = measured(asks(1, 1), hears(1, "Allocated", sent, answered))

    assert figures["p99"] == pytest.approx(answered - 1, rel=0.002)
    assert meter.kept_up == kept_up


def test_requests_of_others_are_left_out():
    assert outcomes(allocate("load10-1") | {"due": 1}, complete("load10-1"), allocate("op-1"), complete("op-1")) == {}


def test_packing_is_the_share_of_allocated_room_in_use_over_time():
    def holding(name, state, count):
        return server(state, name, counters={"sessions": {"count": count, "capacity": 10}})

    steps = [asks(1, 0), asks(2, 100), holding("idle", "Ready", 0), holding("a", "Allocated", 8), wait(9.9)]
    steps += [holding("a", "Allocated", 2), wait(9.9), holding("a", "Ready", 0)]

    assert measured(*steps, counters={"sessions": {"action": "Increment", "amount": 2}})[1]["packing"] == pytest.approx(
        50
    )
    assert "packing" not in measured(*steps, counters={"sessions": {"capacity": 4}})[1]
