"""The SDK's calls on one connection of HTTP/1."""

from collections.abc import Iterator
from typing import Any

import h11
import msgspec

from agonize.history.events import SdkCall, Target
from agonize.record.tap.calls import WATCH, OpenCall, Unreadable


class RestConversation:
    """h11 reads only as one of the two parties, so both are played, and each is told what it has said."""

    def __init__(self, server: Target) -> None:
        self._server = server
        self._as_sidecar, self._as_game = h11.Connection(h11.SERVER), h11.Connection(h11.CLIENT)
        self._call: OpenCall | None = None
        self._status = 0
        self._request = self._reply = b""
        self._upgraded = False

    def from_game(self, time: float, data: bytes) -> Iterator[SdkCall]:
        return self._read(time, self._as_sidecar, data)

    def from_sidecar(self, time: float, data: bytes) -> Iterator[SdkCall]:
        return self._read(time, self._as_game, data)

    def close(self, time: float) -> Iterator[SdkCall]:
        if call := self._call:  # an answer with no stated length ends here
            yield self._answered(call, time) if self._status and not self._streams(call) else call.cut_off(time)

    def _read(self, time: float, reader: h11.Connection, data: bytes) -> Iterator[SdkCall]:
        if self._upgraded:
            return
        reader.receive_data(data)
        try:
            while True:
                self._read_request(time)
                yield from self._read_response(time)
                if not (self._as_game.our_state is self._as_game.their_state is h11.DONE):
                    return
                self._as_sidecar.start_next_cycle()
                self._as_game.start_next_cycle()
        except h11.ProtocolError:  # whose words may quote what was sent
            raise Unreadable("a connection does not speak HTTP") from None

    def _read_request(self, time: float) -> None:
        while isinstance(event := self._as_sidecar.next_event(), h11.Event):
            if isinstance(event, h11.Request):
                target = event.target.decode()
                # Only the update of a list has a query that matters.
                path = target if event.method == b"PATCH" else target.partition("?")[0]
                self._call = OpenCall(self._server, event.method.decode(), path, time)
                self._status, self._request, self._reply = 0, b"", b""
                event = h11.Request(method=event.method, target=event.target, headers=_with_a_host(event))
            elif isinstance(event, h11.Data):
                self._request += event.data
            elif self._call:
                self._call.body = _decoded(self._request)
            self._as_game.send(event)

    def _read_response(self, time: float) -> Iterator[SdkCall]:
        while (call := self._call) and isinstance(event := self._as_game.next_event(), h11.Event):
            if isinstance(event, h11.InformationalResponse) and event.status_code == 101:
                self._upgraded, self._call = True, None
                if call.path != WATCH:
                    raise Unreadable("a call other than the watch goes over a WebSocket")
                return
            if isinstance(event, h11.Response):
                self._status = event.status_code
                event = h11.Response(status_code=event.status_code, headers=event.headers)  # as 1.1
            elif isinstance(event, h11.Data):
                self._reply += event.data
                if self._streams(call):
                    *lines, self._reply = self._reply.split(b"\n")
                    yield from (call.answered(time, 200, _decoded(line)) for line in lines)
            elif isinstance(event, h11.EndOfMessage):
                yield from self.close(time)
                self._call = None
            self._as_sidecar.send(event)

    def _streams(self, call: OpenCall) -> bool:
        return call.path == WATCH and self._status == 200

    def _answered(self, call: OpenCall, time: float) -> SdkCall:
        return call.answered(time, self._status, _decoded(self._reply))


def _with_a_host(request: h11.Request) -> list[tuple[bytes, bytes]]:
    """HTTP/1.0 needs none, and h11 sends only 1.1."""
    return [(b"host", b"localhost"), *(each for each in request.headers if each[0] != b"host")]


def _decoded(content: bytes) -> Any:
    try:
        return msgspec.json.decode(content)
    except (ValueError, RecursionError):
        return content.decode(errors="replace") or None
