"""An API server on loopback that answers 429 while it fills its cache."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from rig import eventually

from agonize.cluster import kube as kube_module
from agonize.cluster.kube import ApiError, Kube
from agonize.history import events
from agonize.record import watch
from agonize.record.recorder import Recorder

NOT_READY = {"code": 429, "message": "storage is (re)initializing", "details": {"retryAfterSeconds": 7}}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        api = self.server
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        verb = "WATCH" if "watch=true" in self.path else self.command
        api.requests.append(verb)
        refused = api.requests.count(verb) <= api.refusals.get(verb, 0)
        listing = {"items": [], "metadata": {"resourceVersion": "1"}}
        self.send_response(429 if refused else 200)
        self.send_header("Retry-After", api.retry_after)
        self.end_headers()
        if refused or verb != "WATCH":
            self.wfile.write(json.dumps(NOT_READY if refused else listing).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = answer

    def log_message(self, *arguments):
        pass


class Clock:
    """Its time passes only in waits."""

    def __init__(self):
        self.pauses = []

    def monotonic(self):
        return sum(self.pauses)

    def wait(self, seconds):
        self.pauses.append(seconds)

    def set(self):
        pass

    def is_set(self):
        return False


@pytest.fixture
def api(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.refusals, server.retry_after, server.clock = [], {}, "7", Clock()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        config = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        with closing(Kube(tmp_path / "kubeconfig")) as server.kube:
            monkeypatch.setattr(kube_module, "time", server.clock)
            server.kube._closed = server.clock
            yield server
        server.shutdown()


@pytest.mark.parametrize(("header", "pause"), [("7", 7), ("0", 1), ("soon", 1)])
def test_read_waits_as_long_as_it_is_told(api, header, pause):
    api.refusals, api.retry_after = {"GET": 2}, header

    assert api.kube.items("/pods") == []
    assert api.clock.pauses == [pause, pause]


@pytest.mark.parametrize(("header", "requests"), [("25", 3), ("3600", 1)])
def test_read_gives_up_within_a_minute(api, header, requests):
    api.refusals, api.retry_after = {"GET": 100}, header

    with pytest.raises(ApiError, match="429: storage is"):
        api.kube.get("/pods")
    assert len(api.requests) == requests


@pytest.mark.parametrize("method", ["POST", "PATCH", "DELETE"])
def test_write_is_sent_once(api, method):
    api.refusals = {method: 1}

    with pytest.raises(ApiError, match="429"):
        api.kube.request(method, "/pods/a", {})
    assert api.requests == [method]


def test_deletion_by_label_waits_for_the_cache_and_is_sent_once(api):
    api.refusals = {"GET": 2}

    api.kube.delete("/pods", labelSelector="ours")

    assert api.requests == ["GET", "GET", "GET", "DELETE"]


def test_recorder_lists_watches_and_catches_up(api, tmp_path):
    api.refusals = {"GET": 1, "WATCH": 1}
    header = events.Header(events.FORMAT, "test", 0)

    with closing(Recorder(api.kube, tmp_path / "history.jsonl", header, checks=())) as recorder:
        recorder.watch(watch.WatchSource("pod", "/pods"))
        eventually(lambda: api.requests.count("WATCH") > 1)
        api.refusals["GET"] = 3
        recorder.end()

    assert api.requests.count("GET") == 4


def watch_on(stream, clock, monkeypatch):
    monkeypatch.setattr(watch, "time", clock)
    made = watch.Watch(SimpleNamespace(stream=stream), watch.WatchSource("pod", "/pods"), sink=None)
    made._stopped = clock
    return made


def test_watch_that_is_put_off_within_its_stream_waits_as_told_and_gives_up(monkeypatch):
    clock, notice = Clock(), json.dumps({"type": "ERROR", "object": NOT_READY}).encode()

    with pytest.raises(ApiError, match="429"):
        watch_on(lambda *arguments, **query: [notice], clock, monkeypatch).follow()
    assert clock.pauses == [7] * 9


def test_time_spent_being_put_off_does_not_begin_a_new_outage(monkeypatch):
    clock = Clock()

    def put_off(*arguments, **query):
        assert clock.monotonic() < 600
        clock.wait(watch.OUTAGE_LIMIT + 1)
        raise ApiError(429, NOT_READY["message"])

    with pytest.raises(ApiError, match="429"):
        watch_on(put_off, clock, monkeypatch).follow()
