"""A bot in its cell, playing on a server of the test's own on loopback."""

import socket
import socketserver
import sys
import threading
from unittest.mock import Mock

import psutil
import pytest

from agonize.cluster.provider import connected, new_socket
from agonize.history.events import Target
from agonize.load.bot import Bot
from agonize.load.players import Untried, Visit

pytestmark = pytest.mark.cluster

PLAY = """
import os, socket, sys
line = socket.socket(type=socket.SOCK_{kind})
line.settimeout(2)
line.connect((sys.argv[1], int(os.environ["AGONIZE_PORT"])))
line.send(b"hi")
assert line.recv(9) == b"HI"
"""


class Shout(socketserver.BaseRequestHandler):
    def handle(self):
        if isinstance(self.request, tuple):
            self.request[1].sendto(self.request[0].upper(), self.client_address)
        else:
            self.request.sendall(self.request.recv(9).upper())


@pytest.fixture(params=["UDP", "TCP"])
def game(request):
    kind = socketserver.UDPServer if request.param == "UDP" else socketserver.TCPServer
    with kind(("127.0.0.1", 0), Shout) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield (*server.server_address, request.param)
        server.shutdown()


def played(route, then="", limit=30, plays=True):
    code = PLAY.format(kind="DGRAM" if route[2] == "UDP" else "STREAM") * plays + then
    bot = Bot(
        [sys.executable, "-c", code, "{address}"], limit, lambda *to: connected(new_socket(to[2]), *to[:2], to[3])
    )
    visit = Visit("load1-1", Target("GameServer", "demo", "a"), Mock(routes=lambda: {"game": route}), lambda: False)
    return bot(visit, threading.Event())


def test_a_bot_reaches_its_server_and_no_other_port(game):
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert played(game, f"assert socket.socket().connect_ex({other.getsockname()})") == ""


def test_a_bot_that_fails_gives_its_last_words(game):
    assert played(game, "sys.exit('kicked')") == "the bot exited with code 1: kicked"


def test_a_server_that_is_silent_fails_its_bot():
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        assert played((*silent.getsockname(), "UDP")) == "its server did not answer the bot"


def test_a_bot_that_never_tries_says_nothing_about_the_server():
    with pytest.raises(Untried, match="sent nothing to its server, and exited with code 1: usage"):
        played(("127.0.0.1", 7654, "UDP"), "raise SystemExit('usage')", plays=False)


def test_a_bot_that_is_still_starting_when_the_rehearsal_ends_is_not_at_fault():
    ending = threading.Event()
    threading.Timer(3.2, ending.set).start()
    visit = Visit("op", Target("GameServer", "demo"), Mock(routes=lambda: {"": ("", 7654, "UDP")}), lambda: False)

    with pytest.raises(Untried) as raised:
        Bot(["sleep", "60"], 60, Mock())(visit, ending)

    assert raised.value.args == ()


def test_a_bot_that_will_not_stop_is_killed_with_its_children():
    stubborn = "import os, signal, time; signal.signal(15, signal.SIG_IGN); os.fork() or os.setsid(); time.sleep(99)"

    with pytest.raises(Untried):
        played(("127.0.0.1", 7654, "UDP"), stubborn, limit=1, plays=False)

    assert [each for each in psutil.process_iter(["cmdline"]) if stubborn in (each.info["cmdline"] or ())] == []
