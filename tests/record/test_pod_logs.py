"""Logs from a kubelet that runs out of inotify instances, rotates them, and has its streams cut."""

import json
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from rig import eventually

from agonize.cluster.kube import ApiError
from agonize.history import events
from agonize.record import container_log
from agonize.record.pod_logs import PodLogs
from agonize.record.recorder import Recorder
from agonize.record.watch import GAME_CONTAINER_LABEL

NO_INOTIFY = b"failed to create fsnotify watcher: too many open files"
RUNNING, ENDED = {"state": {"running": {}}}, {"state": {"terminated": {"exitCode": 1}}}
BACKING_OFF = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": ENDED["state"]}
START = {"log": "start"}


def call(path):
    return {"log": "sdk", "method": "POST", "path": path, "start": 1, "end": 2}


def game(*paths):
    return [START, *map(call, paths), {"log": "exit", "lines": len(paths) + 2}]


def text_of(entry):
    return entry if isinstance(entry, bytes) else json.dumps(entry).encode() + b"\n"


class Reply:
    def __init__(self, content, broken=False):
        self.content, self.broken = content, broken

    def __iter__(self):
        lines = self.content.splitlines(keepends=True)
        yield from (line for line in lines if line.endswith(b"\n") or not self.broken)
        if self.broken:
            raise ApiError(0, "connection reset")

    def interrupt(self):
        pass


class Node:
    """A kubelet with one Pod, and all that records its log. `mishaps` spoil the next replies, one each."""

    def __init__(self, folder):
        self.current, self.previous, self.mishaps, self.queries, self.events = [], [], [], [], []
        self.after_following, self.labels = b"", {GAME_CONTAINER_LABEL: "game"}
        self.clock = datetime.fromisoformat("2026-01-01T09:00:00+09:00")
        self.lock = threading.RLock()
        self.folder = folder
        self.recorder = Recorder(self, folder / "history.jsonl", events.Header(events.FORMAT, "test", 0), checks=())
        self.recorder.listeners.append(self.events.append)
        self.logs = PodLogs(self, self.recorder, folder)

    def print(self, *entries, apart=2.5):
        with self.lock:
            for entry in entries:
                self.clock += timedelta(seconds=apart)
                self.current.append((self.clock, text_of(entry)))

    def restart(self, *entries):
        with self.lock:
            self.previous, self.current = self.current, []
            self.print(*entries)

    def stream(self, path, silence_limit, **query):
        with self.lock:
            self.queries.append(query)
            since = datetime.fromisoformat(query.get("sinceTime", datetime.min.replace(tzinfo=UTC).isoformat()))
            content = b"".join(
                f"{time:%Y-%m-%dT%H:%M:%S.%f}000+09:00 ".encode() * query.get("timestamps", False) + text
                for time, text in (self.previous if query["previous"] else self.current)
                if time >= since
            )
            content += self.after_following * query["follow"]
            return self.mishaps.pop(0)(content) if self.mishaps else Reply(content)

    def show(self, status, change="modified", restarts=0):
        metadata = {"name": "a", "uid": "pod", "resourceVersion": "1", "labels": self.labels}
        metadata["ownerReferences"] = [{"kind": "GameServer", "name": "a", "uid": "server"}]
        statuses = [{"name": "game", "restartCount": restarts} | status]
        self.recorder.changed_object("pod", change, {"metadata": metadata, "status": {"containerStatuses": statuses}})

    def calls(self):
        return [event.path for event in self.events if isinstance(event, events.SdkCall)]

    def await_calls(self, *paths):
        assert self.recorder.wait_for(lambda: self.calls() == list(paths), 30), self.calls()

    def await_requests(self, count):
        wanted = len(self.queries) + count
        eventually(lambda: len(self.queries) >= wanted)

    def finish(self):
        """The calls, and whether each log was whole."""
        self.logs.stop(patience=30)
        self.recorder.wait_for(lambda: True, 0)  # raises if a thread has died
        return self.calls(), [event.whole for event in self.events if isinstance(event, events.SdkLogEnded)]

    def saved(self, name="a.game.log"):
        return (self.folder / name).read_bytes()

    def close(self):
        self.logs.stop(patience=0)
        self.recorder.close()


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    for name in ("RETRY_PAUSE", "SHORT_PAUSE", "WATCH_LAG"):
        monkeypatch.setattr(container_log, name, 0.001)
    monkeypatch.setattr(container_log, "POLLING_SPELL", 600)


@pytest.fixture
def node(tmp_path):
    with closing(Node(tmp_path)) as made:
        yield made


@pytest.mark.parametrize("words", [NO_INOTIFY, NO_INOTIFY + b"\n", b"two\nlines", text_of(call("/forged"))])
def test_calls_are_recorded_as_they_come_from_a_kubelet_that_cannot_follow(node, words):
    log = game("/ready", "/reserve", "/shutdown")
    node.after_following = words
    node.print(*log[:2])
    node.show(RUNNING)
    node.await_calls("/ready")
    node.print(log[2])
    node.await_calls("/ready", "/reserve")
    node.print(*log[3:])

    assert node.finish() == (["/ready", "/reserve", "/shutdown"], [True])
    assert node.saved() == b"".join(map(text_of, log))
    assert sum(query["follow"] for query in node.queries) == 1


def test_following_is_tried_again(node, monkeypatch):
    monkeypatch.setattr(container_log, "POLLING_SPELL", 0.01)
    node.after_following = NO_INOTIFY
    node.show(RUNNING)

    eventually(lambda: sum(query["follow"] for query in node.queries) > 1)


def test_polled_log_of_another_container_is_saved_up_to_the_stop(node, monkeypatch):
    monkeypatch.setattr(container_log, "RETRY_PAUSE", 600)
    node.labels, node.after_following = {}, NO_INOTIFY
    node.print(b"one\n")
    node.show(RUNNING)
    eventually(lambda: node.queries)
    node.print(b"two\n")

    node.logs.stop(patience=0)

    eventually(lambda: node.saved() == b"one\ntwo\n")


@pytest.mark.parametrize("status", [RUNNING, ENDED], ids=["running", "ended"])
@pytest.mark.parametrize("words", [b"", NO_INOTIFY, NO_INOTIFY + b"\n", None])
def test_stream_may_be_cut_anywhere(tmp_path, status, words):
    log = game("/ready", "/ready")
    ends = [sum(36 + len(text_of(entry)) for entry in log[:count]) for count in range(len(log))]
    # Between lines, in the stamp, after it, in the text, and before the newline.
    for cut in sorted({max(0, end + offset) for end in ends for offset in (0, 10, 36, 45, -1)}):
        (folder := tmp_path / str(cut)).mkdir()
        with closing(Node(folder)) as node:
            node.mishaps = [lambda content, cut=cut: Reply(content[:cut] + (words or b""), broken=words is None)]
            node.print(*log)
            node.show(status)

            assert node.finish() == (["/ready", "/ready"], [True]), cut


def test_equal_lines_with_equal_or_unordered_stamps_are_each_recorded_once(node):
    log = game("/a", "/a", "/b", "/c")
    node.print(*log[:2])
    node.show(RUNNING)
    node.await_calls("/a")
    node.print(log[2], apart=0)
    node.await_calls("/a", "/a")
    node.print(log[3], apart=-1.5)
    node.await_calls("/a", "/a", "/b")
    node.print(*log[4:], apart=60)

    assert node.finish() == (["/a", "/a", "/b", "/c"], [True])


@pytest.mark.parametrize(("kept", "calls", "whole"), [(2, ["/a", "/b", "/c"], True), (3, ["/a", "/c"], False)])
def test_rotated_log_is_read_on_and_is_whole_only_if_nothing_was_missed(node, kept, calls, whole):
    log = game("/a", "/b", "/c")
    node.print(*log[:2])
    node.show(RUNNING)
    node.await_calls("/a")
    with node.lock:
        node.print(*log[2:])
        del node.current[:kept]

    assert node.finish() == (calls, [whole])


def test_restart_that_the_watch_shows_late_is_not_taken_for_a_rotation(node, monkeypatch):
    monkeypatch.setattr(container_log, "WATCH_LAG", 30)
    node.print(START, call("/a"))
    node.show(RUNNING)
    node.await_calls("/a")
    with node.lock:
        node.print(call("/b"))
        node.restart(*game("/c"))
        asked = len(node.queries)
    eventually(lambda: len(node.queries) > asked)
    node.show(RUNNING, restarts=1)

    calls, whole = node.finish()
    assert (sorted(calls), sorted(whole)) == (["/a", "/b", "/c"], [False, True])
    assert node.saved("a.game.restart-1.log") == b"".join(map(text_of, game("/c")))


@pytest.mark.parametrize("status", [BACKING_OFF, ENDED], ids=["backing off", "watch behind"])
def test_one_log_is_not_copied_for_two_lives(node, status):
    node.print(*game("/a"))
    node.previous = node.current
    node.show(status, restarts=1)

    calls, whole = node.finish()
    assert (calls, sorted(whole)) == (["/a"], [False, True])


def test_life_that_is_counted_before_it_runs_is_waited_for(node):
    node.print(*game("/a"))
    node.show(RUNNING)
    node.await_calls("/a")
    node.show({"state": {"waiting": {}}, "lastState": ENDED["state"]}, restarts=1)
    node.await_requests(10)
    node.restart(*game("/b"))
    node.show(RUNNING, restarts=1)

    assert node.finish() == (["/a", "/b"], [True, True])


def test_log_that_goes_with_its_pod_is_not_whole(node):
    node.after_following = NO_INOTIFY
    node.print(START, call("/a"))
    node.show(RUNNING)
    node.await_calls("/a")
    node.show(RUNNING, "deleted")

    assert node.finish() == (["/a"], [False])


def test_ended_container_is_not_followed_and_keeps_its_unended_last_line(node):
    node.labels = {}
    node.print(b"one\n", b"Segmentation fault")
    node.show(ENDED)

    assert node.finish() == ([], [])
    assert node.saved() == b"one\nSegmentation fault"
    assert not any(query["follow"] for query in node.queries)
