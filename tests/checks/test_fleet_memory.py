"""The checks of Fleets keep nothing of a Fleet that is long gone."""

import gc
import tracemalloc

from fleet_builder import events, fleet, server_set
from history_builder import deleted, pod, sdk_call, server, wait

from agonize.checks.fleets.catalog import CHECKS
from agonize.checks.judge import Judge


def life(name):
    owner = fleet(1, image=name)
    owner["object"]["metadata"]["uid"] = f"fleet-{name}"
    full, empty = (server_set(name, replicas, "R") for replicas in (1, 0))
    for each in (full, empty):
        each["object"]["metadata"]["ownerReferences"][0]["uid"] = f"fleet-{name}"
    ready, gone = (server(state, f"{name}-0", owner=name, by="controller") for state in ("Ready", "Shutdown"))
    late = deleted(pod("Succeeded", f"{name}-0")), sdk_call("/shutdown", f"{name}-0")
    return owner, full, ready, empty, gone, deleted(owner), deleted(empty), deleted(gone), *late, wait(10)


def kept_after(fleets):
    history = events(*(step for number in range(fleets) for step in life(f"set{number}")))
    running = Judge(CHECKS)
    tracemalloc.start()
    try:
        for event in history:
            running.observe(event)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_memory_does_not_grow_with_the_number_of_fleets():
    assert kept_after(900) - kept_after(300) < 50 * 600
