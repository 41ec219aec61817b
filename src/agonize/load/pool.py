"""A load worker's connections to Agones."""

import errno
import socket
import time
from contextlib import suppress

import gevent

from agonize.cluster.endpoint import Endpoint
from agonize.load.messages import DEADLINE
from agonize.measure.allocations import UNSENT
from agonize.scenario.allocator.connection import NO_REPLY, Connection, connect
from agonize.scenario.allocator.replies import AllocationReply, no_server

_OUR_OWN_LIMITS = (errno.EMFILE, errno.ENFILE, errno.EADDRNOTAVAIL, errno.ENOBUFS)
# A gateway may silently have forgotten one that was idle for longer.
_IDLE_LIMIT = 20.0


class ConnectionPool:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._idle: list[tuple[float, Connection]] = []

    def warm_up(self, count: int) -> None:
        """A failure here will show in the first request."""
        with suppress(OSError), gevent.Timeout(DEADLINE, TimeoutError):
            for _ in range(count):
                self._idle.append((time.monotonic(), connect(self._endpoint, self._dial)))

    def allocate(self, body: bytes) -> AllocationReply:
        connection = None
        try:
            with gevent.Timeout(DEADLINE, TimeoutError(f"no answer in {DEADLINE:g} s")):
                connection = self._take() or connect(self._endpoint, self._dial)
                reply = connection.allocate(body)
        except NO_REPLY as error:
            if connection:
                connection.close()
            elif isinstance(error, OSError) and error.errno in _OUR_OWN_LIMITS:
                raise  # it ends the worker, and so the load is inconclusive
            return no_server("", f"{type(error).__name__}: {error}", "Unknown" if connection else UNSENT)
        self._idle.append((time.monotonic(), connection))
        return reply

    def _take(self) -> Connection | None:
        while self._idle:
            since, connection = self._idle.pop()
            with suppress(*NO_REPLY):
                if time.monotonic() - since < _IDLE_LIMIT and connection.is_open():
                    return connection
            connection.close()
        return None

    def _dial(self) -> socket.socket:
        line = socket.create_connection((self._endpoint.host, self._endpoint.port))
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return line
