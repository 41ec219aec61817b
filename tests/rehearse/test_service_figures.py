import pytest
from history_builder import complete, granted, history, server, wait

from agonize.measure.dead_servers import DeadServers
from agonize.measure.figures import Durations
from agonize.measure.service import NODE_DOWN, ServiceMeter
from agonize.model.allocation.messages import Request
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
    meter = ServiceMeter(Request(), 0, present)

    end = observed(
        meter,
        *(wait(1800), server("Allocated", "a"), server("Allocated", "b"), wait(10), server("Ready", "c")),
        *(sent(granted("earlier"), -1), sent(granted("load1-1"), 1), granted("by hand")),
        *(sent(complete("load1-2", "failed", state="UnAllocated"), 2), sent(complete("load1-3", "unknown"), 3)),
    )

    expected = {"requests": 3, "refused": 2, "failure_rate": 66.7, "lowest_ready": 0, "empty_buffer": 10.1}
    expected |= {"unanswered": 0, "refused_while_free": 1, "exhausted": 0}
    assert meter.figures(end) == pytest.approx(expected | {"idle_server_hours": 1}, rel=0.001)
    assert meter.given == {"load1-1": "a"}


def test_a_server_that_does_not_answer_is_a_failure_even_if_that_shows_after_the_period():
    meter = ServiceMeter(Request(), 0, [], dead=["b"])
    meter.close(5)
    silent = {"type": "player", "operation": "1", "server": {"kind": "GameServer", "namespace": ""}, "served": False}

    grants = (
        sent(granted(op, name), at) for op, name, at in (("1", "a", 1), ("2", "b", 2), ("3", "c", 3), ("4", "b", 6))
    )
    end = observed(meter, wait(9), *grants, silent | {"reason": "silence"})

    assert meter.unserved == {"silence": 1, NODE_DOWN: 1}
    assert {"requests": 3, "refused": 2, "unanswered": 2}.items() <= meter.figures(end).items()


def test_a_dead_server_is_no_buffer():
    dead = DeadServers()
    meter, node = ServiceMeter(Request(), 0, [], dead), {"kind": "Node", "name": "node-1"}
    kill = {"type": "fault", "fault": "f", "name": "x", "action": "kill", "via": "native", "victims": [node]}

    for event in history(server("Ready"), wait(5), kill, wait(20)):
        dead.observe(event)
        meter.observe(event)

    assert meter.figures(event.time)["empty_buffer"] == pytest.approx(20.2)


def test_one_slow_answer_in_65_is_more_than_one_percent():
    few, many = Durations(), Durations()
    for times, count in ((few, 64), (many, 99)):
        for seconds in (*[0.1] * count, 9):
            times.add(seconds)

    assert (few.percentile(99), many.percentile(99)) == (9, 0.1)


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
