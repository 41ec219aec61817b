import errno
import json
import queue
import shutil
import signal
import sys
import threading
from types import SimpleNamespace

import pytest
from rig import CHART, agonize, eventually, write_hollow_image
from saved_runs import allocated_twice, attempt, write_run
from typer.testing import CliRunner

from agonize.checks.base import Check
from agonize.cli.main import app
from agonize.cluster.kube import GAME_SERVERS, PODS, SYSTEM_NAMESPACE, ApiError, Home
from agonize.cluster.provider import Launch
from agonize.history import events
from agonize.history.file import HistoryWriter, read_history
from agonize.install.deployed import find_controller, observed_header
from agonize.record.recorder import Recorder
from agonize.record.watch import cluster_sources
from agonize.run import watch

CONTROLLER = {
    "SIDECAR_IMAGE": "sdk:1",
    "FEATURE_GATES": "Example=true&SidecarContainers=false",
    "MIN_PORT": "7000",
    "MAX_PORT": "8000",
    "ADDITIONAL_PORT_RANGES": '{"voice":[9000,9100]}',
}


class Feed:
    def __init__(self):
        self.notices = queue.SimpleQueue()

    def __iter__(self):
        for notice in iter(self.notices.get, None):
            yield json.dumps(notice).encode()

    def interrupt(self):
        self.notices.put(None)


class ReadOnlyKube:
    """Its GameServers change as a test says. It has no way to write."""

    def __init__(self, image="registry:5000/agones-controller:1.60.0", environment=CONTROLLER):
        container = {"image": image, "env": [{"name": name, "value": value} for name, value in environment.items()]}
        spec = {"template": {"spec": {"containers": [container]}}}
        self.deployment = {"metadata": {"labels": {"chart": "agones-1.59.0"}}, "spec": spec}
        self.servers, self.version, self.feed = {}, 1, Feed()
        self.own_pods, self.log = [], []
        self.after_listing = lambda: None

    def move(self, name, *states, namespace="default"):
        for state in states:
            self.version += 1
            metadata = {"name": name, "namespace": namespace, "uid": name, "resourceVersion": str(self.version)}
            metadata["managedFields"] = [{"manager": "controller", "fieldsV1": {"f:status": {"f:state": {}}}}]
            change = "MODIFIED" if name in self.servers else "ADDED"
            self.servers[name] = {"metadata": metadata, "status": {"state": state}}
            self.feed.notices.put({"type": change, "object": self.servers[name]})

    def remove(self, name):
        self.feed.notices.put({"type": "DELETED", "object": self.servers.pop(name)})

    def items(self, path):
        return [self.deployment] if path.endswith("deployments") else [{"metadata": {"name": "default"}}]

    def read(self, method, path, **query):
        assert method == "GET"
        return json.dumps(self.get(path, **query))

    def get(self, path, **query):
        listing = {"items": [], "metadata": {"resourceVersion": str(self.version)}}
        if path == GAME_SERVERS.path():
            listing["items"] = list(self.servers.values())
            self.after_listing()
        elif path == PODS.path(SYSTEM_NAMESPACE):
            listing["items"] = self.own_pods
        return listing

    def stream(self, path, *limits, **query):
        if path.endswith("/log"):
            return self.log
        return self.feed if path == GAME_SERVERS.path() else Feed()

    def close(self):
        pass


@pytest.fixture
def kube():
    return ReadOnlyKube()


@pytest.fixture
def watched(kube, tmp_path, monkeypatch):
    """Runs `agonize watch`, and calls `meanwhile` once it records."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("agonize.run.owner.running_cluster", lambda name: SimpleNamespace(kubeconfig=None))
    monkeypatch.setattr(watch, "launch_inside", lambda cluster, command, progress: Launch(command, {}))
    monkeypatch.setattr(watch, "Kube", lambda kubeconfig: kube)
    monkeypatch.setattr(watch, "SETTLE_LIMIT", 0)

    def run(*arguments, meanwhile=lambda: None):
        monkeypatch.setattr(watch, "say_aside", lambda text: text.startswith("Recording") and meanwhile())
        result = CliRunner().invoke(app, ["watch", "--out=out", *arguments], catch_exceptions=False)
        result.history = list(read_history(tmp_path / "out/history.jsonl", pytest.fail))
        return result

    return run


def python(code):
    return ["--", sys.executable, "-c", code]


def names(history):
    return [event.object.metadata.name for event in history if isinstance(event, events.GameServerSeen)]


@pytest.mark.parametrize(
    ("states", "command_status", "verdict", "status"),
    [
        (["Creating", "Starting"], 0, "valid", 0),
        (["Creating", "Starting"], 7, "valid", 1),
        (["Creating", "Starting", "Creating"], 0, "invalid", 1),
    ],
)
def test_the_verdict_and_the_command_decide_the_status(watched, kube, states, command_status, verdict, status):
    result = watched(*python(f"exit({command_status})"), meanwhile=lambda: kube.move("a", *states))

    last_but_one, last = result.stdout.splitlines()[-2:]
    assert (result.exit_code, last) == (status, f"The command exited with status {command_status}.")
    assert last_but_one.startswith(f"{verdict}: ")
    assert [type(event) for event in result.history[-2:]] == [events.Settled, events.Ended]


def test_the_page_of_an_earlier_run_in_the_folder_is_not_shown_again(watched, kube, tmp_path):
    write_run(tmp_path / "out", attempt(tmp_path / "out", "earlier-0a1b2c", *allocated_twice()))

    result = watched(*python(""), meanwhile=lambda: kube.move("a", "Creating", "Starting"))

    assert (result.exit_code, "test_earlier" in (tmp_path / "out/report.html").read_text()) == (0, False)
    assert sorted(each.name for each in (tmp_path / "out").iterdir()) == ["history.jsonl", "report.html"]


@pytest.mark.parametrize(("states", "status"), [(["Creating", "Starting"], 3), (["Starting", "Creating"], 1)])
def test_a_full_disk_ends_the_watch_and_what_was_recorded_is_judged(watched, kube, monkeypatch, states, status):
    write = HistoryWriter.write

    def write_until_full(writer, event):
        if isinstance(event, dict) and event["object"]["metadata"]["name"] == "last":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(writer, event)

    monkeypatch.setattr(HistoryWriter, "write", write_until_full)

    result = watched(meanwhile=lambda: (kube.move("a", *states), kube.move("last", "Creating")))

    assert (result.exit_code, names(result.history)) == (status, ["a", "a"])
    assert "Cannot write out/history.jsonl: No space left on device." in result.stdout


def test_json_is_not_mixed_with_the_commands_output(watched, capfd):
    result = watched("--json", *python("print('hello')"))

    assert json.loads(result.stdout).items() >= {"command_status": 0, "history": "out/history.jsonl"}.items()
    assert capfd.readouterr() == ("", "hello\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_recording_normally(watched, kube, number):
    result = watched(meanwhile=lambda: (kube.move("a", "Creating", "Starting"), signal.raise_signal(number)))

    assert (result.exit_code, names(result.history), type(result.history[-1])) == (0, ["a", "a"], events.Ended)


def test_sigterm_stops_the_command_and_the_record_is_still_judged(watched):
    result = watched(*python("import os, time; time.sleep(0.2); os.kill(os.getppid(), 15); time.sleep(60)"))

    assert (result.exit_code, type(result.history[-1])) == (1, events.Ended)
    assert "exited with status 143" in result.stdout


def test_eventual_checks_are_given_time(watched, kube, monkeypatch):
    class Starts(Check):
        name, promise, observes, state = "starts", "", (events.GameServerSeen,), ""

        def observe(self, event):
            self.state = event.object.status.state

        def awaited(self):
            if self.state != "Creating":
                return []
            kube.move("a", "Starting")
            return ["a to start"]

    monkeypatch.setattr(watch, "CHECKS", [Starts])

    result = watched(*python(""), meanwhile=lambda: kube.move("a", "Creating"))

    assert result.history[-3].object.status.state == "Starting"


def test_a_panic_of_agones_is_a_violation(watched, kube):
    read = threading.Event()

    class Log(Feed):
        def __iter__(self):
            yield b"2026-01-01T00:00:00Z panic: nil map\n"
            read.set()

    metadata = {"name": "controller", "namespace": SYSTEM_NAMESPACE, "uid": "c", "resourceVersion": "1"}
    status = {"containerStatuses": [{"name": "controller", "state": {"running": {}}}]}
    kube.own_pods, kube.log = [{"metadata": metadata, "status": status}], Log()

    result = watched(*python(""), meanwhile=lambda: read.wait(30))

    assert result.exit_code == 1
    assert "panicked: panic: nil map" in result.stdout


def test_a_second_ctrl_c_cuts_the_wait_short(watched, monkeypatch):
    class Impatient(Check):
        name, promise, observes = "impatient", "", ()

        def awaited(self):
            signal.raise_signal(signal.SIGINT)
            asked_in_vain.append(True)
            return []

    asked_in_vain = []
    monkeypatch.setattr(watch, "CHECKS", [Impatient])

    result = watched(meanwhile=lambda: signal.raise_signal(signal.SIGINT))

    assert (asked_in_vain, type(result.history[-1])) == ([], events.Ended)


def test_only_the_named_namespaces_are_recorded(watched, kube):
    def meanwhile():
        for namespace in ("default", "other", "later"):
            kube.move(namespace, "Creating", namespace=namespace)

    result = watched("--namespace=default", "--namespace=later", *python(""), meanwhile=meanwhile)

    assert (names(result.history), type(result.history[-1])) == (["default", "later"], events.Ended)
    assert "there is no namespace later yet" in result.stderr


def test_a_cluster_that_goes_away_leaves_the_verdict_unknown(watched, kube):
    def refuse():
        raise ApiError(0, "connection refused")

    result = watched(*python(""), meanwhile=lambda: setattr(kube, "after_listing", refuse))

    assert result.exit_code == 3
    assert "connection refused" in result.stdout


def test_the_header_says_how_agones_is_set_up(kube):
    header = observed_header(find_controller(kube))

    assert (header.observed, header.system["version"]) == (True, "1.60.0")
    assert header.gates == {"Example": True, "SidecarContainers": False}
    assert header.port_ranges == {"default": (7000, 8000), "voice": (9000, 9100)}


def test_the_header_leaves_out_what_is_not_known():
    header = observed_header(
        find_controller(ReadOnlyKube("registry:5000/controller@sha256:12", {"SIDECAR_IMAGE": "sdk"}))
    )

    assert (header.system["version"], header.gates, header.port_ranges) == ("1.59.0", {}, {})


def test_what_is_gone_is_forgotten_without_stalling_a_catch_up(kube, tmp_path):
    recorder = Recorder(kube, tmp_path / "history.jsonl", observed_header(find_controller(kube)), (), keeps_gone=False)
    deleted = threading.Event()
    recorder.listeners.append(lambda event: getattr(event, "gone", False) and deleted.set())
    recorder.watch(cluster_sources([], Home())[0])
    kube.move("listed-then-gone", "Ready")
    kube.move("gone-later", "Ready")
    kube.after_listing = lambda: (kube.remove("listed-then-gone"), deleted.wait(30))

    recorder.catch_up()
    kube.remove("gone-later")

    assert eventually(lambda: recorder.wait_for(lambda: not recorder.world.of_watch("gameserver"), 0), timeout=30)
    recorder.close()


@pytest.mark.cluster
def test_a_real_cluster_is_watched_while_kubectl_drives_it(tmp_path):
    shutil.copytree(CHART, tmp_path / "chart")
    write_hollow_image(tmp_path / "image.tar")
    up = agonize("up", "--agones=chart", "--images=image.tar", "--nodes=1", "--gates=Example=true", cwd=tmp_path)
    assert up.returncode == 0
    (tmp_path / "server.json").write_text(json.dumps(GAME_SERVERS.manifest(metadata={"name": "a"}, status={})))
    patch = "kubectl patch gameserver a --type=merge --field-manager=controller --patch"
    moves = [f"{patch} '{json.dumps({'status': {'state': state}})}'" for state in ("Creating", "PortAllocation")]
    script = " && ".join(["kubectl create -f server.json", *moves, "kubectl delete gameserver a"])

    done = agonize("watch", "--out=out", "--json", "--", "sh", "-c", script, cwd=tmp_path)

    answer = json.loads(done.stdout)
    assert (done.returncode, answer["command_status"]) == (1, 0)
    assert ("legal-transitions", "default/a") in [(each["check"], each["object"]) for each in answer["violations"]]
    header, *rest = read_history(tmp_path / "out/history.jsonl", pytest.fail)
    assert (header.observed, header.gates, type(rest[-1])) == (True, {"Example": True}, events.Ended)
    assert any(isinstance(event, events.SystemPodSeen) for event in rest)
