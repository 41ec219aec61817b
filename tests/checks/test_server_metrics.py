import pytest
from fault_steps import component, under
from history_builder import CUT, NAMESPACE, allocate, complete, deleted, fleet, gap, granted, history, wait
from msgspec.structs import replace
from pod_builder import changed, pod, server

from agonize.checks.judge import judge
from agonize.checks.servers.metrics import MetricsTrue
from agonize.history.events import MetricsRead
from agonize.history.objects import FLEET_LABEL


def sample(metric, value, **labels):
    return {"name": f"agones_{metric}", "value": value, "labels": labels}


def read(*samples, role="controller"):
    return {"type": "metrics", "role": role, "asked": 0, "samples": list(samples)}


def twice(*samples, **options):
    return read(*samples, **options), wait(50), read(*samples, **options)


def judged(*steps, version="1.60.0"):
    header, *rest = history(*steps)
    events = [replace(each, asked=each.time - 0.05) if isinstance(each, MetricsRead) else each for each in rest]
    judgement = judge([replace(header, system={"version": version}), *events], [MetricsTrue])
    assert judgement.doubts == []
    return judgement


def servers(value, state="Ready"):
    return sample("gameservers_count", value, fleet_name="fleet", type=state, namespace=NAMESPACE)


def replicas(**changes):
    figures = {"total": 6, "desired": 5, "ready": 3, "allocated": 2, "reserved": 1} | changes
    return [sample("fleets_replicas_count", value, name="fleet", type=kind) for kind, value in figures.items()]


def rooms(**changes):
    figures = {"total_count": 1, "total_capacity": 2, "allocated_count": 3, "allocated_capacity": 4} | changes
    return [sample("fleet_counters", n, name="fleet", counter="rooms", type=kind) for kind, n in figures.items()]


def scaling(target="fleet", limited=0):
    def gauge(ending, value, **labels):
        return sample(f"fleet_autoscalers_{ending}", value, name="scaler", fleet_name=target, **labels)

    return [
        *(gauge("current_replicas_count", 3), gauge("desired_replicas_count", 6)),
        *(gauge("able_to_scale", 1), gauge("limited", limited), gauge("buffer_size", 30, type="percentage")),
        *(gauge("buffer_limits", 5, type="min"), gauge("buffer_limits", 9, type="max")),
    ]


def entries(value, state="Allocated"):
    return sample("gameservers_total", value, fleet_name="fleet", type=state)


def stays(ending, value, state="Ready"):
    return sample(f"gameserver_state_duration_{ending}", value, fleet_name="fleet", type=state)


def requests(count=1, seconds=0.05, scheduling="Packed"):
    labels = {"fleet_name": NAMESPACE, "status": "Allocated", "is_multicluster": "false", "cluster_name": "none"}
    figures = (("count", count), ("sum", seconds))
    name = "gameserver_allocations_duration_seconds"
    return [sample(f"{name}_{ending}", value, scheduling_strategy=scheduling, **labels) for ending, value in figures]


READY = server("Ready")
FLEET = changed(fleet(replicas=6, readyReplicas=3, allocatedReplicas=2, reservedReplicas=1), spec={"replicas": 5})
SUMS = {"rooms": {"count": 1, "capacity": 2, "allocatedCount": 3, "allocatedCapacity": 4}}
WITH_ROOMS = changed(FLEET, status={"counters": SUMS})
SCALER = {
    "type": "fleetautoscaler",
    "object": {
        "metadata": {"name": "scaler", "namespace": NAMESPACE, "uid": "scaler"},
        "spec": {"fleetName": "fleet", "policy": {"buffer": {"bufferSize": "30%", "minReplicas": 5, "maxReplicas": 9}}},
        "status": {"currentReplicas": 3, "desiredReplicas": 6, "ableToScale": True},
    },
}
SCALING = ({"type": "synced", "watch": "fleetautoscaler"}, SCALER)
MATCH, ONE_MATCH = (READY, server("Allocated")), servers(1, "Allocated")
ALLOCATED_ONCE = sample("gameservers_allocations_total", 1, fleet_name="fleet")
ASK = allocate("1") | {"route": "kubernetes"}
GRANT = (ASK, granted("1", labels={FLEET_LABEL: NAMESPACE}))
CASES = {
    "servers": ("", READY, *twice(servers(1), servers(0, "Allocated"))),
    "one too many": ('type="Ready"} is 2 and should be 1', READY, *twice(servers(2))),
    "none": ("is missing and should be 1", READY, *twice()),
    "an old state": ("is 1 and should be 0", READY, *twice(servers(1), servers(1, "Scheduled"))),
    "late": ("", READY, read(servers(0)), wait(40), read(servers(0)), wait(10), read(servers(1))),
    "wrong once, and then wiped": ("", READY, read(servers(0)), read(servers(1)), wait(50), read()),
    "behind a busy namespace": ("", FLEET, READY, read(*replicas()), wait(50), READY, read(*replicas())),
    "a paused controller": (
        "",
        FLEET,
        READY,
        read(*replicas()),
        *under("pause", component("controller"), wait(50)),
        read(*replicas()),
    ),
    "nodes": (
        'empty="false"} is 0 and should be at least 1',
        READY,
        pod(),
        *twice(servers(1), sample("nodes_count", 0, empty="false")),
    ),
    "nodes that were not recorded": ("", READY, pod(), *twice(servers(1))),
    "a Fleet": ("", WITH_ROOMS, *twice(*replicas(), *rooms())),
    "swapped replicas": ('type="ready"} is 2 and should be 3', FLEET, *twice(*replicas(ready=2, allocated=3))),
    "a wrong sum": ("allocated_count", WITH_ROOMS, *twice(*replicas(), *rooms(allocated_count=1))),
    "a counter that it had": ("", FLEET, *twice(*replicas(), *rooms())),
    "a deleted Fleet": ("should be gone", FLEET, deleted(FLEET), *twice(*replicas())),
    "an autoscaler": ("", *SCALING, *twice(*scaling())),
    "wrongly limited": ("limited", *SCALING, *twice(*scaling(limited=1))),
    "its former Fleet": ("should be gone", *SCALING, *twice(*scaling(), *scaling("former"))),
    "counted": ("", *MATCH, *twice(ONE_MATCH, ALLOCATED_ONCE, entries(1), stays("count", 1), stays("sum", 2))),
    "set back by another Fleet's end": ("", *MATCH, *twice(ONE_MATCH, ALLOCATED_ONCE)),
    "counted twice": ("is 2 and should be at most 1", *MATCH, read(ONE_MATCH, entries(2)), CUT),
    "the state that it left": ('type="Ready"} is 1', *MATCH, read(entries(1, "Ready"))),
    "a stay that has not ended": ("state_duration_count", *MATCH, read(stays("count", 1, "Allocated"))),
    "in milliseconds": ("state_duration_sum", *MATCH, read(stays("sum", 100))),
    "an allocation is not counted": ("allocations_total", *MATCH, *twice(ONE_MATCH)),
    "a gap may hide a change": ("", *MATCH, gap("gameserver", MATCH[1]), *twice(ONE_MATCH, entries(2))),
    "a request": ("", *GRANT, *twice(*requests(), role="extensions")),
    "not timed": ("is missing and should be 1", *GRANT, *twice(role="extensions")),
    "longer than its client waited": ("seconds_sum", *GRANT, read(*requests(seconds=50), role="extensions")),
    "another strategy": ("Distributed", *GRANT, read(*requests(scheduling="Distributed"), role="extensions")),
    "another program": ("should be 0", *GRANT, read(*requests(), role="allocator")),
    "an unknown outcome": (
        "",
        READY,
        ASK,
        complete("1", "unknown"),
        read(servers(1)),
        read(*requests(), role="extensions"),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_metrics_true(name):
    says, *steps = CASES[name]

    judgement = judged(*steps)

    assert judgement.verdict == ("invalid" if says else "valid"), judgement
    for violation in judgement.violations:
        assert says in violation.message
        assert violation.object in violation.message
        assert 2 <= len(violation.evidence) <= 4


def test_one_wrong_reading_proves_nothing_however_long_the_quiet():
    judgement = judged(READY, wait(100), read(servers(0)), wait(100))

    assert (judgement.verdict, sum(judgement.tallies["metrics-true"].skipped.values())) == ("not-checked", 1)


def test_a_figure_is_blamed_once_until_it_has_come_right():
    wrong = *twice(servers(2)), read(servers(2))

    assert len(judged(READY, *wrong, read(servers(1)), *wrong).violations) == 2


def test_another_release_may_lack_or_clear_the_count_of_allocations():
    assert judged(*MATCH, *twice(ONE_MATCH), version="1.58.0").verdict == "valid"


def test_the_count_of_allocations_that_outlives_its_fleet_is_a_notice():
    judgement = judged(*MATCH, deleted(MATCH[1]), *twice(ALLOCATED_ONCE))

    assert (judgement.verdict, len(judgement.notices)) == ("valid", 1)
