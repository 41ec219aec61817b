"""A worker's connections to Agones. Each carries one request at a time, and nothing is ever sent twice.

Locust's own HTTP clients send a request again when a connection breaks, which could allocate a second server.
"""

import errno
import socket
import ssl
import time
from contextlib import suppress

import gevent
import h2.events
import msgspec
from geventhttpclient.response import HTTPSocketResponse

from agonize.cluster.kube import USER_AGENT, ApiError, Json, complaint_in
from agonize.load.orders import DEADLINE, Endpoint
from agonize.measure.allocations import UNSENT
from agonize.scenario.allocator import wire
from agonize.scenario.allocator.answers import Answer, answer_of_error, answer_of_service
from agonize.scenario.allocator.convert import empty_status

_OUR_OWN_LIMITS = (errno.EMFILE, errno.ENFILE, errno.EADDRNOTAVAIL, errno.ENOBUFS)
# A gateway may silently have forgotten one that was idle for longer.
_IDLE_LIMIT = 20.0


class _Allocation(msgspec.Struct):
    status: Json


class Connections:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._idle: list[tuple[float, _Http | _Grpc]] = []

    def warm_up(self, count: int) -> None:
        """A failure here will show in the first request."""
        with suppress(OSError), gevent.Timeout(DEADLINE, TimeoutError):
            for _ in range(count):
                self._idle.append((time.monotonic(), self._open()))

    def allocate(self, body: bytes) -> Answer:
        connection = None
        try:
            with gevent.Timeout(DEADLINE, TimeoutError(f"no answer in {DEADLINE:g} s")):
                connection = self._take() or self._open()
                answer = connection.allocate(body)
        except wire.NO_REPLY as error:
            if connection:
                connection.close()
            elif isinstance(error, OSError) and error.errno in _OUR_OWN_LIMITS:
                raise  # it ends the worker, and so the load is inconclusive
            return Answer("", empty_status("Unknown" if connection else UNSENT), f"{type(error).__name__}: {error}")
        if connection.reusable:
            self._idle.append((time.monotonic(), connection))
        else:
            connection.close()
        return answer

    def _take(self) -> "_Http | _Grpc | None":
        while self._idle:
            since, connection = self._idle.pop()
            with suppress(*wire.NO_REPLY):
                if time.monotonic() - since < _IDLE_LIMIT and connection.is_open():
                    return connection
            connection.close()
        return None

    def _open(self) -> "_Http | _Grpc":
        endpoint, is_grpc = self._endpoint, self._endpoint.route == "grpc"
        line = socket.create_connection((endpoint.host, endpoint.port))
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if endpoint.tls:
            line = endpoint.tls.context(is_grpc).wrap_socket(line, server_hostname=endpoint.tls.server_name or None)
        return _Grpc(line) if is_grpc else _Http(line, endpoint)


class _Http:
    def __init__(self, line: socket.socket, endpoint: Endpoint) -> None:
        self.reusable = True
        self.close = line.close
        self._line = line
        self._to_service = endpoint.route == "rest"
        host = f"[{endpoint.host}]" if ":" in endpoint.host else endpoint.host
        head = [f"POST {endpoint.path} HTTP/1.1", f"Host: {host}:{endpoint.port}", f"User-Agent: {USER_AGENT}"]
        head += ["Content-Type: application/json", "Accept: application/json"]
        head += [f"Authorization: Bearer {endpoint.token}"] * bool(endpoint.token)
        self._head = "\r\n".join([*head, "Content-Length: "]).encode()

    def is_open(self) -> bool:
        return _unread(self._line) is None

    def allocate(self, body: bytes) -> Answer:
        self._line.sendall(b"%b%d\r\n\r\n%b" % (self._head, len(body), body))
        response = HTTPSocketResponse(self._line, method="POST")
        status, content = response.status_code, bytes(response.read())
        self.reusable = not response.should_close()
        if self._to_service:
            return answer_of_service(wire.rest_reply(status, content))
        if status >= 300:
            return answer_of_error(ApiError(status, complaint_in(content)))
        try:
            return Answer(str(status), {"state": "Unknown"} | msgspec.json.decode(content, type=_Allocation).status, "")
        except msgspec.DecodeError as error:
            return Answer(str(status), empty_status("Unknown"), f"an unreadable reply: {error}")


class _Grpc:
    reusable = True

    def __init__(self, line: socket.socket) -> None:
        self._socket = line
        self._line = wire.Line(line, deadline=0)
        self._http2 = wire.new_http2()
        self.close = self._line.close

    def is_open(self) -> bool:
        while received := _unread(self._socket):
            if any(isinstance(each, h2.events.ConnectionTerminated) for each in self._http2.receive_data(received)):
                return False
        return received is None

    def allocate(self, body: bytes) -> Answer:
        self._line.deadline = time.monotonic() + DEADLINE
        return answer_of_service(wire.call_grpc_on(self._line, self._http2, body))


def _unread(line: socket.socket) -> bytes | None:
    """What the server has sent meanwhile, which is empty if it has hung up."""
    line.settimeout(0)
    try:
        return line.recv(1 << 16)
    except (BlockingIOError, ssl.SSLWantReadError):
        return None
    finally:
        line.settimeout(None)
