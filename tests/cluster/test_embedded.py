import json
import socket
from contextlib import closing

import pytest
from rig import PROGRESS, Footprint, eventually, host_state, processes_of, run, start_pod

from agonize.cluster import registry
from agonize.cluster.errors import Unavailable
from agonize.cluster.kube import NODES, PODS, ApiError, Kube

pytestmark = pytest.mark.cluster

ECHO = """
import socket
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("", 7654))
while True:
    data, client = server.recvfrom(99)
    server.sendto(data, client)
"""
ASK_THE_SERVICE = """
import socket, time
while True:
    try:
        line = socket.socket(type=socket.SOCK_DGRAM)
        line.settimeout(1)
        line.sendto(b"across nodes", ("echo.default.svc.cluster.local", 80))
        print(line.recv(99).decode())
        time.sleep(999)
    except OSError:
        time.sleep(0.2)
"""


@pytest.fixture(scope="module")
def host_before():
    return host_state()


@pytest.fixture(scope="module")
def cluster(host_before):
    cluster = registry.cluster_named("first")
    cluster.start(2, PROGRESS)
    return cluster


@pytest.fixture(scope="module")
def kube(cluster):
    with closing(Kube(cluster.kubeconfig)) as kube:
        yield kube


@pytest.fixture(scope="module")
def echoes(cluster, kube):
    """Whether a Pod on node-2 answers on its host port."""
    start_pod(kube, cluster, "echo", ECHO, "node-2", [{"containerPort": 7654, "hostPort": 7001, "protocol": "UDP"}])
    address = kube.get(NODES.path("", "node-2"))["status"]["addresses"][0]["address"]

    def ask():
        with cluster.connect(address, 7001, "UDP", timeout=1) as line:
            try:
                line.send(b"hello")
                return line.recv(99) == b"hello"
            except OSError:
                return False

    eventually(ask)
    return ask


def test_pod_answers_on_its_host_port(cluster, kube, echoes):
    assert cluster.nodes == [node["metadata"]["name"] for node in kube.items(NODES.path())] == ["node-1", "node-2"]
    assert echoes()


@pytest.mark.usefixtures("echoes")
def test_pod_reaches_a_service_on_the_other_node_by_name(cluster, kube):
    spec = {"selector": {"app": "echo"}, "ports": [{"port": 80, "targetPort": 7654, "protocol": "UDP"}]}
    kube.create("/api/v1/namespaces/default/services", {"metadata": {"name": "echo"}, "spec": spec})
    start_pod(kube, cluster, "client", ASK_THE_SERVICE, "node-1")

    def log():
        try:
            return kube.read("GET", PODS.path("default", "client", "log"))
        except ApiError:
            return None

    assert eventually(log) == b"across nodes\n"


def test_cluster_has_no_route_out(cluster):
    routes = json.loads(run(*cluster.inside(["ip", "-json", "route"])).stdout)
    links = json.loads(run(*cluster.inside(["ip", "-json", "link", "show", "up"])).stdout)

    assert {route["dst"] for route in routes} == {"10.77.0.0/24", "10.244.1.0/24", "10.244.2.0/24"}
    assert {link["ifname"] for link in links} == {"lo", "bridge0", "node-1", "node-2"}


@pytest.mark.usefixtures("echoes")
def test_host_is_left_alone(host_before):
    assert host_state() == host_before


def test_paused_node_is_silent_until_it_resumes(cluster, echoes):
    cluster.pause_node("node-2")
    try:
        assert not echoes()
    finally:
        cluster.resume_node("node-2")

    assert eventually(echoes)


@pytest.mark.parametrize("paused", [False, True], ids=["running", "paused"])
def test_killed_node_loses_its_processes_and_runs_its_pods_after_a_restart(cluster, echoes, paused):
    if paused:
        cluster.pause_node("node-2")

    cluster.kill_node("node-2")

    commands = processes_of(cluster).values()
    assert not any("node-2" in command or "recvfrom" in command for command in commands)
    assert any("node-1" in command for command in commands)
    assert not echoes()
    cluster.restart_node("node-2")
    assert eventually(echoes)


def test_unknown_node_is_refused(cluster):
    with pytest.raises(ValueError, match="node-1, node-2"):
        cluster.kill_node("control-plane")


def test_second_cluster_runs_beside_the_first_and_goes_without_a_trace(echoes):
    second = registry.cluster_named("second")
    second.start(1, PROGRESS)
    with closing(Kube(second.kubeconfig)) as kube:
        assert (len(kube.items(NODES.path())), kube.items(PODS.path("default"))) == (1, [])
    footprint = Footprint.of(second)
    second.pause_node("node-1")

    second.destroy()

    assert footprint.remains() == []
    assert echoes()
    # With its network gone, nothing meant for it may be sent at all.
    with pytest.raises(Unavailable, match="not running"):
        second.connect("127.0.0.1", 7001, "UDP", timeout=1)


def test_cluster_loopback_is_not_the_hosts(cluster):
    with socket.create_server(("127.0.0.1", 0)) as on_host, pytest.raises(ConnectionRefusedError):
        cluster.connect(*on_host.getsockname(), "TCP", timeout=5)
