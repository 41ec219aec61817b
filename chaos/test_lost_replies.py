"""Faults that Agones is known to have once something else breaks. Each scenario only pulls the trigger."""

from contextlib import suppress

import pytest

from agonize import WaitFailed
from agonize.faults import LoseReplies, SidecarOf

pytestmark = [pytest.mark.pods(1), pytest.mark.component("sdk")]


@pytest.mark.gates(CountsAndLists=True)
@pytest.mark.known_fault("lost-reply-repeats-count")
def test_lost_reply_repeats_count(agones, chaos):
    server = agones.server(counters={"rooms": {"count": 0, "capacity": 10}}).ready()

    with chaos.inject(LoseReplies(SidecarOf(server))):
        server.game.count("rooms", +1)
        server.shows(status={"counters": {"rooms": {"count": 1}}})

    with suppress(WaitFailed):
        server.shows(status={"counters": {"rooms": {"count": 2}}}, timeout=15)


@pytest.mark.component("allocation")
@pytest.mark.known_fault("lost-reply-repeats-ready")
def test_lost_reply_repeats_ready(agones, chaos):
    server = agones.server(never_ready=True).listening()

    with chaos.inject(LoseReplies(SidecarOf(server))):
        server.game.ready()
        match = agones.allocate(server.ready())

    with suppress(WaitFailed):
        match.server.ready(timeout=15)
