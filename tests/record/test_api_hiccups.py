"""Errors that a real API server will not produce on demand."""

import json
import threading
import time
from contextlib import closing

import pytest

from agonize.cluster.kube import ApiError
from agonize.errors import BadInput
from agonize.history import events
from agonize.history.file import read_history
from agonize.install import readiness
from agonize.record import watch
from agonize.record.recorder import Recorder
from agonize.scenario.allocation import Allocator, request_allocation
from agonize.scenario.workspace import Workspace


class Script(list):
    """A stream: lines, and functions to call between them."""

    def __iter__(self):
        for step in super().__iter__():
            if isinstance(step, Exception):
                raise step
            if callable(step):
                step()
            else:
                yield json.dumps(step).encode() + b"\n"

    def interrupt(self):
        pass


class ScriptedKube:
    def __init__(self, *streams):
        self.streams = list(map(Script, streams))
        self.used_up = threading.Event()

    def get(self, path, **query):
        return {"items": [], "metadata": {"resourceVersion": "1"}}

    def create(self, path, manifest):
        raise ApiError(500, "the object has been modified")

    def stream(self, *arguments, **query):
        if not self.streams:
            self.used_up.set()
        return self.streams.pop(0) if self.streams else Script()


def recording(kube, folder):
    return closing(Recorder(kube, folder / "history.jsonl", events.Header(events.FORMAT, "test", 0), checks=()))


def recorded(recorder, kind):
    return [event for event in read_history(recorder.path, warn=lambda text: None) if isinstance(event, kind)]


def test_old_watch_survives_one_error(tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "OUTAGE_LIMIT", 0.2)
    error = {"type": "ERROR", "object": {"code": 500, "message": "a blip"}}
    kube = ScriptedKube([error], [lambda: time.sleep(0.3), error])

    with recording(kube, tmp_path) as recorder:
        recorder.watch(watch.WatchSource("pod", "/pods"))

        assert kube.used_up.wait(30)


def test_allocation_that_gets_a_server_error_is_unknown(tmp_path):
    kube = ScriptedKube()

    with recording(kube, tmp_path) as recorder:
        workspace = Workspace(None, kube, "test", recorder)
        allocation = request_allocation(workspace, Allocator(None, kube, None), "kubernetes", {})

    assert (allocation.state, allocation.allocated) == ("Unknown", False)
    assert [reply.outcome for reply in recorded(recorder, events.Completed)] == ["unknown"]


def test_build_whose_writes_the_checks_would_excuse_is_refused():
    managed = [{"manager": "my-controller", "fieldsV1": {"f:status": {"f:state": {}}}}]
    kube = ScriptedKube()
    kube.items = lambda path, **query: ["the probe"]
    kube.get = lambda path: {"metadata": {"managedFields": managed}, "status": {"state": "Ready"}}

    with pytest.raises(BadInput, match="'my-controller'"):
        readiness.allocate_a_server(kube, "default")


@pytest.mark.parametrize("needs_an_edit", [False, True])
def test_probe_tells_of_a_server_that_is_allocated_only_once_it_is_edited(monkeypatch, needs_an_edit):
    monkeypatch.setattr(readiness, "PATIENCE", 0)
    monkeypatch.setattr(readiness, "_AT_ONCE", 600)
    monkeypatch.setattr(readiness, "_require_known_writer", lambda *_: None)
    kube, edits = ScriptedKube(), []
    kube.items, kube.get = lambda path, **query: ["the probe"], lambda path: {"status": {"state": "Ready"}}
    kube.patch, kube.delete = lambda path, patch: edits.append(patch), lambda path, **query: None
    kube.create = lambda *_: {"status": {"state": "UnAllocated" if needs_an_edit and not edits else "Allocated"}}

    assert readiness.allocate_a_server(kube, "default") == needs_an_edit


@pytest.mark.parametrize("status", [401, 403, 404])
def test_watch_outlasts_an_api_server_that_refuses_while_it_starts(tmp_path, status):
    kube = ScriptedKube([ApiError(0, "reset")], [ApiError(status, "not yet")])

    with recording(kube, tmp_path) as recorder:
        recorder.watch(watch.WatchSource("pod", "/pods"))

        assert kube.used_up.wait(30)
        assert recorded(recorder, events.Broken) == []


def test_watch_of_some_namespaces_neither_records_nor_waits_for_the_others(tmp_path):
    def pod(namespace, version):
        return {"metadata": {"name": "a", "namespace": namespace, "uid": version, "resourceVersion": version}}

    listed, added = [pod("ours", "1"), pod("theirs", "2")], [pod("theirs", "3"), pod("ours", "4")]
    kube = ScriptedKube([{"type": "ADDED", "object": each} for each in added])
    kube.get = lambda path, **query: {"items": listed, "metadata": {"resourceVersion": "2"}}
    kube.read = lambda *_, **query: json.dumps({"items": listed + added, "metadata": {"resourceVersion": "4"}})

    with recording(kube, tmp_path) as recorder:
        recorder.watch(watch.WatchSource("pod", "/pods", namespaces=["ours"]))
        recorder.end()

    assert [each.object.metadata.uid for each in recorded(recorder, events.PodSeen)] == ["1", "4"]
