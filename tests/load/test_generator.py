"""Real Locust processes against servers on loopback."""

import itertools
import os
import signal
import socket
import sys
import threading
import time
from contextlib import closing

import pytest
from allocator_rig import Mock, framed
from generating import latencies, running, stub
from locust_rig import Forker
from rig import eventually, is_alive

from agonize import Arrivals
from agonize.cluster.commands import BackgroundProcess
from agonize.cluster.endpoint import Endpoint
from agonize.cluster.kube import Home
from agonize.errors import Inconclusive
from agonize.history.events import Completed, Invoked
from agonize.history.file import read_history
from agonize.history.objects import OPERATION_ANNOTATION
from agonize.install.allocator_route import find_tls
from agonize.load import dispatcher, generator
from agonize.load.generator import Crew
from agonize.scenario.allocator.messages import Request, Response


class Rendering:
    home, game_namespace = Home(), "games"


def recorded(folder, kind):
    return [each for each in read_history(folder / "history.jsonl", warn=print) if isinstance(each, kind)]


def figures_of(load):
    """Whether the generator kept up depends on the machine."""
    return load._run.finish()


@pytest.fixture(autouse=True)
def short_lead(monkeypatch):
    """Every load would begin with a second's wait."""
    monkeypatch.setattr(dispatcher, "LEAD", 0.15)


@pytest.fixture(scope="module")
def forker():
    with closing(Forker()) as forker:
        yield forker


@pytest.fixture
def set_up():
    return ""


@pytest.fixture
def forked(forker, set_up, monkeypatch):
    """For the tests that are not about how a process starts or dies."""

    def fork(command, log, env, channel):
        return forker.fork(command[len(generator.LOCUST) :], log, channel, set_up)

    monkeypatch.setattr(generator, "BackgroundProcess", fork)


@pytest.fixture
def allocator():
    mocks = []

    def start(protocol, reply):
        mocks.append(mock := Mock(protocol))
        mock.reply = reply
        return mock, Endpoint(protocol, *mock.server_address, find_tls(mock, Rendering), "/gameserverallocation")

    yield start
    for mock in mocks:
        mock.stop()


def test_requests_leave_when_due_though_none_has_been_answered(tmp_path, allocator, forked):
    mock, endpoint = allocator("rest", (200, {"gameServerName": "a"}))
    mock.speaking.clear()

    with running(tmp_path, endpoint, Arrivals.constant(20, 1)) as load:
        eventually(lambda: len(mock.requests) == 20)
        mock.speaking.set()
        assert figures_of(load)["allocated"] == 20

    assert max(latencies(tmp_path)) >= 0.95
    sent = sorted(body["metadata"]["annotations"][OPERATION_ANNOTATION] for _, body in mock.requests)
    assert sent == [each.operation for each in recorded(tmp_path, Invoked)]


def test_grpc_calls_share_a_connection_and_each_has_its_own_id(tmp_path, allocator, forked):
    mock, endpoint = allocator("grpc", ({"grpc-status": "0"}, framed(Response(gameServerName="a").SerializeToString())))

    with running(tmp_path, endpoint, Arrivals.constant(20, 0.25), connections=1) as load:
        assert figures_of(load)["allocated"] == 5

    sent = [Request.FromString(body[5:]).metadata.annotations[OPERATION_ANNOTATION] for _, body in mock.requests]
    assert sent == [each.operation for each in recorded(tmp_path, Invoked)]


def test_request_on_a_connection_that_breaks_is_unknown_and_not_sent_again(tmp_path, allocator, forked):
    mock, endpoint = allocator("rest", None)

    with running(tmp_path, endpoint, Arrivals.constant(20, 0.2)) as load:
        assert figures_of(load)["unknown"] == 4

    assert len(mock.requests) == 4


def test_connection_that_the_server_has_closed_is_not_used(tmp_path, allocator, forked, monkeypatch):
    """The mock hangs up on the connections that were opened beforehand."""
    monkeypatch.setattr(dispatcher, "LEAD", 1)  # time for it to do so on a busy machine
    mock, endpoint = allocator("rest", (200, {"gameServerName": "a"}))
    serve, connections = mock.finish_request, itertools.count()

    def hang_up_at_first(request, address):
        return serve(request, address) if next(connections) >= 4 else mock.tls.wrap_socket(request, True).close()

    mock.finish_request = hang_up_at_first

    with running(tmp_path, endpoint, Arrivals.constant(10, 0.4), connections=4) as load:
        assert figures_of(load)["allocated"] == 4


def test_worker_that_stands_still_while_answers_come_is_inconclusive(tmp_path, allocator, forked):
    mock, endpoint = allocator("rest", (200, {"gameServerName": "a"}))
    mock.speaking.clear()
    with running(tmp_path, endpoint, Arrivals.constant(20, 0.2)) as load:
        worker = load._run.dispatcher.generator.processes["process"].pid
        eventually(lambda: len(mock.requests) == 4)

        os.kill(worker, signal.SIGSTOP)
        mock.speaking.set()
        time.sleep(1)
        os.kill(worker, signal.SIGCONT)

        with pytest.raises(Inconclusive, match="could not keep up"):
            load.result()


def test_worker_with_too_few_descriptors_is_inconclusive(tmp_path, allocator):
    mock, endpoint = allocator("rest", None)
    mock.speaking.clear()
    cramped = Crew(inside=lambda command: ["/bin/sh", "-c", 'ulimit -n 40; exec "$@"', "sh", *command])

    with (
        running(tmp_path, endpoint, Arrivals.constant(200, 0.3), cramped) as load,
        pytest.raises(Inconclusive, match="Too many open files"),
    ):
        load.result()


def test_request_that_finds_no_server_surely_failed(tmp_path, forked):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with running(tmp_path, Endpoint("kubernetes", *unused.getsockname(), None), Arrivals.constant(20, 0.1)) as load:
            assert figures_of(load)["error"] == 2

    assert [each.outcome for each in recorded(tmp_path, Completed)] == ["failed"] * 2


def test_generator_that_falls_behind_is_inconclusive_not_slow(tmp_path, forked):
    with (
        stub(stall_at=1, stall=1) as endpoint,
        running(tmp_path, endpoint, Arrivals.constant(50, 0.2), connections=1) as load,
        pytest.raises(Inconclusive, match="could not keep up"),
    ):
        load.result()


def test_two_workers_share_a_load_and_their_records_merge(tmp_path, monkeypatch, forked):
    """One of them joins as a worker of another machine would."""
    monkeypatch.setattr(generator, "MASTER_PORT", port := generator._free_port())
    code = f"from agonize.load import generator as g; g.MASTER_PORT = {port}; g.serve_as_worker()"
    with (
        closing(BackgroundProcess([sys.executable, "-c", code], tmp_path / "remote.log", os.environ)),
        stub() as endpoint,
        running(tmp_path, endpoint, Arrivals.constant(40, 0.5), Crew(local=1, remote=1)) as load,
    ):
        assert figures_of(load)["allocated"] == 20

    assert "2 workers connected" in (tmp_path / "load1-locust-master.log").read_text()
    operations = [{each.operation for each in recorded(tmp_path, kind)} for kind in (Invoked, Completed)]
    assert operations[0] == operations[1]


@pytest.mark.parametrize("set_up", ["import locust.runners; locust.runners.HEARTBEAT_INTERVAL = 0.1"], ids=["hurried"])
def test_master_keeps_workers_that_miss_several_heartbeats(tmp_path, forked):
    with stub() as endpoint, running(tmp_path, endpoint, Arrivals.constant(10, 1), Crew(local=2)) as load:
        workers = [load._run.dispatcher.generator.processes[role].pid for role in ("worker-1", "worker-2")]
        for worker in workers:
            os.kill(worker, signal.SIGSTOP)
        time.sleep(0.8)
        for worker in workers:
            os.kill(worker, signal.SIGCONT)

        assert "failed to send heartbeat" not in (tmp_path / "load1-locust-master.log").read_text()
        assert figures_of(load)["allocated"] == 10


def test_remote_worker_ignores_the_users_own_locust_settings(monkeypatch):
    def report(command, env=os.environ, **options):
        raise SystemExit([name for name in env if name.startswith("LOCUST_")])

    monkeypatch.setenv("LOCUST_SKIP_MONKEY_PATCH", "1")
    monkeypatch.setattr(generator.subprocess, "run", report)

    with pytest.raises(SystemExit) as passed_on:
        generator.serve_as_worker()

    assert passed_on.value.code == []


def test_worker_that_dies_makes_the_load_inconclusive_and_keeps_what_was_recorded(tmp_path):
    with stub() as endpoint, running(tmp_path, endpoint, Arrivals.constant(50, 600), Crew(local=2)) as load:
        processes = load._run.dispatcher.generator.processes
        eventually(lambda: len(load._run.meter.latency) >= 5)

        os.kill(processes["worker-2"].pid, signal.SIGKILL)

        with pytest.raises(Inconclusive, match="Locust's worker-2 ended with status -9"):
            load.result()

    outcomes = [each.outcome for each in recorded(tmp_path, Completed)]
    assert outcomes.count("ok") >= 5
    assert "unknown" in outcomes
    assert len(outcomes) == len(recorded(tmp_path, Invoked))
    assert not any(is_alive(each.pid) for each in processes.values())
    assert not [each for each in threading.enumerate() if each.name == "The load"]
