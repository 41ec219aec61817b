"""Servers whose games stop working."""

import pytest

from agonize import GameSilent

pytestmark = pytest.mark.pods(1)

QUICK_CHECKS = {"health": {"initialDelaySeconds": 1, "periodSeconds": 2, "failureThreshold": 3}}


def test_server_that_stops_pinging_turns_unhealthy(agones):
    server = agones.server(spec=QUICK_CHECKS).ready()

    server.game.stop_health_pings()

    server.becomes("Unhealthy")
    assert not agones.try_allocate(server).allocated


def test_hung_game_turns_unhealthy(agones):
    server = agones.server(spec=QUICK_CHECKS).ready()

    server.game.hang()

    with pytest.raises(GameSilent):
        server.game.echo("anybody there?", timeout=1)
    server.becomes("Unhealthy")


def test_game_that_crashes_in_a_match_turns_unhealthy(agones):
    match = agones.allocate(agones.server().ready())

    match.server.game.exit(1)

    assert match.server.becomes("Unhealthy").states[-2:] == ["Allocated", "Unhealthy"]


def test_game_that_crashes_before_ready_turns_unhealthy(agones):
    if not agones.gates["SidecarContainers"]:
        pytest.skip("without SidecarContainers the game is restarted instead")

    server = agones.server(crash_before_ready=3).becomes("Unhealthy")

    assert "Ready" not in server.states
