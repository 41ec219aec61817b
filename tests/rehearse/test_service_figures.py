import pytest
from history_builder import complete, deleted, granted, history, patch_state, server, wait

from agonize.measure.allocations import ServiceMeter
from agonize.measure.recovery import RecoveryMeter
from agonize.rehearse.outages import Probe, Try, downtime


def observed(meter, *steps):
    events = history(*steps)
    for event in events:
        meter.observe(event)
    return events[-1].time


def sent(step, at):
    return step | {"sent": at, "answered": at}


def test_figures_of_a_period():
    present = [each.object for each in history(server("Ready", "a"), server("Ready", "b")) if hasattr(each, "object")]
    meter = ServiceMeter(0, present)

    end = observed(
        meter,
        *(wait(1800), server("Allocated", "a"), server("Allocated", "b"), wait(10), server("Ready", "c")),
        *(sent(granted("earlier"), -1), sent(granted("load1-1"), 1), granted("by hand")),
        *(sent(complete("load1-2", "failed", state="UnAllocated"), 2), sent(complete("load1-3", "unknown"), 3)),
    )

    expected = {"requests": 3, "refused": 2, "failure_rate": 66.7, "lowest_ready": 0, "empty_buffer": 10.1}
    assert meter.figures(end) == pytest.approx(expected | {"idle_server_hours": 1}, rel=0.001)
    assert meter.given == {"a": 1}


@pytest.mark.parametrize(
    ("ending", "lost"),
    [
        ([deleted(server("Allocated"))], ["a"]),
        ([server("Unhealthy")], ["a"]),
        ([patch_state("Shutdown"), complete("patch"), server("Shutdown"), deleted(server("Shutdown"))], []),
    ],
)
def test_a_match_is_lost_unless_it_was_ended(ending, lost):
    meter = RecoveryMeter()

    end = observed(meter, server("Allocated"), *ending)

    assert (meter.lost_since(0), meter.lost_since(end)) == (lost, [])


@pytest.mark.parametrize(
    ("tries", "seconds"),
    [
        ([(0, 1, ""), (1, 2, "")], 0),
        ([(0, 0.1, ""), (1, 31, "hung"), (2, 2.1, "refused"), (3, 5, ""), (4, 5, "")], 4),
        ([(0, 1, "no"), (1, 2, ""), (5, 6, "no"), (6, 6.5, "")], 3.5),
        ([(0, 3, "no"), (1, 4, ""), (2, 5, "no"), (3, 4.5, "")], 4.5),
        ([(0, 1, ""), (1, 2, "no"), (2, 3, "no")], 2),
    ],
    ids=["never", "a hung try does not lengthen it", "twice", "no second counts twice", "until the end"],
)
def test_downtime(tries, seconds):
    assert downtime([Try(*each) for each in reversed(tries)]) == seconds


def test_a_try_that_breaks_in_any_way_has_failed():
    probe = Probe(lambda: {}["status"])

    probe.run_once()

    assert probe.commonest_failure() == "KeyError('status')"
