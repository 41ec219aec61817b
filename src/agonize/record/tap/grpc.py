"""The SDK's calls on one connection of gRPC."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

import hpack
from google.protobuf.message import DecodeError
from hyperframe.exceptions import HyperframeError
from hyperframe.frame import ContinuationFrame, DataFrame, Frame, HeadersFrame, RstStreamFrame

from agonize.history.events import SdkCall, Target
from agonize.record.tap.calls import HEALTH, WATCH, OpenCall, Unreadable
from agonize.record.tap.messages import Route, route_of

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_FRAME_HEADER, _MESSAGE_HEADER = 9, 5
_LARGEST_TABLE = 1 << 24
# By gRPC's code, as the sidecar's own gateway translates it.
_HTTP_STATUS = (200, 499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401)
# The gateway passes each REST call on as gRPC, with this header. It has been heard as REST already.
_FROM_THE_GATEWAY = "x-forwarded-for"

Headers = dict[str, str]


class _Direction:
    """What one side sends: frames, with their headers unpacked."""

    def __init__(self, skip: int = 0) -> None:
        self._skip, self._unread, self._block = skip, b"", b""
        self._headers = hpack.Decoder()
        self._headers.max_allowed_table_size = _LARGEST_TABLE

    def parts(self, data: bytes) -> Iterator[tuple[int, Headers | bytes | None]]:
        """Each with its stream: headers, data, or None where the stream is reset."""
        self._unread, self._skip = self._unread + data[self._skip :], max(0, self._skip - len(data))
        while len(self._unread) >= _FRAME_HEADER:
            frame, length = Frame.parse_frame_header(memoryview(self._unread[:_FRAME_HEADER]))
            if len(self._unread) < (end := _FRAME_HEADER + length):
                return
            frame.parse_body(memoryview(self._unread[_FRAME_HEADER:end]))
            self._unread = self._unread[end:]
            if isinstance(frame, HeadersFrame | ContinuationFrame):
                self._block += frame.data
                if "END_HEADERS" in frame.flags:
                    block, self._block = self._block, b""
                    pairs = self._headers.decode(block, raw=True)
                    yield frame.stream_id, {bytes(k).decode("latin-1"): bytes(v).decode("latin-1") for k, v in pairs}
            elif isinstance(frame, DataFrame | RstStreamFrame):
                yield frame.stream_id, frame.data if isinstance(frame, DataFrame) else None


class _Messages:
    def __init__(self) -> None:
        self._unread = b""

    def completed_by(self, data: bytes) -> Iterator[bytes]:
        self._unread += data
        while len(self._unread) >= (end := _MESSAGE_HEADER + int.from_bytes(self._unread[1:_MESSAGE_HEADER])):
            if self._unread[0]:
                raise Unreadable("a message is compressed")
            message, self._unread = self._unread[_MESSAGE_HEADER:end], self._unread[end:]
            yield message


@dataclass
class _Stream:
    route: Route
    call: OpenCall
    requests: _Messages = field(default_factory=_Messages)
    replies: _Messages = field(default_factory=_Messages)
    reply: Any = None


class GrpcConversation:
    def __init__(self, server: Target) -> None:
        self._server = server
        self._game, self._sidecar = _Direction(skip=len(PREFACE)), _Direction()
        self._streams: dict[int, _Stream] = {}

    def from_game(self, time: float, data: bytes) -> Iterator[SdkCall]:
        return self._read(time, self._game, data)

    def from_sidecar(self, time: float, data: bytes) -> Iterator[SdkCall]:
        return self._read(time, self._sidecar, data)

    def close(self, time: float) -> Iterator[SdkCall]:
        for number in list(self._streams):
            yield from self._cut_off(time, number)

    def _read(self, time: float, direction: _Direction, data: bytes) -> Iterator[SdkCall]:
        hear = self._hear_game if direction is self._game else self._hear_sidecar
        try:
            for number, part in direction.parts(data):
                yield from self._cut_off(time, number) if part is None else hear(time, number, part)
        except (HyperframeError, hpack.HPACKError, DecodeError):
            raise Unreadable("a connection does not speak gRPC") from None

    def _hear_game(self, time: float, number: int, part: Headers | bytes) -> Iterator[SdkCall]:
        if isinstance(part, dict):
            if ":path" in part and _FROM_THE_GATEWAY not in part:
                route = route_of(part[":path"])
                self._streams[number] = _Stream(route, OpenCall(self._server, route.method, route.path, time))
        elif stream := self._streams.get(number):
            for message in stream.requests.completed_by(part):
                stream.call.path, stream.call.body = stream.route.call_in(message)
                if stream.call.path == HEALTH:  # a stream of pings, none of which gets an answer of its own
                    yield replace(stream.call, start=time).answered(time, 200, {})

    def _hear_sidecar(self, time: float, number: int, part: Headers | bytes) -> Iterator[SdkCall]:
        if (stream := self._streams.get(number)) is None:
            return
        if isinstance(part, bytes):
            for message in stream.replies.completed_by(part):
                stream.reply = stream.route.reply_in(message)
                if stream.call.path == WATCH:
                    yield stream.call.answered(time, 200, {"result": stream.reply})
        elif (code := part.get("grpc-status", "")).isdecimal():
            if stream.call.path in (WATCH, HEALTH):
                yield from self._cut_off(time, number)
                return
            del self._streams[number]
            refusal = {"code": int(code), "message": unquote(part.get("grpc-message", ""))}
            status = _HTTP_STATUS[int(code)] if int(code) < len(_HTTP_STATUS) else 500
            yield stream.call.answered(time, status, stream.reply if status == 200 else refusal)

    def _cut_off(self, time: float, number: int) -> Iterator[SdkCall]:
        if (stream := self._streams.pop(number, None)) and stream.call.path != HEALTH:
            yield stream.call.cut_off(time)
