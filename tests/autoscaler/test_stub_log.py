"""The stub's answers on their way from its log to the history, and to a scenario that waits for them."""

import json
import threading
import time
from contextlib import closing
from unittest.mock import Mock

import pytest

from agonize import Stub, WaitFailed
from agonize.history.events import FORMAT, Header, Target, WebhookAnswered
from agonize.model.autoscaling.stub import STUB_LABEL
from agonize.record.pod_logs import PodLogs
from agonize.record.recorder import Recorder
from agonize.scenario.workspace import Workspace

ANSWER = {"log": "answer", "path": "/hold", "start": 1, "end": 2, "status": 200, "request": {}, "reply": {}}


class EndlessLog:
    def __init__(self):
        self._interrupted = threading.Event()

    def __iter__(self):
        yield b"2026-01-01T00:00:00Z " + json.dumps(ANSWER).encode() + b"\n"
        self._interrupted.wait()

    def interrupt(self):
        self._interrupted.set()


@pytest.fixture
def recorder(tmp_path):
    with closing(Recorder(Mock(), tmp_path / "history.jsonl", Header(FORMAT, "test", 0), checks=())) as recorder:
        yield recorder


def test_answers_are_recorded_and_nobody_waits_for_the_log_to_end(recorder, tmp_path):
    logs, heard = PodLogs(Mock(stream=lambda *_, **__: EndlessLog()), recorder, tmp_path), []
    recorder.listeners.append(heard.append)
    metadata = {"name": "stub", "namespace": "demo", "uid": "u", "resourceVersion": "1", "labels": {STUB_LABEL: "true"}}
    status = {"containerStatuses": [{"name": "stub", "state": {"running": {}}}]}

    recorder.changed_object("pod", "added", {"metadata": metadata, "status": status})
    assert recorder.wait_for(lambda: isinstance(heard[-1], WebhookAnswered), 30)
    began = time.monotonic()
    logs.stop(patience=60)

    assert time.monotonic() - began < 30
    assert (heard[-1].stub, heard[-1].path, heard[-1].end) == (Target("Pod", "demo", "stub", "u"), "/hold", 2)


def test_a_scenario_waits_for_a_new_call_to_its_own_stub_and_path(recorder):
    workspace = Workspace(Mock(), Mock(), "demo", recorder)
    workspace.create = workspace.create_unwatched = lambda *_: Mock(view=Mock(container_statuses=[Mock(ready=True)]))
    stub = Stub(workspace, "stub", "account")

    def answer_soon(name, path):
        event = WebhookAnswered(Target("Pod", "demo", name), path, 1, 2, 200)
        threading.Timer(0.1, recorder.record, [event]).start()

    with recorder.changed:  # so that the answer cannot come before the wait
        answer_soon("stub", "/hold")
        assert stub.called("/hold") == 1
    for name, path, seconds in [("stub", "/fail", 0), ("other", "/hold", 0), ("stub", "/hold", 60)]:
        answer_soon(name, path)
        with pytest.raises(WaitFailed, match="stub to be called at /hold"):
            stub.called("/hold", seconds=seconds, timeout=0.3)
