"""The relay's two ends, on loopback."""

import socket
import threading

import pytest

from agonize.cluster.relay import server
from agonize.cluster.relay.pod import connect_through


@pytest.fixture
def connect():
    with server.Server(0) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,)).start()
        yield lambda to, transport: connect_through(socket.create_connection(relay.server_address), *to, transport, 10)
        relay.shutdown()


@pytest.fixture
def game():
    with socket.socket(type=socket.SOCK_DGRAM) as game:
        game.bind(("127.0.0.1", 0))
        yield game


def test_datagrams_keep_their_bounds_both_ways(connect, game):
    sent = [b"one", b"", b"x" * 9000]

    with connect(game.getsockname(), "UDP") as line:
        for datagram in sent:
            line.send(datagram)
        for _ in sent:
            game.sendto(*game.recvfrom(1 << 16))

        assert [line.recv(1 << 16) for _ in sent] == sent


def test_closed_udp_port_is_told_of(connect, game):
    game.connect(game.getsockname())  # so that it takes nobody else's datagrams

    with connect(game.getsockname(), "UDP") as line:
        line.send(b"anybody?")
        with pytest.raises(ConnectionRefusedError):
            line.recv(99)


def test_time_out_in_mid_datagram_loses_nothing():
    near, far = socket.socketpair()
    far.sendall(server.CONNECTED + server.framed(b"whole")[:4])

    with far, connect_through(near, "127.0.0.1", 1, "UDP", timeout=0.01) as line:
        with pytest.raises(TimeoutError):
            line.recv(99)
        far.sendall(server.framed(b"whole")[4:])
        assert line.recv(99) == b"whole"


def test_tcp_passes_on_the_last_words_and_the_end(connect):
    with socket.create_server(("127.0.0.1", 0)) as listener, connect(listener.getsockname(), "TCP") as line:
        with listener.accept()[0] as far:
            far.sendall(b"goodbye")

        assert (line.recv(99), line.recv(99)) == (b"goodbye", b"")
