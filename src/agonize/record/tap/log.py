"""Turns the segments that one run of the tap prints into connections, and those into events."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from agonize.history.events import Event, SdkLogEnded, Target
from agonize.record.tap.calls import Conversation, Unreadable
from agonize.record.tap.grpc import PREFACE, GrpcConversation
from agonize.record.tap.rest import RestConversation

_FIN, _SYN, _RST, _ACK = 0x01, 0x02, 0x04, 0x10
_SEQUENCES = 1 << 32
_MOST_EARLY = 64


class _Segment(Struct, tag_field="log", tag="tcp"):
    time: float
    source: int
    destination: int
    sequence: int
    flags: int
    data: bytes


class _Exit(Struct, tag_field="log", tag="exit"):
    lines: int
    dropped: int


@dataclass
class _Flow:
    """One direction of a connection. Even on loopback a segment may be repeated, or overtaken."""

    expected: int
    early: list[_Segment] = field(default_factory=list)

    def in_order(self, segment: _Segment) -> Iterator[bytes]:
        self.early.append(segment)
        while due := next((each for each in self.early if self._known_of(each) < _SEQUENCES // 2), None):
            self.early.remove(due)
            if new := due.data[self._known_of(due) :]:
                self.expected = (self.expected + len(new)) % _SEQUENCES
                yield new
        if len(self.early) > _MOST_EARLY:
            raise Unreadable("a segment is missing")

    def _known_of(self, segment: _Segment) -> int:
        return (self.expected - segment.sequence) % _SEQUENCES


@dataclass
class _Connection:
    game_port: int
    conversation: Conversation | None = None
    flows: dict[int, _Flow] = field(default_factory=dict)  # by the port that sends


class TapLog:
    def __init__(self, server: Target) -> None:
        self.exited = False
        self._server = server
        self._connections: dict[frozenset[int], _Connection] = {}
        self._closed: set[frozenset[int]] = set()
        self._hole, self._lines, self._time = "", 0, 0.0

    def read(self, line: bytes) -> list[Event]:
        try:
            entry = msgspec.json.decode(line, type=_Segment | _Exit)
        except msgspec.DecodeError:
            return []  # a traceback
        if isinstance(entry, _Exit):
            self.exited = True
            return [] if entry.lines == self._lines and not entry.dropped else self._miss("some segments were lost")
        self._lines, self._time = self._lines + 1, entry.time
        return list(self._follow(entry))

    def end(self) -> list[Event]:
        unanswered = [call for ports in list(self._connections) for call in self._close(ports)]
        return [*unanswered, SdkLogEnded(self._server, whole=self.exited and not self._hole)]

    def _follow(self, segment: _Segment) -> Iterator[Event]:
        ports = frozenset((segment.source, segment.destination))
        if segment.flags & _SYN and not segment.flags & _ACK:
            yield from self._close(ports)
            self._connections[ports] = _Connection(segment.source)
        if (connection := self._connections.get(ports)) is None:
            if segment.data and ports not in self._closed:
                yield from self._miss("a connection was open before the tap listened")
            return
        if segment.flags & _SYN:
            connection.flows[segment.source] = _Flow((segment.sequence + 1) % _SEQUENCES)
        from_game = segment.source == connection.game_port
        try:
            if segment.data and (flow := connection.flows.get(segment.source)):
                for data in flow.in_order(segment):
                    talk = connection.conversation = connection.conversation or self._opened_by(data, from_game)
                    yield from (talk.from_game if from_game else talk.from_sidecar)(segment.time, data)
        except Unreadable as error:
            yield from self._miss(str(error))
            yield from self._close(ports)
        # A game may close its own half, and still be answered.
        if segment.flags & _RST or (segment.flags & _FIN and not from_game):
            yield from self._close(ports)

    def _miss(self, hole: str) -> list[Event]:
        is_news, self._hole = not self._hole, self._hole or hole
        return [SdkLogEnded(self._server, whole=False, hole=hole)] * is_news

    def _opened_by(self, data: bytes, from_game: bool) -> Conversation:
        """Only a gRPC server may speak first."""
        is_grpc = not from_game or data.startswith(PREFACE)
        return GrpcConversation(self._server) if is_grpc else RestConversation(self._server)

    def _close(self, ports: frozenset[int]) -> Iterator[Event]:
        if connection := self._connections.pop(ports, None):
            self._closed.add(ports)
            if any(flow.early for flow in connection.flows.values()):
                yield from self._miss("a segment is missing")
            yield from connection.conversation.close(self._time) if connection.conversation else ()
