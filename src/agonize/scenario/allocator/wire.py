"""One request and its reply on an open connection, by gRPC or by REST."""

import http.client
import io
import socket
import ssl
import struct
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, cast
from urllib.parse import unquote

import h2.events
import msgspec
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error

from agonize.cluster.kube import USER_AGENT
from agonize.scenario.allocator.messages import Response

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# What a call raises when no whole reply came.
NO_REPLY = (OSError, H2Error, http.client.HTTPException)

REST_PATH = "/gameserverallocation"
_HOST = "agones-allocator"
_GRPC_PREFIX = struct.Struct(">?I")  # whether the message is compressed, and its length
_GRPC_CODES = dict(
    enumerate(
        [
            *("OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS"),
            *("PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE"),
            *("UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"),
        ]
    )
)


class Reply(NamedTuple):
    code: str
    response: Message | None = None
    # The gRPC code of a refusal, which REST repeats in its body.
    reason: str = ""
    message: str = ""


class _RestError(msgspec.Struct):
    code: int
    message: str = ""


class Line(io.RawIOBase):
    """A connection on which every step counts against one deadline. Closing it closes the socket."""

    def __init__(self, connection: socket.socket, deadline: float) -> None:
        self._socket = connection
        self.deadline = deadline

    @property
    def scheme(self) -> str:
        return "https" if isinstance(self._socket, ssl.SSLSocket) else "http"

    def secure(self, tls: ssl.SSLContext) -> None:
        self._socket = tls.wrap_socket(self._timed())

    def sendall(self, data: bytes) -> None:
        self._timed().sendall(data)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        return self._timed().recv_into(buffer)

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def close(self) -> None:
        self._socket.close()
        super().close()

    def _timed(self) -> socket.socket:
        self._socket.settimeout(time_left(self.deadline))
        return self._socket


def time_left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError("timed out")
    return seconds


def rest_body(request: Message) -> bytes:
    return json_format.MessageToJson(request, indent=None).encode()


def call_rest(line: Line, request: Message) -> Reply:
    connection = http.client.HTTPConnection(_HOST)
    connection.sock = line
    body = rest_body(request)
    connection.request("POST", REST_PATH, body, {"Content-Type": "application/json", "User-Agent": USER_AGENT})
    # Not getresponse(), which closes the line before the body is read if the server says "Connection: close".
    with http.client.HTTPResponse(cast(socket.socket, line)) as reply:
        reply.begin()
        return rest_reply(reply.status, reply.read())


def rest_reply(status: int, body: bytes) -> Reply:
    code, text = str(status), body.decode(errors="replace")
    try:
        if status == http.client.OK:
            return Reply(code, json_format.Parse(text, Response(), ignore_unknown_fields=True))
        error = msgspec.json.decode(text, type=_RestError)
    except (json_format.ParseError, msgspec.DecodeError):
        return Reply(code, message=f"an unreadable reply: {text.strip()[:200]}")
    return Reply(code, reason=_code_name(str(error.code)), message=error.message)


def call_grpc(line: Line, request: Message) -> Reply:
    return call_grpc_on(line, new_http2(), request.SerializeToString())


def new_http2() -> H2Connection:
    http2 = H2Connection(H2Configuration(header_encoding=None))
    http2.initiate_connection()
    return http2


def call_grpc_on(line: Line, http2: H2Connection, payload: bytes) -> Reply:
    """One of any number of calls on a connection, which must not overlap."""
    headers, body = _exchange(line, http2, _GRPC_PREFIX.pack(False, len(payload)) + payload)
    if "grpc-status" not in headers:
        return Reply("", message=f"HTTP status {headers.get(':status')} with no gRPC status")
    code = _code_name(headers["grpc-status"])
    if code != "OK":
        return Reply(code, reason=code, message=unquote(headers.get("grpc-message", "")))
    prefix, payload = body[: _GRPC_PREFIX.size], body[_GRPC_PREFIX.size :]
    if prefix != _GRPC_PREFIX.pack(False, len(payload)):
        return Reply(code, message="an unreadable reply: not one plain message")
    try:
        return Reply(code, Response.FromString(payload))
    except DecodeError as error:
        return Reply(code, message=f"an unreadable reply: {error}")


def _exchange(line: Line, http2: H2Connection, unsent: bytes) -> tuple[dict[str, str], bytes]:
    """The headers, trailers included, and the body of the answer to one HTTP/2 request."""
    stream = http2.get_next_available_stream_id()
    http2.send_headers(
        stream,
        [
            (":method", "POST"),
            (":scheme", line.scheme),
            (":authority", _HOST),
            (":path", "/allocation.AllocationService/Allocate"),
            ("content-type", "application/grpc"),
            ("te", "trailers"),
            ("user-agent", USER_AGENT),
        ],
    )
    headers: dict[str, str] = {}
    body = b""
    while True:
        while unsent and (room := min(http2.local_flow_control_window(stream), http2.max_outbound_frame_size)) > 0:
            http2.send_data(stream, unsent[:room], end_stream=len(unsent) <= room)
            unsent = unsent[room:]
        line.sendall(http2.data_to_send())
        for event in _next_events(line, http2):
            if isinstance(event, h2.events.ResponseReceived | h2.events.TrailersReceived):
                headers |= {name.decode("latin-1"): value.decode("latin-1") for name, value in event.headers}
            elif isinstance(event, h2.events.DataReceived):
                body += event.data
                http2.acknowledge_received_data(event.flow_controlled_length, stream)
            elif isinstance(event, h2.events.StreamEnded):
                return headers, body


def _next_events(line: Line, http2: H2Connection) -> Iterator[h2.events.Event]:
    if not (received := line.read(65536)):
        raise ConnectionError("the allocator closed the connection")
    for event in http2.receive_data(received):
        if isinstance(event, h2.events.StreamReset):
            raise ConnectionError(f"the allocator reset the stream with error {event.error_code}")
        yield event


def _code_name(number: str) -> str:
    return _GRPC_CODES.get(int(number), number) if number.isdecimal() else number
