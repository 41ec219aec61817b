"""The relay's Pod. A script: `server.py PORT`. It listens on loopback, so only a port-forward can reach it.

A client sends the line `TRANSPORT ADDRESS PORT SECONDS` and gets one byte, which says how connecting went. TCP is then
copied as it is. Each datagram of UDP goes behind two bytes of length.
"""

import select
import socket
import socketserver
import sys
from contextlib import suppress

CONNECTED, REFUSED, SILENT, UNREACHABLE = b"+", b"R", b"S", b"U"
# In place of a length: nothing listens where a datagram went.
PORT_CLOSED = b"\xff\xff"


def framed(datagram: bytes) -> bytes:
    return len(datagram).to_bytes(2, "big") + datagram


class _Carrier(socketserver.StreamRequestHandler):
    rbufsize = 0
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError, ValueError):
            transport, address, port, seconds = self.rfile.readline(999).decode().split()
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            with socket.socket(family, socket.SOCK_DGRAM if transport == "UDP" else socket.SOCK_STREAM) as far:
                outcome = _connect(far, address, int(port), float(seconds))
                self.connection.sendall(outcome)
                if outcome == CONNECTED:
                    carry = _carry_datagram if transport == "UDP" else _carry_bytes
                    while all(carry(end, self.connection, far) for end in _readable(self.connection, far)):
                        pass


def _connect(far: socket.socket, address: str, port: int, seconds: float) -> bytes:
    try:
        far.settimeout(seconds)
        far.connect((address, port))
    except OSError as error:
        return {ConnectionRefusedError: REFUSED, TimeoutError: SILENT}.get(type(error), UNREACHABLE)
    if far.type == socket.SOCK_STREAM:
        far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return CONNECTED


def _readable(*ends: socket.socket) -> list[socket.socket]:
    return select.select(ends, [], [])[0]


def _carry_bytes(source: socket.socket, near: socket.socket, far: socket.socket) -> bool:
    data = source.recv(1 << 16)
    (far if source is near else near).sendall(data)
    return bool(data)


def _carry_datagram(source: socket.socket, near: socket.socket, far: socket.socket) -> bool:
    try:
        if source is far:
            near.sendall(framed(far.recv(1 << 16)))
        elif length := near.recv(2, socket.MSG_WAITALL):
            far.send(near.recv(size, socket.MSG_WAITALL) if (size := int.from_bytes(length, "big")) else b"")
        else:
            return False
    except ConnectionRefusedError:
        near.sendall(PORT_CLOSED)
    return True


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 512

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Carrier)


if __name__ == "__main__":
    Server(int(sys.argv[1])).serve_forever()
