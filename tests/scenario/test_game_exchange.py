"""Talking to a game that is slow to listen, or is not ours."""

import socket
from unittest.mock import MagicMock, Mock

import msgspec
import pytest

from agonize.history.objects import GameServer
from agonize.record.world import Tracked
from agonize.scenario.game import Game, exchange
from agonize.scenario.workspace import Refused


def test_refused_connection_is_tried_again():
    ours, games = socket.socketpair()
    with games:
        games.sendall(b"back\n")

        assert exchange(Mock(side_effect=[ConnectionRefusedError, ours]), "TCP", b"hello\n", timeout=60) == b"back\n"


def test_refused_datagram_is_sent_again():
    line = MagicMock()
    line.__enter__.return_value.recv.side_effect = [ConnectionRefusedError, b"back"]
    line.__exit__.return_value = False

    assert exchange(lambda timeout: line, "UDP", b"hello", timeout=60) == b"back"


def test_port_that_stays_closed_is_given_up_on():
    with pytest.raises(ConnectionRefusedError):
        exchange(Mock(side_effect=ConnectionRefusedError), "TCP", b"hello\n", timeout=0.1)


def game_that_answers(answer):
    """Somebody else's, over TCP."""
    ours, games = socket.socketpair()
    games.sendall(answer)
    workspace = MagicMock()
    workspace.cluster.connect.return_value = ours
    workspace.operations.perform.return_value.__exit__.return_value = False
    manifest = {
        "metadata": {"name": "a", "uid": "a", "resourceVersion": "1"},
        "spec": {"ports": [{"name": "game", "protocol": "TCP"}]},
        "status": {"ports": [{"name": "game", "port": 7000}]},
    }
    return Game(workspace, Tracked(msgspec.convert(manifest, GameServer), b"{}"), lambda: None), games


def test_any_bytes_go_to_any_game_and_its_answer_needs_no_end_of_line():
    game, games = game_that_answers(b"\xff\x01")
    with games:
        assert (game.send("hi"), games.recv(9)) == (b"\xff\x01", b"hi")


@pytest.mark.parametrize("answer", [b"ACK: hello\n", b"\xff\n", b"[]\n", b'{"id": 1, "do": "sdk"}\n'])
def test_a_command_to_another_image_says_so(answer):
    game, games = game_that_answers(answer)
    with games, pytest.raises(Refused, match="only the built-in game takes commands"):
        game.ready()
