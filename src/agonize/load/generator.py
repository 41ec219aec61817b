"""Locust's processes, as the harness sees them."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from agonize.cluster.commands import BackgroundProcess, Command
from agonize.load.messages import Order, RequestReport, WorkerSetup

# Where a master waits for workers of other machines, which come through a tunnel.
MASTER_PORT = 5557
LOCUST = [sys.executable, "-P", "-m", "agonize.load.locustfile"]

_decode = msgspec.json.Decoder(list[RequestReport]).decode


@dataclass(frozen=True)
class Crew:
    """Who sends a load. One worker alone needs no master."""

    local: int = 1
    remote: int = 0
    inside: Callable[[Command], Command] = list


class Generator:
    def __init__(self, crew: Crew, setup: WorkerSetup, logs: Path, name: str) -> None:
        self.processes: dict[str, BackgroundProcess] = {}
        self._channel, theirs = socket.socketpair()
        self._closing = threading.Lock()
        env = _environment()

        def start(role: str, *options: str, channel: int | None = None) -> None:
            command = crew.inside([*LOCUST, *options])
            self.processes[role] = BackgroundProcess(command, logs / f"{name}-locust-{role}.log", env, channel)

        try:
            with theirs:
                leading = f"--channel={theirs.fileno()}"
                if (crew.local, crew.remote) == (1, 0):
                    start("process", leading, channel=theirs.fileno())
                else:
                    port = f"--port={MASTER_PORT if crew.remote else _free_port()}"
                    start("master", leading, port, f"--workers={crew.local + crew.remote}", channel=theirs.fileno())
                    for number in range(1, crew.local + 1):
                        start(f"worker-{number}", port)
            self._send(setup)
        except BaseException:
            self.close()
            raise

    def order(self, orders: list[Order]) -> None:
        self._send(orders)

    def reports(self) -> Iterator[list[RequestReport]]:
        """Until it is closed. The first list is empty, and comes when every worker is ready."""
        with suppress(OSError), self._channel, self._channel.makefile("rb") as lines:
            yield from (_decode(line) for line in lines if line.endswith(b"\n"))

    def casualty(self) -> str | None:
        ended = (f"{role} ended with {each.last_words()}" for role, each in self.processes.items() if each.ended)
        return next(ended, None)

    def close(self) -> None:
        with self._closing:
            for process in self.processes.values():
                process.close()

    def _send(self, message: object) -> None:
        with suppress(OSError):  # `casualty` tells why
            self._channel.sendall(msgspec.json.encode(message) + b"\n")


def serve_as_worker() -> None:
    """Each load has a master of its own, and a worker ends with its master."""
    sys.stderr.write(f"Waiting for loads from 127.0.0.1:{MASTER_PORT}\n")
    while True:
        subprocess.run([*LOCUST, f"--port={MASTER_PORT}"], env=_environment(), check=False)
        time.sleep(1)


def _environment() -> dict[str, str]:
    """Without the settings that a user has for their own Locust, one of which turns gevent's patches off."""
    return {key: value for key, value in os.environ.items() if not key.startswith("LOCUST_")}


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
