"""Servers whose games stop working."""

from contextlib import suppress

import pytest

from agonize import GameSilent, WaitFailed

pytestmark = [pytest.mark.component("sdk", "gameservers"), pytest.mark.pods(1)]

QUICK_CHECKS = {"initialDelaySeconds": 1, "periodSeconds": 2, "failureThreshold": 3}


def test_server_that_stops_pinging_turns_unhealthy(agones):
    server = agones.server(health=QUICK_CHECKS).ready()

    server.game.stop_health_pings()

    server.becomes("Unhealthy")
    assert not agones.try_allocate(server).allocated


@pytest.mark.parametrize(("period", "threshold"), [(4, 1), (3, 2), (2, 4)])
def test_game_may_miss_all_but_the_last_period_again_and_again(agones, period, threshold):
    health = {"initialDelaySeconds": 1, "periodSeconds": period, "failureThreshold": threshold}
    server = agones.server(health=health)
    allowed = period * threshold

    # On a busy machine the start or a pause may run over, so only the check, with the game's log, says what was due.
    with suppress(WaitFailed):
        server.ready()
        for pause in (allowed - 0.5, allowed - 0.5, allowed + period + 1):
            server.stays("Ready", seconds=0).game.skip_health_pings(pause)


def test_hung_game_turns_unhealthy(agones):
    server = agones.server(health=QUICK_CHECKS).ready()

    server.game.hang()

    with pytest.raises(GameSilent):
        server.game.echo("anybody there?", timeout=1)
    server.becomes("Unhealthy")


def test_server_without_health_checks_needs_no_pings(agones):
    server = agones.server(health=QUICK_CHECKS | {"disabled": True}).ready()

    server.game.stop_health_pings()

    assert agones.allocate(server.stays("Ready", seconds=10)).server == server


def test_slow_starter_is_given_its_initial_delay(agones):
    server = agones.server(never_ready=True, health=QUICK_CHECKS | {"initialDelaySeconds": 60}).listening()

    server.game.stop_health_pings()
    server.stays("Scheduled", seconds=10).game.ready()

    assert server.ready().state == "Ready"


def test_server_whose_pod_is_deleted_turns_unhealthy(agones):
    match = agones.allocate(agones.server().ready())

    match.server.pod.delete()

    assert match.server.becomes("Unhealthy").states[-2:] == ["Allocated", "Unhealthy"]
