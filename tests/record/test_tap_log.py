"""What the harness makes of the segments that a tap prints. Real clients and servers of both protocols speak here."""

import base64
import json

import h2.config
import h2.connection
import pytest

from agonize.history.events import SdkCall, Target
from agonize.record.tap.log import TapLog

SERVER = Target("GameServer", "demo", "a", "uid-a")
SYN, ACK, FIN, RST = 0x02, 0x10, 0x01, 0x04
SDK, BETA = "/agones.dev.sdk.SDK/", "/agones.dev.sdk.beta.SDK/"


class Line:
    """One connection, as the tap would print it."""

    def __init__(self, lines, port=40000, first=100, opened=True):
        self.lines, self.ports, self.next = lines, (port, 9357), [first, first]
        for side, flags in enumerate((SYN, SYN | ACK) if opened else ()):
            self.send(side, b"", flags)
            self.next[side] += 1

    def send(self, side, data, flags=ACK):
        entry = {"log": "tcp", "time": len(self.lines), "source": self.ports[side], "destination": self.ports[not side]}
        entry |= {"sequence": self.next[side] % 2**32, "flags": flags, "data": base64.b64encode(data).decode()}
        self.lines.append(entry)
        self.next[side] += len(data)


class Grpc(Line):
    def __init__(self, lines, size=1000, **options):
        super().__init__(lines, **options)
        self.size = size
        self.ends = [h2.connection.H2Connection(h2.config.H2Configuration(client_side=each)) for each in (True, False)]
        for each in self.ends:
            each.initiate_connection()
        self.flush(1, 0, 1)

    def flush(self, *sides):
        for side in sides:
            data = self.ends[side].data_to_send()
            self.ends[not side].receive_data(data)
            for start in range(0, len(data), self.size):
                self.send(side, data[start : start + self.size])

    def ask(self, path, *messages, more=()):
        stream = self.ends[0].get_next_available_stream_id()
        headers = [(":method", "POST"), (":scheme", "http"), (":path", path), (":authority", "localhost"), *more]
        self.ends[0].send_headers(stream, headers)
        self._carry(0, stream, messages)
        return stream

    def answer(self, stream, *messages, code=0, words=""):
        self.ends[1].send_headers(stream, [(":status", "200")])
        self._carry(1, stream, messages)
        if code is not None:
            self.ends[1].send_headers(stream, [("grpc-status", str(code)), ("grpc-message", words)], end_stream=True)
            self.flush(1)

    def _carry(self, side, stream, messages):
        for each in messages:
            self.ends[side].send_data(stream, b"\0" + len(each).to_bytes(4) + each)
        self.flush(side)


def text(number, value):
    value = value.encode() if isinstance(value, str) else value
    return bytes([number << 3 | 2, len(value)]) + value


def heard(lines, *, counted=None, dropped=0):
    """The calls, and whether the log is whole."""
    log = TapLog(SERVER)
    last = {"log": "exit", "lines": len(lines) if counted is None else counted, "dropped": dropped}
    *calls, ended = [*(each for line in [*lines, last] for each in log.read(json.dumps(line).encode())), *log.end()]
    holes = [each for each in calls if not isinstance(each, SdkCall)]
    calls = [each for each in calls if each not in holes]
    assert [bool(each.hole) for each in holes] == [True] * (not ended.whole)
    assert all(each.start <= each.end for each in calls)
    return [(each.method, each.path, each.body, each.status, each.reply) for each in calls], ended.whole


@pytest.mark.parametrize("size", [1000, 30])
@pytest.mark.parametrize(
    ("rpc", "request_", "reply", "call"),
    [
        (SDK + "Ready", b"", b"", ("POST", "/ready", {}, 200, {})),
        (SDK + "Reserve", b"\x08\x05", b"", ("POST", "/reserve", {"seconds": "5"}, 200, {})),
        (
            SDK + "SetLabel",
            text(1, "k") + text(2, "v"),
            b"",
            ("PUT", "/metadata/label", {"key": "k", "value": "v"}, 200, {}),
        ),
        (
            BETA + "UpdateCounter",
            text(1, text(1, "rooms") + b"\x20\x02"),
            text(1, "rooms") + b"\x10\x02",
            (
                "PATCH",
                "/v1beta1/counters/rooms",
                {"countDiff": "2"},
                200,
                {"name": "rooms", "count": "2", "capacity": "0"},
            ),
        ),
        (
            BETA + "UpdateList",
            text(1, text(1, "l") + b"\x10\x03") + text(2, text(1, "capacity")),
            b"\x10\x03",
            (
                "PATCH",
                "/v1beta1/lists/l?updateMask=capacity",
                {"capacity": "3"},
                200,
                {"name": "", "capacity": "3", "values": []},
            ),
        ),
        (
            "/agones.dev.sdk.alpha.SDK/PlayerConnect",
            text(1, "p"),
            b"",
            ("POST", "/agones.dev.sdk.alpha.SDK/PlayerConnect", {}, 200, {}),
        ),
    ],
)
def test_a_grpc_call_is_recorded_as_its_rest_twin(rpc, request_, reply, call, size):
    line = Grpc(lines := [], size)

    for _ in range(2):  # the second one's headers refer to the first's
        line.answer(line.ask(rpc, request_), reply)

    assert heard(lines) == ([call, call], True)


def test_pings_a_watch_a_refusal_and_a_call_that_is_cut_off():
    line = Grpc(lines := [])

    line.ask(SDK + "Health", b"", b"")
    line.answer(line.ask(SDK + "WatchGameServer", b""), text(3, text(1, "Ready")), code=None)
    line.answer(line.ask(BETA + "GetList", text(1, "x")), code=2, words="x%20was not found")
    line.ask(SDK + "Shutdown", b"")
    line.send(0, b"", RST)

    calls, whole = heard(lines)
    assert [(path, status) for _, path, _, status, _ in calls] == [
        *[("/health", 200)] * 2,
        ("/watch/gameserver", 200),
        ("/v1beta1/lists/x", 500),
        ("/watch/gameserver", 0),
        ("/shutdown", 0),
    ]
    assert (calls[2][4]["result"]["status"]["state"], calls[3][4]["message"], whole) == (
        "Ready",
        "x was not found",
        True,
    )


def test_a_rest_call_is_not_counted_again_when_the_gateway_passes_it_on():
    rest, gateway = Line(lines := []), Grpc(lines, port=40001)

    rest.send(0, b"POST /ready HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\n")
    rest.send(0, b"{}")
    gateway.answer(gateway.ask(SDK + "Ready", b"", more=[("x-forwarded-for", "127.0.0.1")]), b"")
    rest.send(1, b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
    rest.send(0, b"GET /redy?x=1 HTTP/1.1\r\nHost: x\r\n\r\n")
    rest.send(1, b"HTTP/1.1 404 Not Found\r\nContent-Length: 2\r\n\r\nno")

    assert heard(lines) == ([("POST", "/ready", {}, 200, {}), ("GET", "/redy", None, 404, "no")], True)


def test_rest_as_old_clients_speak_it_and_a_watch_in_chunks():
    old, watch = Line(lines := []), Line(lines, port=40001)

    old.send(0, b"POST /health HTTP/1.0\r\nContent-Length: 2\r\n\r\n{}")
    old.send(0, b"", FIN | ACK)
    old.send(1, b"HTTP/1.0 200 OK\r\n\r\n{}", FIN | ACK)
    watch.send(0, b"GET /watch/gameserver HTTP/1.1\r\nHost: x\r\n\r\n")
    watch.send(1, b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\n{"result"\r\n')
    watch.send(1, b"4\r\n:1}\n\r\n")

    calls, whole = heard(lines)
    assert ([each[3:] for each in calls], whole) == ([(200, {}), (200, {"result": 1}), (0, None)], True)


@pytest.mark.parametrize(("path", "whole"), [("/watch/gameserver", True), ("/health?method=POST", False)])
def test_only_the_watch_may_go_over_a_websocket_unheard(path, whole):
    line = Line(lines := [])

    line.send(0, f"GET {path} HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n".encode())
    line.send(1, b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
    line.send(1, b"\x81\x02{}")

    assert heard(lines) == ([], whole)


def test_segments_that_are_repeated_overtaken_or_wrap_around_change_nothing():
    line = Grpc(lines := [], size=30, first=2**32 - 50)
    before = len(lines)
    line.answer(line.ask(SDK + "Ready", b""), b"")

    lines[before : before + 2] = lines[before + 1], lines[before], lines[before]

    assert heard(lines) == ([("POST", "/ready", {}, 200, {})], True)


@pytest.mark.parametrize("loss", ["a segment", "a line", "the kernel", "the opening", "garbage", "the end"])
def test_a_log_that_may_lack_a_call_is_not_whole(loss):
    line = Grpc(lines := [], size=30)
    line.answer(line.ask(SDK + "Ready", b""), b"")
    if loss == "the end":
        assert TapLog(SERVER).end()[-1].whole is False
        return
    if loss == "a segment":
        del lines[4]
    elif loss == "the opening":
        Line(lines, port=40001, opened=False).send(0, b"POST")
    elif loss == "garbage":
        Line(lines, port=40001).send(0, b"\x16\x03\x01 hello\r\n\r\n")

    assert heard(lines, counted=len(lines) + (loss == "a line"), dropped=int(loss == "the kernel"))[1] is False
