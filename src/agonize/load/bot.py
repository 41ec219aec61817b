"""A studio's own bot as the player of a match. It reaches that server's game ports, and nothing else."""

import math
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import IO

from agonize.cluster.commands import Command, failing_as, run
from agonize.cluster.provider import Transport
from agonize.errors import BadInput, RelayDown, Unavailable
from agonize.load.players import Untried, Visit
from agonize.report.words import one_line
from agonize.scenario.game import GameSilent

Connect = Callable[[str, int, Transport, float], socket.socket]

_CELL = [sys.executable, "-I", "-S", str(Path(__file__).with_name("bot_cell.py"))]
_ADDRESS = "127.0.0.1"
_FIELD = re.compile(r"\{(address|server|player|port(?::[^{}]+)?)\}")
_LOOK_EVERY = 0.2
_CONNECT_LIMIT = 3.0
# A server that had less time than this to answer may be well.
_FAIR_CHANCE = 3.0
_KILL_AFTER = 5.0
_MOST_CONNECTIONS = 64
_CHUNK = 1 << 16


def _isolated(*command: str) -> list[str]:
    as_a_user = ["--user", "--map-root-user"] * (os.geteuid() != 0)
    return ["unshare", *as_a_user, "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "--", *command]


def require_runnable(command: Command) -> None:
    if not command or not shutil.which(command[0]):
        raise BadInput(f"--player: there is no program {str(command[0]) if command else ''!r} to run.")
    need = "--player keeps each bot in a network namespace of its own, and cannot make one here"
    with failing_as(Unavailable, need, "Run as root on Linux, or allow user namespaces. --probe needs neither."):
        run(_isolated("true"), timeout=10)


class Bot:
    """It is stopped after `limit` seconds, or when its server is no longer Allocated."""

    def __init__(self, command: Sequence[str], limit: float, connect: Connect) -> None:
        self._command, self._limit, self._connect = command, limit, connect

    def __call__(self, visit: Visit, ending: threading.Event) -> str:
        try:
            routes = visit.game.routes()
        except GameSilent:
            raise Untried from None
        if not routes:
            raise Untried("the Fleet's servers have no port")
        began, output = time.monotonic(), bytearray()
        with closing(_Wires(self._connect)) as wires:
            status = self._run(visit, routes, wires, output, ending)
        said = one_line(output.decode(errors="replace").strip().rpartition("\n")[2], 160)
        exited = f"exited with code {status}" + f": {said}" * bool(said)
        was_cut_short = status is None and time.monotonic() - began < max(self._limit, _FAIR_CHANCE)
        if wires.relay_failed or (was_cut_short and not wires.answered and wires.waited() < _FAIR_CHANCE):
            raise Untried
        if wires.tried_since is None:
            raise Untried(f"the bot sent nothing to its server, and {'was stopped' if status is None else exited}")
        if not wires.answered:
            return "its server did not answer the bot"
        return f"the bot {exited}" if status and not visit.is_over() else ""

    def _run(
        self,
        visit: Visit,
        routes: dict[str, tuple[str, int, Transport]],
        wires: "_Wires",
        output: bytearray,
        ending: threading.Event,
    ) -> int | None:
        """Its exit status, or None if it had to be stopped."""
        fields = {f"port:{name}": str(port) for name, (_, port, _) in routes.items()}
        fields |= {"address": _ADDRESS, "port": next(iter(fields.values()))}
        fields |= {"server": visit.server.name, "player": visit.operation}
        words = [_FIELD.sub(lambda found: fields.get(found[1], found[0]), each) for each in self._command]
        variables = {f"AGONIZE_{name.upper()}": value for name, value in fields.items() if ":" not in name}
        targets = list(dict.fromkeys(routes.values()))
        channel, theirs = socket.socketpair()
        with theirs:
            ports = ",".join(f"{transport}:{port}" for _, port, transport in targets)
            process = subprocess.Popen(
                _isolated(*_CELL, str(theirs.fileno()), ports, *words),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=os.environ | variables,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        reader = _spawn(_keep_the_end, process.stdout, output)
        deadline = time.monotonic() + self._limit
        with process, ExitStack() as stopping:
            stopping.callback(reader.join)
            stopping.callback(_stop, process, channel)
            for descriptor, target in zip(socket.recv_fds(channel, 1, len(targets))[1], targets, strict=False):
                wires.carry(socket.socket(fileno=descriptor), *target)
            while process.poll() is None and time.monotonic() < deadline and not visit.is_over():
                if ending.wait(_LOOK_EVERY):
                    break
            return process.poll()


def _stop(process: "subprocess.Popen[bytes]", channel: socket.socket) -> None:
    channel.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_KILL_AFTER)
    process.kill()


def _keep_the_end(stream: IO[bytes], kept: bytearray) -> None:
    while chunk := os.read(stream.fileno(), _CHUNK):
        kept[:] = (kept + chunk)[-_CHUNK:]


def _spawn(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


class _Wires:
    """Carries traffic between the ports in a bot's cell and those of its server, as agonize's own players connect."""

    def __init__(self, connect: Connect) -> None:
        self.answered = self.relay_failed = False
        self.tried_since: float | None = None
        self._closed_at = math.inf
        self._connect = connect
        self._closed = threading.Event()
        self._room = threading.BoundedSemaphore(_MOST_CONNECTIONS)

    def carry(self, near: socket.socket, address: str, port: int, transport: Transport) -> None:
        near.settimeout(_LOOK_EVERY)
        dial = partial(self._dial, address, port, transport)
        _spawn(self._carry_datagrams if transport == "UDP" else self._accept, near, dial)

    def close(self) -> None:
        self._closed_at = time.monotonic()
        self._closed.set()

    def waited(self) -> float:
        """From the bot's first try until the wires were closed."""
        return 0 if self.tried_since is None else self._closed_at - self.tried_since

    def _dial(self, address: str, port: int, transport: Transport) -> socket.socket | None:
        self.tried_since = self.tried_since or time.monotonic()
        try:
            far = self._connect(address, port, transport, _CONNECT_LIMIT)
        except (OSError, RelayDown) as error:
            self.relay_failed |= isinstance(error, RelayDown)
            return None
        far.settimeout(_LOOK_EVERY)
        return far

    def _carry_datagrams(self, near: socket.socket, dial: Callable[[], socket.socket | None]) -> None:
        lines: dict[object, socket.socket] = {}
        with near, ExitStack() as opened:
            while not self._closed.is_set():
                with suppress(OSError):
                    datagram, client = near.recvfrom(_CHUNK)
                    if client not in lines and len(lines) < _MOST_CONNECTIONS and (far := dial()):
                        lines[client] = opened.enter_context(far)
                        _spawn(self._answer_datagrams, far, near, client)
                    if client in lines:
                        lines[client].send(datagram)

    def _answer_datagrams(self, far: socket.socket, near: socket.socket, client: tuple[str, int]) -> None:
        with suppress(OSError):
            while not self._closed.is_set():
                with suppress(TimeoutError, ConnectionRefusedError):
                    datagram = far.recv(_CHUNK)
                    self.answered = True
                    near.sendto(datagram, client)

    def _accept(self, listener: socket.socket, dial: Callable[[], socket.socket | None]) -> None:
        with listener:
            while not self._closed.is_set():
                with suppress(OSError):
                    _spawn(self._carry_stream, listener.accept()[0], dial)

    def _carry_stream(self, near: socket.socket, dial: Callable[[], socket.socket | None]) -> None:
        with near, self._room:
            if far := dial():
                near.settimeout(_LOOK_EVERY)
                with far:
                    sending = _spawn(self._copy, near, far, False)
                    self._copy(far, near, True)
                    sending.join()

    def _copy(self, source: socket.socket, sink: socket.socket, from_server: bool) -> None:
        unsent = b""
        with suppress(OSError):
            while not self._closed.is_set():
                with suppress(TimeoutError):
                    if not (unsent := unsent or source.recv(_CHUNK)):
                        break
                    self.answered |= from_server
                    unsent = unsent[sink.send(unsent) :]
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
