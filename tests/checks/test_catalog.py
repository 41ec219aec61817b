import gc
import random
import tracemalloc
from pathlib import Path

import pytest
from history_builder import SETTLED, allocate, deleted, granted, history, pod, server, server_set

from agonize.checks.catalog import CHECKS
from agonize.checks.judge import Judge, judge


def life(name):
    """The steps of one correct match, by their source. Order holds only within each."""
    return {
        "servers": [
            server("RequestReady", name),
            server("Ready", name, by="controller"),
            server("Allocated", name, by="extensions", op=name),
            server("Shutdown", name, by="controller", op=name),
            deleted(server("Shutdown", name, by="controller", op=name, deleting=True)),
        ],
        "pods": [
            pod("Running", name, ports=[7001]),
            pod("Succeeded", name, ports=[7001]),
            deleted(pod("Succeeded", name, ports=[7001])),
        ],
        "replies": [granted(name, name)],
    }


def shuffled_run(seed):
    first, second = life("a"), life("b")
    sources = [first[source] + second[source] for source in first] + [[server_set(replicas=1), server_set()]]
    turns = [source for source in sources for _ in source]
    random.Random(seed).shuffle(turns)
    return history(allocate("a"), allocate("b"), *[source.pop(0) for source in turns], SETTLED)


@pytest.mark.parametrize("seed", range(25))
def test_a_correct_run_is_valid_in_any_order_and_never_invalid_when_cut_short(seed):
    events = shuffled_run(seed)

    assert set(judge(events, CHECKS).checks.values()) == {"valid"}
    for length in range(len(events)):
        judgement = judge(events[:length], CHECKS)
        assert judgement.violations == []
        assert not any("crashed" in doubt for doubt in judgement.doubts)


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


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.name)
def test_the_manual_gives_each_promise(check):
    manual = (Path(__file__).parents[2] / "docs/checks.md").read_text(encoding="utf-8")

    assert f"## `{check.name}` {check.promise}" in " ".join(manual.split())
