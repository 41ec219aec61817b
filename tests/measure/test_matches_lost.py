"""Matches of at least 5 s. Each step of these histories takes a tenth of a second."""

import pytest
from history_builder import complete, deleted, history, patch_state, wait
from pod_builder import exited, pod, server

from agonize.measure.matches import Matches

PLAYING = server("Allocated", op="first"), pod()
EVICTED = pod(deleting=True, conditions=[{"type": "DisruptionTarget", "status": "True"}])
STOPPED = pod(deleting=True, game=exited(0))
NODE = [{"kind": "Node", "name": "node-1"}]
KILL = {"type": "fault", "fault": "f", "name": "x", "action": "kill", "via": "native", "victims": NODE}
ENDED = patch_state("Shutdown"), complete("patch"), server("Shutdown")


def by_the_game(state):
    return server(state, op="first", by="sdk-server")


def observed(*steps):
    matches = Matches(5)
    for event in history(*steps):
        matches.observe(event)
    return matches


CASES = {
    "Ready too soon": ([wait(1), by_the_game("RequestReady")], "its server returned to Ready"),
    "Shutdown too soon": ([wait(1), by_the_game("Shutdown")], "its game shut down"),
    "scaled down": ([server("Shutdown", by="controller")], "its server was shut down"),
    "Ready in time": ([wait(5), by_the_game("RequestReady")], None),
    "a clean exit in time": ([wait(5), pod(game=exited(0)), server("Unhealthy")], None),
    "a clean exit too soon": ([pod(game=exited(0)), server("Shutdown")], "its game exited with code 0"),
    "a late crash": ([wait(9), pod(game=exited(3)), server("Unhealthy")], "its game exited with code 3"),
    "Unhealthy": ([server("Unhealthy")], "its server turned Unhealthy"),
    "deleted": ([deleted(server("Allocated"))], "its server was deleted"),
    "ended by the harness": ([*ENDED, deleted(server("Shutdown"))], None),
    "evicted": ([EVICTED, pod(deleting=True, game=exited(0))], "its Pod was evicted"),
    "ended before the kubelet could tell": ([wait(4), EVICTED, *ENDED, STOPPED], "its Pod was evicted"),
    "ended just after its eviction, and still there": ([wait(4), EVICTED, *ENDED, wait(5), STOPPED], None),
    "shut down by its game soon after": ([wait(9), EVICTED, wait(2), by_the_game("Shutdown")], None),
    "shut down by its game at the signal": ([wait(9), EVICTED, by_the_game("Shutdown")], "its Pod was evicted"),
    "still playing": ([EVICTED, wait(4)], None),
    "played on through its eviction": ([EVICTED, wait(5), *ENDED], None),
    "played on and ended itself": ([EVICTED, wait(5), pod(deleting=True, game=exited(0))], None),
    "its node was killed": ([KILL, wait(5), *ENDED], "its node was lost"),
}


@pytest.mark.parametrize(("steps", "how"), CASES.values(), ids=CASES)
def test_a_match_is_lost_if_it_ends_early_for_any_reason(steps, how):
    matches = observed(*PLAYING, *steps)

    assert [each.how for each in matches.lost_since(0)] == [how] * bool(how)
    assert matches.lost_since(100) == []


def test_each_session_that_was_still_on_counts():
    joins = wait(6), server("Allocated", op="second"), server("Allocated", op="third")
    matches = observed(*PLAYING, *joins, by_the_game("Shutdown"))

    assert list(map(matches.sessions_lost, matches.lost_since(0))) == [2]


def test_a_player_who_is_sent_to_a_dead_server_never_had_a_match_to_lose():
    assert observed(server("Ready"), KILL, server("Allocated", op="x"), server("Unhealthy")).lost_since(0) == []
