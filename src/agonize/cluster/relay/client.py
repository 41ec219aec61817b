"""Asking the relay for a connection. `server.py` has the protocol."""

import errno
import os
import socket
from typing import TYPE_CHECKING

from agonize.cluster.provider import Transport
from agonize.cluster.relay import server

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_FAILURES = {server.REFUSED: errno.ECONNREFUSED, server.SILENT: errno.ETIMEDOUT, server.UNREACHABLE: errno.EHOSTUNREACH}


def connect_through(
    line: socket.socket, address: str, port: int, transport: Transport, timeout: float
) -> socket.socket:
    """Turn a line to the relay into one to this address, or close it."""
    try:
        line.settimeout(timeout)
        line.sendall(f"{transport} {address} {port} {timeout}\n".encode())
        outcome = line.recv(1)
        if not outcome:
            raise ConnectionResetError("the relay hung up")
        if number := _FAILURES.get(outcome):
            raise OSError(number, os.strerror(number))
    except OSError:
        line.close()
        raise
    return _Datagrams(line) if transport == "UDP" else line


class _Datagrams(socket.socket):
    """Acts as a connected UDP socket, as far as `send` and `recv` go."""

    def __init__(self, line: socket.socket) -> None:
        timeout = line.gettimeout()
        super().__init__(fileno=line.detach())
        self.settimeout(timeout)
        self._unread = b""  # a time-out may come in the middle of a datagram

    def send(self, data: "ReadableBuffer", flags: int = 0, /) -> int:
        self.sendall(server.framed(bytes(data)))
        return len(bytes(data))

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        length = self._first(2)
        if length == server.PORT_CLOSED:
            self._unread = self._unread[2:]
            raise ConnectionRefusedError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
        frame = self._first(2 + int.from_bytes(length, "big"))
        self._unread = self._unread[len(frame) :]
        return frame[2 : 2 + size]

    def _first(self, count: int) -> bytes:
        while len(self._unread) < count:
            if not (more := super().recv(1 << 16)):
                raise ConnectionResetError("the relay hung up")
            self._unread += more
        return self._unread[:count]
