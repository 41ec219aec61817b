import threading
from contextlib import closing

import pytest

from agonize.cluster.kube import ApiError
from agonize.history import events
from agonize.record import container_log, pod_logs
from agonize.record.recorder import Recorder

RUNNING, CRASHED = {"state": {"running": {}}}, {"state": {"terminated": {"exitCode": 2}}}


class Log:
    """Lines, each stamped with its number, and errors to raise between them. An `endless` one then blocks."""

    def __init__(self, *steps, endless=False):
        self.steps = steps
        self.opened = threading.Event()
        self.over = threading.Event()
        if not endless:
            self.over.set()

    def __iter__(self):
        self.opened.set()
        for number, step in enumerate(self.steps):
            if isinstance(step, Exception):
                raise step
            yield step if isinstance(step, bytes) else f"2026-01-01T00:00:{number:02}Z {step}\n".encode()
        self.over.wait()

    def interrupt(self):
        self.over.set()


class Rig:
    """A recorder, and an API server that has the logs of a container's present life and of the one before."""

    def __init__(self, folder, keeps_gone):
        self.present, self.previous, self.queries, self.threads, self.events = [], [], [], [], []
        header = events.Header(events.FORMAT, "test", 0)
        self.recorder = Recorder(self, folder / "history.jsonl", header, checks=(), keeps_gone=keeps_gone)
        self.recorder.listeners.append(self.events.append)
        start = self.recorder.in_background
        self.recorder.in_background = lambda name, work: self.threads.append(start(name, work)) or self.threads[-1]

    def stream(self, path, silence_limit, **query):
        self.queries.append(query)
        logs = self.previous if query["previous"] else self.present
        return logs.pop(0) if logs else Log()

    def show(self, status, change="modified"):
        metadata = {"name": "controller", "namespace": "agones-system", "uid": "pod", "resourceVersion": "1"}
        found = {"metadata": metadata, "status": {"containerStatuses": [{"name": "main"} | status]}}
        self.recorder.changed_object("system-pod", change, found)

    def panics(self):
        for thread in self.threads:
            thread.join(30)
            assert not thread.is_alive()
        self.recorder.wait_for(lambda: True, 0)  # raises if a thread has died
        return [event.line for event in self.events if isinstance(event, events.Panicked)]


@pytest.fixture(params=[True, False], ids=["as in a run", "as under watch"])
def rig(request, tmp_path, monkeypatch):
    monkeypatch.setattr(container_log, "RETRY_PAUSE", 0.01)
    made = Rig(tmp_path, keeps_gone=request.param)
    with closing(made.recorder):
        yield made


def test_each_kind_of_panic_is_found_in_a_pod_that_appears_later(rig):
    found = [
        "panic: nil map [recovered]",
        "fatal error: concurrent map writes",
        '{"message":"http: panic serving 10.0.0.1:1: nil map"}',
        'E0101 "Observed a panic" panic="nil map"',
    ]
    rig.present = [Log('{"message":"label is panic: no"}', *found, "\tpanic: nil map", "panic({0x1, 0x2})")]

    with closing(pod_logs.PanicFinder(rig, rig.recorder)):
        rig.show(CRASHED, "added")

        assert rig.panics() == found


def test_a_broken_stream_neither_loses_nor_repeats_a_panic(rig):
    line = "http: panic serving"
    rig.present = [Log(line, ApiError(0, "reset")), Log(line, line)]
    rig.show(CRASHED, "listed")

    with closing(pod_logs.PanicFinder(rig, rig.recorder)):
        assert rig.panics() == [line, line]
    assert rig.queries[0]["sinceSeconds"] >= 1


def test_a_panic_whose_line_was_cut_is_recorded_once_and_in_full(rig):
    cut = b"2026-01-01T00:00:00Z panic: nifailed to create fsnotify watcher: too many open files"
    rig.present = [Log(cut), Log("panic: nil map")]
    rig.show(CRASHED, "listed")

    with closing(pod_logs.PanicFinder(rig, rig.recorder)):
        assert rig.panics() == ["panic: nil map"]


def test_a_second_request_does_not_reach_back_before_the_search_began(rig):
    earlier, first = b"2025-12-31T23:59:59Z panic: of an earlier run\n", b"2026-01-01T00:00:00Z hello\n"
    rig.present = [Log(first), Log(earlier, first, "panic: new")]
    rig.show(CRASHED, "listed")

    with closing(pod_logs.PanicFinder(rig, rig.recorder)):
        assert rig.panics() == ["panic: new"]


def test_a_life_that_was_over_before_the_watch_showed_it_is_read(rig):
    rig.previous = [Log("panic: at start")]

    with closing(pod_logs.PanicFinder(rig, rig.recorder)):
        rig.show(CRASHED | {"restartCount": 1})

        assert rig.panics() == ["panic: at start"]


@pytest.mark.parametrize("status", [403, 404])
def test_a_log_that_cannot_be_had_is_given_up(rig, status):
    rig.present = [Log(ApiError(status, "no"))]

    with closing(pod_logs.PanicFinder(rig, rig.recorder)):
        rig.show(RUNNING)

        assert rig.panics() == []
    assert len(rig.queries) == 1


def test_search_outlasts_an_api_server_that_refuses_while_it_starts(rig):
    rig.present = [Log(ApiError(0, "reset")), Log(ApiError(403, "no")), Log("panic: later")]

    with closing(pod_logs.PanicFinder(rig, rig.recorder)):
        rig.show(CRASHED, "added")

        assert rig.panics() == ["panic: later"]


def test_the_search_ends_with_its_pod(rig):
    with closing(pod_logs.PanicFinder(rig, rig.recorder)):
        rig.show(RUNNING)
        rig.show(RUNNING, "deleted")

        assert rig.panics() == []


def test_closing_cuts_off_a_silent_log(rig):
    rig.present = [log := Log(endless=True)]

    with closing(pod_logs.PanicFinder(rig, rig.recorder)):
        rig.show(RUNNING)
        assert log.opened.wait(30)

    assert rig.panics() == []
