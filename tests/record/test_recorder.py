"""The recorder against a real API server."""

import os
import signal
import threading
import time
from contextlib import closing

import pytest
from rig import PROGRESS, eventually, processes_of

from agonize.cluster import registry
from agonize.cluster.kube import NAMESPACES, PODS, ApiError, Kube
from agonize.history import events
from agonize.history.file import read_history
from agonize.record import watch
from agonize.record.recorder import Recorder, RecordingFailed
from agonize.record.watch import WatchSource

pytestmark = pytest.mark.cluster


class GatedKube(Kube):
    """Holds back new watches while the gate is shut, and counts those that it lets through."""

    def __init__(self, kubeconfig):
        super().__init__(kubeconfig)
        self.gate = threading.Event()
        self.gate.set()
        self.held = threading.Event()
        self.watches = 0

    def stream(self, *arguments, **query):
        if not self.gate.is_set():
            self.held.set()
        self.gate.wait()
        self.watches += 1
        return super().stream(*arguments, **query)

    def shut(self):
        """Return once the server has closed the watch and the next one is being held."""
        self.gate.clear()
        assert self.held.wait(60)


class Pods:
    """Pods that are never scheduled, so that only the test changes them."""

    def __init__(self, kube, namespace):
        self.kube, self.namespace = kube, namespace

    def create(self, name):
        container = {"name": "main", "image": "unused", "env": [{"name": "TOKEN", "value": "hunter2"}]}
        spec = {"schedulerName": "nobody", "containers": [container]}
        self.kube.create(PODS.path(self.namespace), PODS.manifest(metadata={"name": name}, spec=spec))

    def label(self, name, step):
        self.kube.patch(PODS.path(self.namespace, name), {"metadata": {"labels": {"step": str(step)}}})

    def delete(self, name):
        self.kube.delete(PODS.path(self.namespace, name))


@pytest.fixture(scope="module")
def cluster():
    cluster = registry.cluster_named("recorded")
    cluster.start(1, PROGRESS)
    return cluster


@pytest.fixture
def kube(cluster):
    with closing(GatedKube(cluster.kubeconfig)) as kube:
        yield kube
        kube.gate.set()


@pytest.fixture
def pods(kube):
    name = kube.create(NAMESPACES.path(), NAMESPACES.manifest(metadata={"generateName": "test-"}))["metadata"]["name"]
    eventually(lambda: kube.items(f"/api/v1/namespaces/{name}/serviceaccounts"))
    return Pods(kube, name)


@pytest.fixture
def recorder(kube, tmp_path):
    header = events.Header(events.FORMAT, "test", time.time())
    with closing(Recorder(kube, tmp_path / "history.jsonl", header, checks=())) as recorder:
        yield recorder


def follow(recorder, pods):
    recorder.watch(WatchSource("pod", PODS.path(pods.namespace), renew_every=1))


def story(recorder):
    """The history after its header, in short. A Pod's last version before it goes is left out."""
    return [
        (event.change, event.object.metadata.name, event.object.metadata.labels.get("step"))
        if isinstance(event, events.PodSeen)
        else type(event).__name__
        for event in list(read_history(recorder.path, warn=pytest.fail))[1:]
        if not (isinstance(event, events.PodSeen) and event.object.terminating and not event.gone)
    ]


def restart_api_server(cluster, kube):
    """The new one cannot replay what happened before it started."""
    (pid,) = (pid for pid, command in processes_of(cluster).items() if "bin/kube-apiserver" in command)
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: pid not in processes_of(cluster))

    def answers():
        try:
            return kube.read("GET", "/readyz")
        except ApiError:
            return None

    eventually(answers)


def test_every_version_is_recorded_in_order_and_redacted(recorder, pods):
    pods.create("before")
    follow(recorder, pods)
    pods.create("a")
    for step in range(50):
        pods.label("a", step)
    pods.delete("a")

    recorder.wait_for(lambda: len(recorder.world.of_watch("pod")) == 2, timeout=60)
    recorder.end()

    changes = [("modified", "a", str(step)) for step in range(50)]
    expected = [("listed", "before", None), "Synced", ("added", "a", None), *changes, ("deleted", "a", "49"), "Ended"]
    assert story(recorder) == expected
    assert "TOKEN" in recorder.path.read_text()
    assert "hunter2" not in recorder.path.read_text()


def test_closed_watch_resumes_with_nothing_lost_or_repeated(recorder, pods, kube):
    follow(recorder, pods)
    pods.create("a")
    recorder.catch_up()

    kube.shut()
    pods.label("a", 1)
    pods.label("a", 2)
    kube.gate.set()
    recorder.end()

    assert kube.watches >= 2
    assert story(recorder) == ["Synced", ("added", "a", None), ("modified", "a", "1"), ("modified", "a", "2"), "Ended"]


def test_410_records_a_gap_and_lists_again(recorder, pods, kube, cluster):
    pods.create("changed")
    pods.create("removed")
    follow(recorder, pods)

    kube.shut()
    pods.label("changed", 1)
    pods.label("changed", 2)
    pods.delete("removed")
    restart_api_server(cluster, kube)
    kube.gate.set()
    recorder.catch_up()
    pods.label("changed", 3)
    recorder.end()

    assert story(recorder)[3:] == [
        "Gap",
        ("listed", "changed", "2"),
        ("vanished", "removed", None),
        "Synced",
        ("modified", "changed", "3"),
        "Ended",
    ]
    assert "too old resource version" in recorder.path.read_text()


def test_history_does_not_end_before_the_watch_has_caught_up(recorder, pods, kube, monkeypatch):
    monkeypatch.setattr("agonize.record.recorder.CATCH_UP_LIMIT", 0.5)
    pods.create("a")
    follow(recorder, pods)
    kube.shut()
    pods.delete("a")

    with pytest.raises(RecordingFailed, match="behind"):
        recorder.end()


def test_watcher_that_crashes_fails_every_wait(recorder, pods):
    follow(recorder, pods)
    recorder.listeners.append(lambda event: 1 / 0)

    pods.create("a")

    with pytest.raises(RecordingFailed, match=r"The watch on .*/pods died: ZeroDivisionError"):
        recorder.wait_for(lambda: False, timeout=60)


def test_watcher_gives_up_on_a_cluster_that_has_gone(recorder, pods, cluster, monkeypatch):
    monkeypatch.setattr(watch, "OUTAGE_LIMIT", 1)
    follow(recorder, pods)

    cluster.destroy()

    with pytest.raises(RecordingFailed, match="no answer"):
        recorder.wait_for(lambda: False, timeout=60)
