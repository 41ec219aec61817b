"""Scenarios that go wrong on purpose. test_flake_scenarios.py runs them with retries, and checks the outcome."""

import threading
from contextlib import ExitStack

import pytest
from playing_agones import move
from throttling import sidecars_throttled

from agonize.cluster.kube import PODS

pytestmark = pytest.mark.pods(1)


@pytest.fixture
def first(agones):
    return agones.attempt == 1


@pytest.fixture
def until_judged():
    with ExitStack() as held:
        yield held


def test_no_room_at_first(agones, first):
    vast = {"container": {"resources": {"requests": {"cpu": "10000"}}}}
    agones.server(**vast if first else {}).ready(timeout=10 if first else 90)


def test_steady(agones):
    agones.server().ready()


def test_unhealthy_at_first(agones, first):
    agones.server("same-name", crash_before_ready=first).ready()


@pytest.mark.time_limit(3)
def test_hangs(agones):
    threading.Event().wait()


def test_always_fails(agones):
    assert agones.attempt == 0


def test_violation_at_first(agones, first):
    server = agones.server().ready()
    if first:
        move(agones, server, "Unhealthy", "Ready")


def test_image_missing_at_first(agones, first):
    missing = {"image": "agonize.invalid/missing:1", "container": {"imagePullPolicy": "Never"}}
    agones.server(**missing if first else {}).ready(timeout=20 if first else 90)


# Those that run alone come last, or each would hold up the rest.
@pytest.mark.alone
def test_throttled_at_first(agones, first, until_judged):
    server = agones.server(never_ready=True).listening()
    server.game.caught_up()
    if first:
        until_judged.enter_context(sidecars_throttled(agones))
    server.game.ready()
    server.ready(timeout=4 if first else 90)


@pytest.mark.alone
def test_controller_removed_at_first(agones, first):
    kube = agones._workspace.kube
    if first:
        for pod in kube.items(PODS.path("agones-system"), labelSelector="agones.dev/role=controller"):
            kube.delete(PODS.path("agones-system", pod["metadata"]["name"]))
    agones.server().ready(timeout=1 if first else 90)
