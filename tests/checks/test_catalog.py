import gc
import random
import tracemalloc

import pytest
from history_builder import SETTLED, allocate, deleted, granted, history, server_set
from msgspec.structs import replace
from pod_builder import exited, pod, server

from agonize.checks.catalog import CHECKS
from agonize.checks.judge import Judge, judge
from agonize.history.events import Completed, Invoked

# What two plain matches put to the test.
FROM_WATCHES = {
    "legal-transitions",
    "unique-host-ports",
    "one-pod-per-server",
    "address-fixed",
    "finalizers-released",
    "components-stable",
    "allocated-spared",
    "status-converges",
    "size-converges",
}
FROM_OPERATIONS = {
    "single-allocation",
    "allocation-stored",
    "allocation-kept",
    "allocation-acknowledged",
    "selector-matched",
    "ready-allocatable",
}
# Whether these find anything to judge depends on how far one watch is ahead of the other.
IN_SOME_ORDERS = {"lost-pod-noticed", "no-orphaned-pods"}


def life(name):
    """The steps of one correct match, by their source. Order holds only within each."""
    return {
        "servers": [
            server("RequestReady", name=name),
            server("Ready", name=name, by="controller"),
            server("Allocated", name=name, by="extensions", op=name),
            server("Shutdown", name=name, by="controller", op=name),
            server("Shutdown", name=name, by="controller", op=name, deleting=True),
            deleted(server("Shutdown", name=name, by="controller", op=name, deleting=True)),
        ],
        "pods": [
            pod("Running", name=name, ports=[7001]),
            pod("Succeeded", name=name, ports=[7001], game=exited(0)),
            deleted(pod("Succeeded", name=name, ports=[7001], game=exited(0))),
        ],
        "replies": [granted(name, name)],
    }


def shuffled_run(seed):
    first, second = life("a"), life("b")
    sources = [first[source] + second[source] for source in first] + [[server_set(replicas=1), server_set()]]
    turns = [source for source in sources for _ in source]
    random.Random(seed).shuffle(turns)
    return history(allocate("a"), allocate("b"), *[source.pop(0) for source in turns], SETTLED)


def valid_checks(events):
    judgement = judge(events, CHECKS)
    assert judgement.verdict == "valid", judgement
    return {name for name, verdict in judgement.checks.items() if verdict == "valid"} - IN_SOME_ORDERS


@pytest.mark.parametrize("seed", range(25))
def test_a_correct_run_is_valid_in_any_order_and_never_invalid_when_cut_short(seed):
    events = shuffled_run(seed)

    assert valid_checks(events) == FROM_WATCHES | FROM_OPERATIONS
    for length in range(len(events)):
        judgement = judge(events[:length], CHECKS)
        assert judgement.violations == []
        assert not any("crashed" in doubt for doubt in judgement.doubts)


@pytest.mark.parametrize("seed", range(25))
def test_an_observer_of_a_correct_run_judges_what_the_watches_show(seed):
    header, *rest = (event for event in shuffled_run(seed) if not isinstance(event, Invoked | Completed))

    assert valid_checks([replace(header, observed=True), *rest]) == FROM_WATCHES


def test_nothing_is_kept_of_a_finished_match():
    matches = 300
    steps = []
    for name in map(str, range(matches)):
        sources = life(name)
        steps += [allocate(name), *sources["pods"], *sources["servers"], *sources["replies"]]
    events = history(*steps)
    running = Judge(CHECKS)

    tracemalloc.start()
    try:
        for event in events:
            running.observe(event)
        gc.collect()
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert kept < 30 * matches
