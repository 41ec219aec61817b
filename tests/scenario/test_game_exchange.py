"""Talking to a game that is slow to listen."""

import socket
from unittest.mock import MagicMock, Mock

import pytest

from agonize.scenario.game import exchange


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
