import json
import select
import signal
import socket
import time
from unittest.mock import ANY

import pytest
from game_rig import HOST, GameProcess, MockSidecar, free_port, wait_until

WATCH = "/watch/gameserver"
# Long enough for ten pings. A busy machine can hide a fault in this time, but not invent one.
QUIET_SECONDS = 0.2


@pytest.fixture
def sidecar():
    sidecar = MockSidecar()
    sidecar.start()
    yield sidecar
    sidecar.stop()


@pytest.fixture
def launch(sidecar, tmp_path):
    games = []

    def launch(*options):
        games.append(GameProcess(sidecar, tmp_path / f"game-{len(games)}.log", options))
        return games[-1]

    yield launch
    for game in games:
        game.close()


@pytest.fixture
def game(launch):
    game = launch()
    game.wait_for_log(log="sdk", path="/ready")
    return game


@pytest.fixture(params=["udp", "tcp"])
def client(request, game):
    return game.connect(request.param)


def move_to(state, sidecar, game):
    sightings = len(game.log(path=WATCH, reply={"state": state}))
    sidecar.state = state
    return wait_until(lambda: game.log(path=WATCH, reply={"state": state})[sightings:])[0]["end"]


def test_echo_returns_the_text(client):
    for text in "", "two\nlines", "größe \U0001f3b2":
        assert client.ask("echo", text=text) == {"text": text}


def test_sdk_call_is_forwarded_and_logged_before_its_reply(client, game, sidecar):
    call = {"method": "PUT", "path": "/metadata/label", "body": {"key": "map", "value": "dunes"}}
    outcome = {"status": 200, "reply": {}, "error": None}
    assert client.ask("sdk", **call) == outcome
    begin, end = game.log(path="/metadata/label")
    assert begin == {"log": "sdk-begin", "call": 2, **call, "start": ANY}
    assert end == {**begin, "log": "sdk", **outcome, "end": ANY}
    assert end["start"] <= end["end"]
    assert tuple(call.values()) in sidecar.requests


def test_sdk_failures_are_reported_and_not_retried(client, sidecar):
    sidecar.canned = {"/json": (500, '{"message": "out of range"}'), "/text": (404, "no such route")}
    sidecar.dropped_paths = {"/dropped"}
    refused, missing, dropped = (client.ask("sdk", method="POST", path=path) for path in ("/json", "/text", "/dropped"))
    assert refused == {"status": 500, "reply": {"message": "out of range"}, "error": None}
    assert missing == {"status": 404, "reply": "no such route", "error": None}
    assert (dropped["status"], dropped["reply"]) == (0, None)
    assert dropped["error"]
    assert [sidecar.count(path) for path in ("/json", "/text", "/dropped")] == [1, 1, 1]


def test_gameserver_is_returned_whole_but_logged_short(client, game, sidecar):
    assert client.ask("sdk", method="GET", path="/gameserver")["reply"] == sidecar.gameserver()
    assert client.ask("sdk", method="GET", path=WATCH)["reply"] == {"result": sidecar.gameserver()}
    assert [line["reply"] for line in game.log(method="GET")] == [{"state": "Scheduled"}] * 3


def test_calls_are_made_in_order_or_all_at_once(client, sidecar):
    sidecar.canned["/refused"] = (500, "{}")
    in_order = client.ask("calls", calls=[{"method": "POST", "path": path} for path in ("/a", "/refused", "/b")])
    assert [each["status"] for each in in_order["results"]] == [200, 500, 200]
    assert [path for _, path, _ in sidecar.requests if path in ("/a", "/b")] == ["/a", "/b"]

    client.send("calls", calls=[{"method": "POST", "path": "/slow"}] * 3, at_once=True)
    sidecar.wait_for("/slow", 3)
    sidecar.release_slow_calls.set()
    assert [each["status"] for each in client.receive()["results"]] == [200] * 3


def test_a_watch_logs_each_message_whole_and_then_its_end(client, game, sidecar):
    first = sidecar.gameserver()
    assert client.ask("watch", messages=2)["reply"] == {"result": first}

    sidecar.state = "Ready"

    wait_until(lambda: len(game.log(path=WATCH)) == 3)
    assert [line["reply"] for line in game.log(path=WATCH)] == [
        {"result": first},
        {"result": sidecar.gameserver()},
        None,
    ]


def test_a_watch_that_is_refused_a_websocket_says_so(client, sidecar):
    sidecar.canned[WATCH] = (400, "no")

    assert "400" in client.ask("watch", websocket=True)["error"]


def test_skipping_pings_leaves_other_calls_between_two_pings(client, game):
    before = len(game.log(path="/gameserver"))
    client.ask("skip", seconds=0.3)

    probes = game.log(path="/gameserver")[before:]
    starts = [line["start"] for line in game.log(path="/health")]
    last = max(start for start in starts if start < probes[0]["start"])
    assert min(start for start in starts if start > last) >= max(last + 0.3, probes[-1]["end"])


def test_reply_too_large_for_a_datagram_is_available_over_tcp(game, sidecar):
    sidecar.canned["/large"] = (200, "x" * 70_000)
    request = {"id": "large", "method": "GET", "path": "/large"}
    reply = game.connect("udp").ask("sdk", **request)
    assert (reply["status"], reply["reply"]) == (200, None)
    assert "use TCP" in reply["error"]
    assert game.connect("tcp").ask("sdk", **request)["reply"] == "x" * 70_000
    assert sidecar.count("/large") == 1


def test_slow_call_blocks_nothing_and_runs_once_however_often_it_is_resent(client, sidecar):
    request = {"id": 7, "method": "POST", "path": "/slow"}
    client.send("sdk", **request)
    sidecar.wait_for("/slow")
    client.send("sdk", **request)
    assert client.ask("echo", text="meanwhile") == {"text": "meanwhile"}
    assert client.ask("sdk", method="GET", path="/gameserver")["status"] == 200
    sidecar.release_slow_calls.set()
    first = client.receive()
    client.send("sdk", **request)
    assert client.receive() == first == {"id": 7, "status": 200, "reply": {}, "error": None}
    assert sidecar.count("/slow") == 1


def test_only_the_oldest_replies_are_forgotten(game):
    client = game.connect("tcp")
    client.ask("echo", id="old", text="first")
    for _ in range(9):
        client.ask("echo", text="x" * 500_000)
    client.ask("echo", id="new", text="first")
    assert client.ask("echo", id="old", text="second") == {"text": "second"}
    assert client.ask("echo", id="new", text="second") == {"text": "first"}


def test_tcp_client_that_has_finished_sending_still_gets_its_reply(game, sidecar):
    client = game.connect("tcp")
    request_id = client.send("sdk", method="POST", path="/slow")
    client.socket.shutdown(socket.SHUT_WR)
    sidecar.wait_for("/slow")
    sidecar.release_slow_calls.set()
    assert client.receive()["id"] == request_id


def test_health_pings_stop_and_resume(client, sidecar):
    assert client.ask("health", on=False) == {}
    pings = sidecar.count("/health")
    time.sleep(QUIET_SECONDS)
    assert sidecar.count("/health") <= pings + 1  # One may have been on its way.
    assert client.ask("health", on=True) == {}
    sidecar.wait_for_more_pings(2)


def test_exit_replies_and_logs_first(client, game):
    assert client.ask("exit", code=3) == {}
    assert game.exit_code() == 3
    assert game.log()[0] == {"log": "start", "time": ANY}
    assert game.log()[-1] == {"log": "exit", "code": 3, "lines": len(game.log()), "time": ANY}


def test_hung_game_is_silent_and_survives_sigterm(client, game, sidecar):
    others = [game.connect("udp"), game.connect("tcp")]
    others[0].send("sdk", method="POST", path="/slow")
    sidecar.wait_for("/slow")
    assert client.ask("hang") == {}
    pings = sidecar.count("/health")
    sidecar.release_slow_calls.set()
    game.process.terminate()
    for each in client, *others:
        each.send("exit", code=1)
    assert select.select([each.socket for each in (client, *others)], [], [], QUIET_SECONDS)[0] == []
    assert sidecar.count("/health") <= pings + 1
    assert game.process.poll() is None


def test_malformed_requests_are_refused(client):
    unreadable = [b"", b"{", b"\xff", b"[]", b'{"do": "hang"}', b'{"id": NaN}', b'{"id": 1e999}']
    too_deep = [b"[" * 20_000, b'{"id": %s}' % (b"[" * 200 + b"]" * 200)]
    for raw in unreadable + too_deep:
        client.send_raw(raw)
        assert client.receive() == {"id": None, "refused": ANY}, raw
    for request_id, (culprit, request) in enumerate(
        [
            ("do", {}),
            ("do", {"do": ["echo"]}),
            ("text", {"do": "echo"}),
            ("method", {"do": "sdk", "path": "/ready"}),
            ("path", {"do": "sdk", "method": "GET", "path": "ready"}),
            ("path", {"do": "sdk", "method": "GET", "path": "/a b"}),
            ("calls", {"do": "calls", "calls": []}),
            ("path", {"do": "calls", "calls": [{"method": "GET"}]}),
            ("messages", {"do": "watch", "messages": 0}),
            ("seconds", {"do": "skip", "seconds": 601}),
            ("on", {"do": "health", "on": "no"}),
            ("code", {"do": "exit", "code": True}),
            ("code", {"do": "exit", "code": 256}),
        ]
    ):
        client.send_raw(json.dumps({"id": request_id, **request}).encode())
        reply = client.receive()
        assert reply["id"] == request_id
        assert reply["refused"].startswith(f'"{culprit}"')
    assert client.ask("echo", text="alive") == {"text": "alive"}


def test_overlong_line_is_refused_once(game):
    client = game.connect("tcp")
    client.send("echo", text="x" * 3_000_000)
    assert client.receive() == {"id": None, "refused": ANY}
    assert client.ask("echo", text="alive") == {"text": "alive"}


def test_call_in_flight_at_sigkill_leaves_a_trace(game, sidecar):
    game.connect("udp").send("sdk", method="POST", path="/slow", body={})
    sidecar.wait_for("/slow")
    game.process.kill()
    assert game.exit_code() == -signal.SIGKILL
    assert [line["log"] for line in game.log(path="/slow")] == ["sdk-begin"]
    assert [line["log"] for line in game.log(path="/ready")] == ["sdk-begin", "sdk"]


def test_game_waits_quietly_for_a_late_sidecar(launch, sidecar):
    sidecar.stop()
    game = launch()
    wait_until(game.is_listening)
    time.sleep(QUIET_SECONDS)
    assert [line["log"] for line in game.log()] == ["start"]
    sidecar.start()
    assert game.wait_for_log(log="sdk", path="/ready")["status"] == 200
    assert game.wait_for_log(log="sdk", path="/health")["body"] == {}
    assert not game.log(log="sdk-begin", path="/health")
    assert {path for _, path, _ in sidecar.requests} == {"/gameserver", "/health", "/ready"}


def test_ready_is_not_repeated_when_its_reply_is_lost(launch, sidecar):
    sidecar.dropped_paths = {"/ready"}
    assert launch().wait_for_log(log="sdk", path="/ready")["status"] == 0
    sidecar.wait_for_more_pings(10)
    assert sidecar.count("/ready") == 1


def test_ready_after_delays_ready(launch):
    game = launch("--ready-after", 0.2)
    assert game.wait_for_log(path="/ready")["start"] - game.log(path="/gameserver")[0]["end"] >= 0.2


def test_never_ready_only_pings(launch, sidecar):
    launch("--never-ready")
    sidecar.wait_for_more_pings()
    assert sidecar.count("/ready") == 0


@pytest.mark.parametrize("code", [0, 9])
def test_crash_before_ready_follows_the_delay(launch, sidecar, code):
    game = launch("--crash-before-ready", code, "--ready-after", 0.1)
    assert game.exit_code() == code
    assert game.log(log="exit", code=code)[0]["time"] - game.log(path="/gameserver")[0]["end"] >= 0.1
    assert sidecar.count("/ready") == 0


def test_shutdown_follows_allocation_and_the_game_runs_until_sigterm(launch, sidecar):
    game = launch("--shutdown-after", 0.1)
    allocated = move_to("Allocated", sidecar, game)
    assert game.wait_for_log(log="sdk", path="/shutdown")["start"] - allocated >= 0.1
    sidecar.wait_for_more_pings(10)
    assert sidecar.count("/shutdown") == 1
    game.process.terminate()
    assert game.exit_code() == 0
    assert game.log()[-1] == {"log": "exit", "code": 0, "lines": len(game.log()), "time": ANY}


def test_return_to_ready_cancels_the_shutdown_and_the_next_match_is_timed_afresh(launch, sidecar):
    game = launch("--shutdown-after", 1)
    move_to("Allocated", sidecar, game)
    move_to("Ready", sidecar, game)
    time.sleep(QUIET_SECONDS)
    allocated_again = move_to("Allocated", sidecar, game)
    assert game.wait_for_log(path="/shutdown")["start"] - allocated_again >= 1


def test_shutdown_checks_the_state_that_the_watch_missed(launch, sidecar):
    stale = json.dumps({"result": {"status": {"state": "Allocated"}}})
    sidecar.canned[WATCH] = (200, stale)
    sidecar.state = "Ready"
    launch("--shutdown-after", 0).wait_for_log(path=WATCH, reply={"state": "Allocated"})
    sidecar.wait_for_more_pings(10)
    assert sidecar.count("/shutdown") == 0


def test_watch_and_pings_resume_after_the_sidecar_restarts(launch, sidecar):
    game = launch("--shutdown-after", 0)
    move_to("Ready", sidecar, game)
    game.wait_for_log(log="sdk", path="/ready")
    sidecar.stop()
    game.wait_for_log(path="/health", status=0)
    sidecar.state = "Allocated"
    sidecar.start()
    sidecar.wait_for("/shutdown")
    sidecar.wait_for_more_pings(2)
    assert sidecar.count("/ready") == 1


def test_lingering_game_answers_and_pings_after_sigterm(launch, sidecar):
    game = launch("--linger", 600)
    sidecar.wait_for("/ready")
    game.process.terminate()
    sidecar.wait_for_more_pings()
    assert game.connect("udp").ask("echo", text="still here") == {"text": "still here"}


def test_linger_ends_in_a_clean_exit(launch):
    game = launch("--linger", 0.2)
    game.wait_for_log(log="start")
    terminated = time.time()
    game.process.terminate()
    assert game.exit_code() == 0
    assert game.log(log="exit")[0]["time"] - terminated >= 0.2


def test_port_zero_waits_for_the_assigned_port(launch, sidecar):
    game = launch("--port", 0)
    sidecar.wait_for("/gameserver", times=2)
    assert sidecar.count("/ready") == 0
    sidecar.ports = [{"name": "game", "port": game.port}, {"name": "other", "port": free_port()}]
    sidecar.wait_for("/ready")
    for protocol in "udp", "tcp":
        assert game.connect(protocol).ask("echo", text=protocol) == {"text": protocol}


def test_udp_only_leaves_the_tcp_port_alone(launch, sidecar):
    with socket.create_server((HOST, 0)) as taken:
        launch("--udp-only", "--port", taken.getsockname()[1])
        sidecar.wait_for("/ready")
    assert sidecar.count("/ready") == 1


def test_game_that_cannot_listen_dies_without_calling_ready(launch, sidecar):
    with socket.create_server((HOST, 0)) as taken:
        assert launch("--port", taken.getsockname()[1]).exit_code() == 70
    assert sidecar.count("/ready") == 0


@pytest.mark.parametrize("option", ["--port=65536", "--health-period=0", "--linger=-1", "--crash-before-ready=256"])
def test_option_out_of_range_is_a_usage_error(launch, option):
    assert launch(option).exit_code() == 2
