import bisect
import gc
import itertools
import random
import sys

import msgspec
import pytest
from agones_model.cluster import Cluster
from agones_model.history import play_matches
from agones_model.recording import recorded
from agones_model.user import User, buffer
from history_builder import SETTLED, allocate, deleted, granted, history, server_set
from msgspec.structs import replace
from pod_builder import exited, pod, server

from agonize.checks.catalog import CHECKS
from agonize.checks.judge import Judge, judge
from agonize.history.events import AnyEvent, Completed, Invoked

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
    "template-followed",
}
FROM_OPERATIONS = {
    "single-allocation",
    "allocation-stored",
    "allocation-kept",
    "allocation-acknowledged",
    "selector-matched",
    "ready-allocatable",
    "allocation-validated",
}
# Whether these find anything to judge depends on how far one watch is ahead of the other.
IN_SOME_ORDERS = {"lost-pod-noticed", "no-orphaned-pods"}
# What is kept up to a limit, made small enough for a short history to reach.
BOUNDS = {
    "allocation.ledger._UNGRANTED_KEPT": 2,
    "fleets.endings._FEW": 4,
    "intents._OWNERS_KEPT": 2,
    "intents._FLEET_PATCH_SECONDS": 100,
    "metrics._MOST_SERIES": 20,
    "autoscaling.stock._CHANGES": 8,
}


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


def new_fleets(user):
    while True:
        fleet = user.create_fleet(2)
        user.create_autoscaler(fleet, buffer(2))
        user.settle()
        play_matches(user, fleet)
        user.clean_up()
        yield


def one_fleet(user):
    fleet = user.create_fleet(2)
    user.create_autoscaler(fleet, buffer(2))
    user.settle()
    while True:
        play_matches(user, fleet)
        yield


def one_long_match(user):
    fleet = user.create_fleet(1)
    user.create_autoscaler(fleet, {"type": "Webhook", "webhook": {"service": user.create_stub("replicas/1")}})
    user.settle()
    user.watch(match := user.allocate(fleet))
    for number in itertools.count():
        user.allocate(fleet, {"gameServerState": "Allocated"})
        user.allocate(fleet)  # which is refused
        user.label(match, str(number))
        for difference in (1, -1):
            user.count(match, difference)
        user.read_metrics()
        yield


def blocks_after_each_round(story, rounds):
    """How many objects the interpreter holds, which is far quicker to ask than their size."""
    user = User(Cluster(random.Random(0)))
    ends = []
    for _ in itertools.islice(story(user), rounds):
        user.wait(40)
        user.store.random.seed(0)  # rounds that are alike leave as much behind
        ends.append(user.clock.now)
    lines = [(line["time"], msgspec.json.encode(line)) for line in recorded(user.store.log, random.Random(0), 0.001)]
    del user
    running, decode, blocks = Judge(CHECKS), msgspec.json.Decoder(AnyEvent).decode, []
    for _, chunk in itertools.groupby(lines, lambda line: bisect.bisect_left(ends, line[0])):
        for _, line in chunk:
            running.observe(decode(line))
        gc.collect()
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
        blocks.append(sys.getallocatedblocks())
    assert running.finish().violations == []
    return blocks


@pytest.mark.parametrize("story", [new_fleets, one_fleet, one_long_match])
def test_a_longer_history_takes_no_more_memory(story, monkeypatch):
    for bound, size in BOUNDS.items():
        monkeypatch.setattr(f"agonize.model.{bound}", size)

    blocks = blocks_after_each_round(story, 40)

    # After 20 rounds and after 40. Even the smallest event, kept once a round, would be over this.
    assert min(blocks[35:40]) - min(blocks[15:20]) < 20 * 6
