"""What the embedded cluster promises beyond the contract of all providers."""

import json
import os
import socket
from contextlib import closing
from pathlib import Path

import pytest
from rig import PROGRESS, Footprint, eventually, host_state, processes_of, run, start_pod

from agonize.cluster import registry
from agonize.cluster.kube import NODES, PODS, Kube

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def host_before():
    return host_state()


@pytest.fixture(scope="module")
def cluster(host_before):
    cluster = registry.cluster_named("first")
    cluster.start(2, PROGRESS)
    with closing(Kube(cluster.kubeconfig)) as kube:
        ports = [{"containerPort": 7654, "hostPort": 7001}]
        start_pod(kube, cluster, "idle", "import time; time.sleep(999)", "node-2", ports)
    eventually(lambda: any("time.sleep" in command for command in processes_of(cluster).values()))
    return cluster


def test_cluster_has_no_route_out(cluster):
    routes = json.loads(run(*cluster.inside(["ip", "-json", "route"])).stdout)
    links = json.loads(run(*cluster.inside(["ip", "-json", "link", "show", "up"])).stdout)

    assert {route["dst"] for route in routes} == {"10.77.0.0/24", "10.244.1.0/24", "10.244.2.0/24"}
    assert {link["ifname"] for link in links} == {"lo", "bridge0", "node-1", "node-2"}


@pytest.mark.usefixtures("cluster")
def test_host_is_left_alone(host_before):
    assert host_state() == host_before


def test_dns_shuffles_the_addresses_of_a_headless_service(cluster):
    service = {"metadata": {"name": "two"}, "spec": {"clusterIP": "None"}}
    endpoints = {
        "metadata": {"name": "two"},
        "subsets": [{"addresses": [{"ip": "10.244.1.98"}, {"ip": "10.244.1.99"}]}],
    }
    with closing(Kube(cluster.kubeconfig)) as kube:
        kube.create("/api/v1/namespaces/default/services", service)
        kube.create("/api/v1/namespaces/default/endpoints", endpoints)
    labels = b"".join(bytes([len(each)]) + each for each in b"two.default.svc.cluster.local".split(b"."))
    question = bytes.fromhex("000101000001000000000000") + labels + bytes.fromhex("0000010001")
    last_addresses = set()

    def has_seen_both_last():
        with cluster.connect("10.77.0.1", 53, "UDP", timeout=10) as line:
            line.send(question)
            last_addresses.add(line.recv(512)[-1])
        return last_addresses >= {98, 99}

    assert eventually(has_seen_both_last, timeout=30)


def test_second_cluster_runs_beside_the_first_and_goes_without_a_trace(cluster):
    second = registry.cluster_named("second")
    second.start(1, PROGRESS)
    with closing(Kube(second.kubeconfig)) as kube:
        assert (len(kube.items(NODES.path())), kube.items(PODS.path("default"))) == (1, [])
    footprint = Footprint.of(second)
    second.pause_node("node-1")

    second.destroy()

    assert footprint.remains() == []
    assert any("time.sleep" in command for command in processes_of(cluster).values())


def test_control_plane_collects_garbage_as_the_user_says(cluster):
    [pid] = [pid for pid, command in processes_of(cluster).items() if "kube-apiserver" in command]

    assert f"GOGC={os.environ['GOGC']}" in Path(f"/proc/{pid}/environ").read_text().split("\0")


def test_dns_answers_for_localhost(cluster):
    with cluster.connect("10.77.0.1", 53, "UDP", timeout=10) as line:
        line.send(bytes.fromhex("0001 0100 0001 0000 0000 0000 09") + b"localhost" + bytes.fromhex("00 0001 0001"))

        assert line.recv(512).endswith(socket.inet_aton("127.0.0.1"))


def test_cluster_loopback_is_not_the_hosts(cluster):
    with socket.create_server(("127.0.0.1", 0)) as on_host, pytest.raises(ConnectionRefusedError):
        cluster.connect(*on_host.getsockname(), "TCP", timeout=5)


def test_killed_node_loses_its_processes(cluster):
    cluster.kill_node("node-2")

    commands = processes_of(cluster).values()
    assert not any("node-2" in command or "time.sleep" in command for command in commands)
    assert any("node-1" in command for command in commands)
