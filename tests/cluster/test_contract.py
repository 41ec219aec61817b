"""What every provider must do. An embedded cluster plays the existing one. NODE_IMAGE chooses kind's image."""

import os
from contextlib import closing

import pytest
from rig import PROGRESS, context_of, eventually, run, start_pod, write_hollow_image

from agonize.cluster import registry
from agonize.cluster.images.archive import read_archive
from agonize.cluster.kube import NAMESPACES, NODES, PODS, ApiError, Kube
from agonize.cluster.provider import RUN_LABEL
from agonize.cluster.registry import new_cluster
from agonize.errors import BadInput, Unavailable
from agonize.settings import Settings

ECHO = """
import socket, threading
def over_tcp(server):
    while True:
        with server.accept()[0] as line:
            while data := line.recv(1 << 16):
                line.sendall(data)
threading.Thread(target=over_tcp, args=[socket.create_server(("", 7654))]).start()
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("", 7654))
while True:
    data, client = server.recvfrom(1 << 16)
    server.sendto(socket.gethostname().encode() if data == b"who" else data, client)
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
PROVIDERS = [
    *(pytest.param(name, marks=pytest.mark.cluster) for name in ("embedded", "existing")),
    *(pytest.param(name, marks=pytest.mark.docker) for name in ("kind", "kind-relay")),
]


def started(options):
    cluster = new_cluster(registry.cluster_for_one_run().folder, options)
    cluster.start(2, PROGRESS)
    return cluster


@pytest.fixture(scope="module", params=PROVIDERS)
def cluster(request):
    if request.param.startswith("kind"):
        request.getfixturevalue("docker_engine")
        made = [
            started(
                Settings(cluster="kind", node_image=os.environ.get("NODE_IMAGE"), relay=request.param == "kind-relay")
            )
        ]
    else:
        made = [started(Settings(cluster="embedded"))]
    if request.param == "existing":
        host = made[0]
        reach = {"context": context_of(host), "kubeconfig": str(host.kubeconfig), "python_image": host.python_image}
        made.insert(0, started(Settings(cluster="existing", **reach)))
    yield made[0]
    for each in made:
        each.destroy()


@pytest.fixture
def own_cluster(cluster):
    if not cluster.owned:
        pytest.skip("only of a cluster that the harness made")
    return cluster


@pytest.fixture(scope="module")
def kube(cluster):
    with closing(Kube(cluster.kubeconfig)) as kube:
        yield kube


@pytest.fixture(scope="module")
def ask(cluster, kube):
    """Asks the Pod on one node, by default the second. Both have the same host port."""

    def ask(message=b"who", node=1, address=None, port=7001):
        address = address or kube.get(NODES.path("", cluster.nodes[node]))["status"]["addresses"][0]["address"]
        try:
            with cluster.connect(address, port, "UDP", timeout=2) as line:
                line.send(message)
                return line.recv(1 << 16)
        except OSError:
            return None

    ports = [{"containerPort": 7654, "hostPort": 7001, "protocol": each} for each in ("UDP", "TCP")]
    eventually(lambda: len(cluster.nodes) == 2)  # an existing cluster leaves out a node while it is tainted
    for name, node in zip(("first", "echo"), cluster.nodes, strict=True):
        start_pod(kube, cluster, name, ECHO, node, ports)
    eventually(lambda: ask(node=0) and ask())
    return ask


def test_it_is_found_again_by_its_folder(cluster):
    found = registry.cluster_at(cluster.folder)

    assert (found.provider, found.nodes, found.python_image) == (cluster.provider, cluster.nodes, cluster.python_image)
    assert (found.running, found.kept) == (True, False)


def test_one_port_number_leads_to_a_different_pod_on_each_node(ask):
    assert (ask(node=0), ask(node=1)) == (b"first", b"echo")


def test_datagrams_arrive_whole(ask):
    assert [ask(message) for message in (b"", b"x" * 9000)] == [b"", b"x" * 9000]


def test_pod_answers_at_its_own_address(kube, ask):
    address = eventually(lambda: kube.get(PODS.path("default", "echo"))["status"].get("podIP"))

    assert ask(address=address, port=7654) == b"echo"


@pytest.mark.usefixtures("ask")
def test_tcp_carries_a_stream_and_tells_of_a_closed_port(cluster, kube):
    address, sent = kube.get(PODS.path("default", "echo"))["status"]["hostIP"], os.urandom(50_000)

    with cluster.connect(address, 7001, "TCP", timeout=10) as line, line.makefile("rb") as replies:
        line.sendall(sent)
        assert replies.read(len(sent)) == sent
    with pytest.raises(ConnectionRefusedError):
        cluster.connect(address, 7002, "TCP", timeout=10)


@pytest.mark.usefixtures("ask")
def test_pod_reaches_a_service_on_the_other_node_by_name(cluster, kube):
    spec = {"selector": {"app": "echo"}, "ports": [{"port": 80, "targetPort": 7654, "protocol": "UDP"}]}
    kube.create("/api/v1/namespaces/default/services", {"metadata": {"name": "echo"}, "spec": spec})
    start_pod(kube, cluster, "client", ASK_THE_SERVICE, cluster.nodes[0])

    def log():
        try:
            return kube.read("GET", PODS.path("default", "client", "log"))
        except ApiError:
            return None

    assert eventually(log) == b"across nodes\n"


def test_command_runs_inside(cluster):
    assert run(*cluster.inside(["echo", "two words"])).stdout == "two words\n"


def test_command_runs_on_the_node_that_is_named(own_cluster):
    assert [own_cluster.run_on_node(node, ["uname", "-n"]).strip() for node in own_cluster.nodes] == own_cluster.nodes
    with pytest.raises(ValueError, match="There is no node"):
        own_cluster.run_on_node("control-plane", ["true"])


def test_loaded_image_runs_on_every_node(own_cluster, kube, tmp_path):
    own_cluster.load_images([read_archive(write_hollow_image(tmp_path / "image.tar"))])

    container = {"name": "main", "image": "agonize.invalid/hollow:1", "command": ["sleep", "0"]}
    for node in own_cluster.nodes:
        spec = {"nodeName": node, "restartPolicy": "Never", "containers": [container]}
        kube.create(PODS.path("default"), PODS.manifest(metadata={"name": node}, spec=spec))
    for node in own_cluster.nodes:
        assert eventually(lambda node=node: kube.get(PODS.path("default", node))["status"]["phase"] == "Succeeded")


def test_paused_node_is_silent_until_it_resumes_and_logs_can_still_be_had(own_cluster, ask, tmp_path):
    own_cluster.pause_node(own_cluster.nodes[1])
    try:
        assert (ask(node=0), ask(node=1)) == (b"first", None)
        own_cluster.export_logs(tmp_path / "logs")
    finally:
        own_cluster.resume_node(own_cluster.nodes[1])

    assert eventually(ask)
    assert any(file.stat().st_size for file in tmp_path.rglob("*kubelet.log"))


@pytest.mark.parametrize("paused", [False, True], ids=["running", "paused"])
def test_killed_node_is_silent_and_runs_its_pods_after_a_restart(own_cluster, ask, paused):
    node = own_cluster.nodes[1]
    if paused:
        own_cluster.pause_node(node)

    own_cluster.kill_node(node)

    assert (ask(node=0), ask(node=1)) == (b"first", None)
    own_cluster.restart_node(node)
    assert eventually(ask) == b"echo"


def test_what_it_may_not_do_is_refused(cluster):
    if cluster.owned:
        with pytest.raises(ValueError, match=", ".join(cluster.nodes)):
            cluster.kill_node("control-plane")
    else:
        with pytest.raises(Unavailable, match="cannot be paused, killed or restarted"):
            cluster.kill_node(cluster.nodes[0])
        with pytest.raises(BadInput, match="cannot be loaded"):
            cluster.load_images([])


def test_it_goes_without_a_trace(cluster, kube):
    cluster.destroy()
    cluster.destroy()

    assert not cluster.running
    assert not cluster.folder.exists()
    with pytest.raises(Unavailable, match="not running"):
        cluster.connect("127.0.0.1", 7001, "UDP", timeout=1)
    if cluster.owned:
        with pytest.raises(ApiError, match="no answer"):
            kube.get("/version")
    else:
        assert kube.items(NAMESPACES.path(), labelSelector=RUN_LABEL) == []
