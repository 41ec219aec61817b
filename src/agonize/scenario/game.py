"""The remote control of the game in a server's Pod. `docs/reference/game-server.md` has the protocol."""

import secrets
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from agonize.cluster.kube import GAME_SERVERS, Json
from agonize.cluster.progress import wait_out
from agonize.cluster.provider import Transport
from agonize.history import objects
from agonize.record.watch import GAME_CONTAINER_LABEL
from agonize.record.world import Tracked
from agonize.scenario.workspace import Goal, Refused, WaitFailed, Workspace

__tracebackhide__ = True

REPLY_LIMIT = 20.0
_RESEND_EVERY = 0.5
_REDIAL_EVERY = 0.05
_READ_SERVER = {"do": "sdk", "method": "GET", "path": "/gameserver"}


class GameSilent(WaitFailed):
    """The game did not answer on its host port."""


def takes_commands(workspace: Workspace, server: objects.GameServer) -> bool:
    """Whether the built-in game runs in it, where it can be reached."""
    pod = workspace.read(lambda: workspace.world.pod_of(server))
    is_ours = pod is not None and GAME_CONTAINER_LABEL in pod.metadata.labels
    return is_ours and bool(server.status.ports) and not workspace.simulated


class Game:
    """Every command goes to the server's host port, as a player's traffic would."""

    def __init__(
        self, workspace: Workspace, server: Tracked[objects.GameServer], before_acting: Callable[[], None]
    ) -> None:
        self._workspace = workspace
        self._server = server
        self._before_acting = before_acting

    def echo(
        self, text: str, *, over: Transport | None = None, port: str | None = None, timeout: float = REPLY_LIMIT
    ) -> str:
        """Through the first port, or the first of that transport or that name."""
        return str(self._send({"do": "echo", "text": text}, self._route(over, port), timeout)["text"])

    def send(
        self, data: bytes | str, *, over: Transport | None = None, port: str | None = None, timeout: float = REPLY_LIMIT
    ) -> bytes:
        """Send any game these bytes, and return the first that come back. It is not recorded.

        A datagram is sent again every half second until it is answered.
        """
        route = self._route(over, port)
        connect, request = (
            partial(self._workspace.cluster.connect, *route),
            data.encode() if isinstance(data, str) else data,
        )
        try:
            return exchange(connect, route[2], request, timeout, self._require_there, whole_line=False)
        except OSError as error:
            raise self._silent("a player", route, error) from None

    def routes(self) -> dict[str, tuple[str, int, Transport]]:
        """The address, number and transport of each of its ports, by name."""
        return {each.name: self._route(name=each.name) for each in self._server.view.status.ports or ()}

    def answers(self, timeout: float = 2) -> bool:
        """Whether an echo comes back in time. Unlike a command, it is not recorded."""
        try:
            self._exchange({"do": "echo", "text": ""}, self._route(), timeout)
        except (OSError, GameSilent):
            return False
        return True

    def sdk(self, method: str, path: str, body: Any = None) -> Any:
        """Have the game call any route of the REST SDK, and return the decoded reply."""
        command = {"do": "sdk", "method": method.upper(), "path": path, "body": body}
        return self._reply_in(self._act(command), f"{method} {path}")

    def calls(self, *calls: tuple[str, str, Any], times: int = 1, at_once: bool = False) -> list[Any]:
        """Have it make these calls of `sdk` with no pause between them, or all at the same time, so many `times`.

        Returns each reply, or None for a call that was refused or not answered.
        """
        requests = [{"method": method.upper(), "path": path, "body": body} for method, path, body in calls * times]
        reply = self._act({"do": "calls", "calls": requests, "at_once": at_once})
        if "results" not in reply:
            raise Refused(f"The game of {self._server.view.metadata.name} made its calls, but {reply['error']}")
        return [each["reply"] if each["status"] == 200 else None for each in reply["results"]]

    def watch(self, messages: int | None = None, *, websocket: bool = False) -> Any:
        """Have it open one more watch on its GameServer, and return the first message. It logs up to so many."""
        return self._reply_in(self._act({"do": "watch", "messages": messages, "websocket": websocket}), "The watch")

    def caught_up(self) -> None:
        """Wait until the sidecar's own copy of the GameServer is as new as ours."""
        generation = self._server.view.metadata.generation

        def behind() -> str | None:
            seen = int(self._send(_READ_SERVER, self._route(), REPLY_LIMIT)["reply"]["object_meta"]["generation"])
            return f"generation {seen} of {generation}" if seen < generation else None

        wait_out(behind, f"the sidecar of {self._server.view.metadata.name} to catch up", REPLY_LIMIT, interval=0.05)

    def ready(self) -> None:
        self.sdk("POST", "/ready", {})

    def allocate(self) -> None:
        self.sdk("POST", "/allocate", {})

    def reserve(self, seconds: int) -> None:
        """Zero reserves it for ever."""
        self.sdk("POST", "/reserve", {"seconds": seconds})

    def shutdown(self) -> None:
        self.sdk("POST", "/shutdown", {})

    def set_label(self, key: str, value: str) -> None:
        """The sidecar puts `agones.dev/sdk-` before the key."""
        self.sdk("PUT", "/metadata/label", {"key": key, "value": value})

    def set_annotation(self, key: str, value: str) -> None:
        self.sdk("PUT", "/metadata/annotation", {"key": key, "value": value})

    def count(self, counter: str, difference: int) -> None:
        self.sdk("PATCH", f"/v1beta1/counters/{counter}", {"countDiff": difference})

    def add_value(self, name: str, value: str) -> None:
        self.sdk("POST", f"/v1beta1/lists/{name}:addValue", {"value": value})

    def remove_value(self, name: str, value: str) -> None:
        self.sdk("POST", f"/v1beta1/lists/{name}:removeValue", {"value": value})

    def stop_health_pings(self) -> None:
        self._act({"do": "health", "on": False})

    def skip_health_pings(self, seconds: float) -> None:
        """Send none for this long, and return once they go on."""
        self._act({"do": "skip", "seconds": seconds}, REPLY_LIMIT + seconds)

    def exit(self, code: int) -> None:
        self._act({"do": "exit", "code": code})

    def hang(self) -> None:
        """Stay alive, but stop answering, pinging and heeding SIGTERM."""
        self._act({"do": "hang"})

    def _reply_in(self, answer: Json, call: str) -> Any:
        if answer["status"] != 200 or answer["error"]:
            complaint = answer["error"] or f"{answer['status']} {answer['reply']}"
            raise Refused(f"{call} failed in {self._server.view.metadata.name}: {complaint}")
        return answer["reply"]

    def _act(self, command: Json, timeout: float = REPLY_LIMIT) -> Json:
        self._before_acting()
        return self._send(command, self._route(), timeout)

    def _send(self, command: Json, route: tuple[str, int, Transport], timeout: float) -> Json:
        server = self._server.view
        name = server.metadata.name
        with self._workspace.operations.perform(
            "game", self._workspace.target(GAME_SERVERS, server), command
        ) as ending:
            try:
                answer = self._exchange(command, route, timeout)
            except OSError as error:
                raise self._silent(command["do"], route, error, self._unless_ours()) from None
            reply = ending.result = _as_a_reply(answer)
            if not reply or "refused" in reply:
                ending.outcome = "failed"
        if not reply:
            raise Refused(f"The game of {name} answered {command['do']} with {answer[:60]!r}.{self._unless_ours()}")
        if "refused" in reply:
            raise Refused(f"The game of {name} refused {command}: {reply['refused']}")
        return reply

    def _silent(self, what: str, route: tuple[str, int, Transport], error: OSError, hint: str = "") -> GameSilent:
        name, place = self._server.view.metadata.name, "{}:{} over {}".format(*route)
        return GameSilent(f"The game of {name} did not answer {what} at {place}: {error}{'.' * bool(hint)}{hint}")

    def _unless_ours(self) -> str:
        if GAME_CONTAINER_LABEL in (self._server.view.spec.template.metadata.labels or ()):
            return ""
        return " It runs another image, and only the built-in game takes commands. Talk to it with `game.send`."

    def _exchange(self, command: Json, route: tuple[str, int, Transport], timeout: float) -> bytes:
        request = msgspec.json.encode({"id": secrets.token_hex(8), **command}) + b"\n"
        connect = partial(self._workspace.cluster.connect, *route)
        return exchange(connect, route[2], request, timeout, self._require_there)

    def _require_there(self) -> None:
        """Or its port may belong to another test's game by now."""
        if self._server.gone:
            raise GameSilent(f"{self._server.view.metadata.name} is gone, and its game with it")
        self._workspace.recorder.raise_if_failed()  # nothing would show it going

    def _route(self, over: Transport | None = None, name: str | None = None) -> tuple[str, int, Transport]:
        self._require_there()
        server = self._server.view
        numbers = {port.name: port.port for port in server.status.ports or ()}
        for port in server.spec.ports or ():
            if port.name in numbers and over in (None, port.protocol) and name in (None, port.name):
                address = self._pod_address() if port.port_policy == "None" else self._node_address()
                return address, numbers[port.name], "TCP" if port.protocol == "TCP" else "UDP"
        raise GameSilent(f"{server.metadata.name} is {server.status.state} and has no {name or over or 'game'} port")

    def _node_address(self) -> str:
        """A cloud's firewall may stand between a Pod and a node's public address."""
        inner = [] if self._workspace.cluster.owned else self._addresses("InternalIP")
        return inner[0] if inner else self._server.view.status.address

    def _addresses(self, kind: str) -> list[str]:
        addresses = self._server.manifest["status"].get("addresses") or ()
        return [each["address"] for each in addresses if each["type"] == kind]

    def _pod_address(self) -> str:
        found = partial(self._addresses, "PodIP")
        name = self._server.view.metadata.name
        self._workspace.wait(
            Goal(f"{name} to show its Pod's address", found, lambda: "only its node's", subject=self._server)
        )
        return found()[0]


def _as_a_reply(answer: bytes) -> Json:
    """Empty if it is none of the built-in game's. Another game may well echo the command."""
    with suppress(ValueError, RecursionError):
        reply = msgspec.json.decode(answer, type=Json)
        if "id" in reply and "do" not in reply:
            return reply
    return {}


def exchange(
    connect: Callable[[float], socket.socket],
    transport: Transport,
    request: bytes,
    timeout: float,
    before_resending: Callable[[], None] = lambda: None,
    whole_line: bool = True,
) -> bytes:
    """The kubelet calls a container running before its game listens, so a closed port is tried again."""
    deadline = time.monotonic() + timeout
    while True:
        left = max(deadline - time.monotonic(), _REDIAL_EVERY)
        try:
            with connect(left) as line:
                if transport == "UDP":
                    return _over_udp(line, request, left, before_resending)
                return _over_tcp(line, request, whole_line)
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(_REDIAL_EVERY)
            before_resending()


def _over_udp(line: socket.socket, request: bytes, timeout: float, before_resending: Callable[[], None]) -> bytes:
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0:
        line.settimeout(min(left, _RESEND_EVERY))
        line.send(request)
        with suppress(TimeoutError):
            return line.recv(1 << 16)
        before_resending()
    raise TimeoutError("no reply in time")


def _over_tcp(line: socket.socket, request: bytes, whole_line: bool) -> bytes:
    line.sendall(request)
    with line.makefile("rb") as replies:
        if answer := replies.readline() if whole_line else replies.read1():
            return answer
    raise ConnectionResetError("it closed the connection")
