"""One GameServer, from creation to its end."""

import pytest

from agonize import Refused

pytestmark = pytest.mark.pods(1)


@pytest.mark.parametrize("protocol", ["UDP", "TCP"])
def test_server_becomes_ready_and_answers_on_its_host_port(agones, protocol):
    server = agones.server(protocol=protocol).ready()

    assert server.game.echo("hello", over=protocol) == "hello"


def test_server_is_not_ready_until_its_game_says_so(agones):
    server = agones.server(never_ready=True).listening()
    # A write takes as long to land as a Ready would, so once it has, no Ready is on its way.
    server.game.reserve(seconds=0)
    assert "Ready" not in server.becomes("Reserved").states

    server.game.ready()

    assert agones.allocate(server.ready()).server == server


def test_slow_starter_answers_over_both_protocols(agones):
    game = agones.server(ready_after=2, protocol="TCPUDP").ready().game

    assert [game.echo("at last", over="TCP"), game.echo("at last", over="UDP")] == ["at last", "at last"]


def test_game_allocates_itself(agones):
    server = agones.server().ready()

    server.game.allocate()

    server.becomes("Allocated")
    assert agones.try_allocate(server).state == "UnAllocated"


def test_reserve_expires(agones):
    server = agones.server().ready()

    server.game.reserve(seconds=2)

    server.becomes("Reserved").becomes("Ready")
    assert server.states[-3:] == ["Reserved", "RequestReady", "Ready"]
    assert agones.allocate(server).server == server


def test_shutdown_removes_the_server(agones):
    server = agones.server().ready()

    server.game.shutdown()

    assert server.gone().states[-2:] == ["Ready", "Shutdown"]


def test_game_shuts_down_after_its_match(agones):
    match = agones.allocate(agones.server(shutdown_after=1).ready())

    assert match.server.gone().states[-2:] == ["Allocated", "Shutdown"]


def test_dynamic_port_with_a_fixed_host_port_is_refused(agones):
    with pytest.raises(Refused, match="HostPort cannot be specified"):
        agones.server(spec={"ports": [{"portPolicy": "Dynamic", "containerPort": 7654, "hostPort": 7777}]})
