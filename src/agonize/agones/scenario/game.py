"""The remote control of the game in a server's Pod. `docs/game-server.md` has the protocol."""

import secrets
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from agonize.agones.recording.world import Tracked
from agonize.agones.resources import GAME_SERVERS
from agonize.agones.scenario.workspace import Refused, WaitFailed, Workspace
from agonize.cluster.kube import Json
from agonize.cluster.provider import Transport
from agonize.history import objects

__tracebackhide__ = True

REPLY_LIMIT = 20.0
_RESEND_EVERY = 0.5


class GameSilent(WaitFailed):
    """The game did not answer on its host port."""


class Game:
    """Every command goes to the server's host port, as a player's traffic would."""

    def __init__(
        self, workspace: Workspace, server: Tracked[objects.GameServer], before_acting: Callable[[], None]
    ) -> None:
        self._workspace = workspace
        self._server = server
        self._before_acting = before_acting

    def echo(self, text: str, *, over: Transport | None = None, timeout: float = REPLY_LIMIT) -> str:
        return str(self._send({"do": "echo", "text": text}, over, timeout)["text"])

    def sdk(self, method: str, path: str, body: Any = None) -> Any:
        """Have the game call any route of the REST SDK, and return the decoded reply."""
        reply = self._act({"do": "sdk", "method": method.upper(), "path": path, "body": body})
        if reply["status"] != 200 or reply["error"]:
            complaint = reply["error"] or f"{reply['status']} {reply['reply']}"
            raise Refused(f"{method} {path} failed in {self._server.view.metadata.name}: {complaint}")
        return reply["reply"]

    def ready(self) -> None:
        self.sdk("POST", "/ready", {})

    def allocate(self) -> None:
        self.sdk("POST", "/allocate", {})

    def reserve(self, seconds: int) -> None:
        """Zero reserves it for ever."""
        self.sdk("POST", "/reserve", {"seconds": seconds})

    def shutdown(self) -> None:
        self.sdk("POST", "/shutdown", {})

    def stop_health_pings(self) -> None:
        self._act({"do": "health", "on": False})

    def exit(self, code: int) -> None:
        self._act({"do": "exit", "code": code})

    def hang(self) -> None:
        """Stay alive, but stop answering, pinging and heeding SIGTERM."""
        self._act({"do": "hang"})

    def _act(self, command: Json) -> Json:
        self._before_acting()
        return self._send(command, None, REPLY_LIMIT)

    def _send(self, command: Json, over: Transport | None, timeout: float) -> Json:
        server = self._server.view
        name = server.metadata.name
        transport, port = self._route(over)
        request = msgspec.json.encode({"id": secrets.token_hex(8), **command}) + b"\n"
        with self._workspace.operations.perform(
            "game", self._workspace.target(GAME_SERVERS, server), command
        ) as ending:
            try:
                with self._workspace.cluster.connect(server.status.address, port, transport, timeout) as line:
                    answer = _over_udp(line, request, timeout) if transport == "UDP" else _over_tcp(line, request)
            except OSError as error:
                place = f"{server.status.address}:{port} over {transport}"
                raise GameSilent(f"The game of {name} did not answer {command['do']} at {place}: {error}") from None
            reply = ending.result = msgspec.json.decode(answer, type=Json)
            if "refused" in reply:
                ending.outcome = "failed"
        if "refused" in reply:
            raise Refused(f"The game of {name} refused {command}: {reply['refused']}")
        return reply

    def _route(self, over: Transport | None) -> tuple[Transport, int]:
        server = self._server.view
        if self._server.gone:
            # Its port may belong to another test's game by now.
            raise GameSilent(f"{server.metadata.name} is gone, and its game with it")
        numbers = {port.name: port.port for port in server.status.ports or ()}
        for port in server.spec.ports or ():
            if port.name in numbers and over in (None, port.protocol):
                return "TCP" if port.protocol == "TCP" else "UDP", numbers[port.name]
        raise GameSilent(f"{server.metadata.name} is {server.status.state} and has no {over or 'host'} port")


def _over_udp(line: socket.socket, request: bytes, timeout: float) -> bytes:
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0:
        line.settimeout(min(left, _RESEND_EVERY))
        line.send(request)
        with suppress(TimeoutError):
            return line.recv(1 << 16)
    raise TimeoutError(f"silent for {timeout:g} s")


def _over_tcp(line: socket.socket, request: bytes) -> bytes:
    line.sendall(request)
    with line.makefile("rb") as replies:
        if answer := replies.readline():
            return answer
    raise ConnectionResetError("it closed the connection")
