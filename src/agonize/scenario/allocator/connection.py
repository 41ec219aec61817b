"""The one HTTP client and the one gRPC client that scenarios and load allocate with. Neither sends a request twice.

grpcio takes no socket from `Cluster.connect`, insists on a host name in the allocator's certificate, and turns the
code 422, a sure refusal, into UNKNOWN. Locust's HTTP clients resend when a connection breaks, which could allocate a
second server, and urllib3 would more than double a load worker's CPU time for each request.
"""

import socket
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from http.client import HTTPException

from h2 import events
from h2.connection import H2Connection
from h2.exceptions import H2Error

from agonize.cluster.endpoint import Endpoint, tls_context
from agonize.cluster.kube import USER_AGENT
from agonize.scenario.allocator.replies import GRPC_PREFIX, AllocationReply, from_grpc, from_kubernetes, from_rest

# What is raised when no whole reply came.
NO_REPLY = (OSError, H2Error, HTTPException)

_READ_SIZE = 1 << 16


class Connection(ABC):
    """Carries one request at a time. Nothing has been sent if opening it fails.

    Every step counts against `deadline`, a monotonic time.
    """

    def __init__(self, endpoint: Endpoint, dial: Callable[[], socket.socket], deadline: float | None = None) -> None:
        tls = endpoint.tls and tls_context(endpoint.tls, http2=endpoint.route == "grpc")
        self._endpoint, self._deadline, self._socket = endpoint, deadline, dial()
        if tls and endpoint.tls:
            self._socket = tls.wrap_socket(self._timed(), server_hostname=endpoint.tls.server_name or None)

    @abstractmethod
    def allocate(self, body: bytes) -> AllocationReply: ...

    def is_open(self) -> bool:
        """Whether it can carry another request, going by what the server has sent since the last."""
        return self._unread() is None

    def recv(self, size: int) -> bytes:
        return self._timed().recv(size)

    def close(self) -> None:
        self._socket.close()

    def _unread(self) -> bytes | None:
        """Empty if either side has hung up."""
        if self._socket.fileno() < 0:
            return b""
        self._socket.settimeout(0)
        try:
            return self._socket.recv(_READ_SIZE)
        except (BlockingIOError, ssl.SSLWantReadError):
            return None

    def _timed(self) -> socket.socket:
        self._socket.settimeout(self._deadline and time_left(self._deadline))
        return self._socket


class HttpConnection(Connection):
    def allocate(self, body: bytes) -> AllocationReply:
        parse = from_rest if self._endpoint.route == "rest" else from_kubernetes
        return parse(*self.request("POST", body))

    def request(self, method: str, body: bytes = b"") -> tuple[int, bytes]:
        from geventhttpclient.response import HTTPSocketResponse  # loads gevent, which few runs need

        endpoint = self._endpoint
        host = f"[{endpoint.host}]" if ":" in endpoint.host else endpoint.host
        head = [f"{method} {endpoint.path} HTTP/1.1", f"Host: {host}:{endpoint.port}", f"User-Agent: {USER_AGENT}"]
        head += ["Content-Type: application/json", "Accept: application/json", f"Content-Length: {len(body)}"]
        head += [f"Authorization: Bearer {endpoint.token}"] * bool(endpoint.token)
        self._timed().sendall("\r\n".join([*head, "", ""]).encode() + body)
        # It reads through `recv`, and calls `close` if the server will take no more requests.
        response = HTTPSocketResponse(self, method=method)
        return response.status_code, bytes(response.read())


class GrpcConnection(Connection):
    def __init__(self, endpoint: Endpoint, dial: Callable[[], socket.socket], deadline: float | None = None) -> None:
        super().__init__(endpoint, dial, deadline)
        self._http2 = H2Connection()
        self._http2.initiate_connection()

    def allocate(self, body: bytes) -> AllocationReply:
        http2, stream = self._http2, self._start_call()
        unsent, received = GRPC_PREFIX.pack(False, len(body)) + body, b""
        headers: dict[str, str] = {}  # trailers included
        while True:
            while unsent and (room := min(http2.local_flow_control_window(stream), http2.max_outbound_frame_size)) > 0:
                http2.send_data(stream, unsent[:room], end_stream=len(unsent) <= room)
                unsent = unsent[room:]
            self._timed().sendall(http2.data_to_send())
            if not (data := self.recv(_READ_SIZE)):
                raise ConnectionError("the allocator closed the connection")
            for event in http2.receive_data(data):
                if isinstance(event, events.ResponseReceived | events.TrailersReceived):
                    headers |= {name.decode("latin-1"): value.decode("latin-1") for name, value in event.headers}
                elif isinstance(event, events.DataReceived):
                    received += event.data
                    http2.acknowledge_received_data(event.flow_controlled_length, stream)
                elif isinstance(event, events.StreamReset):
                    raise ConnectionError(f"the allocator reset the stream with error {event.error_code}")
                elif isinstance(event, events.StreamEnded):
                    return from_grpc(headers, received)

    def is_open(self) -> bool:
        while data := self._unread():
            if any(isinstance(each, events.ConnectionTerminated) for each in self._http2.receive_data(data)):
                return False
        return data is None

    def _start_call(self) -> int:
        headers = {
            ":method": "POST",
            ":scheme": "https" if self._endpoint.tls else "http",
            ":authority": "agones-allocator",
            ":path": "/allocation.AllocationService/Allocate",
            "content-type": "application/grpc",
            "te": "trailers",
            "user-agent": USER_AGENT,
        }
        stream = self._http2.get_next_available_stream_id()
        self._http2.send_headers(stream, list(headers.items()))
        return stream


def connect(endpoint: Endpoint, dial: Callable[[], socket.socket], deadline: float | None = None) -> Connection:
    return (GrpcConnection if endpoint.route == "grpc" else HttpConnection)(endpoint, dial, deadline)


def time_left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError("timed out")
    return seconds
