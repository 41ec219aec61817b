"""What kind's provider must handle beyond the contract. NODE_IMAGE chooses the node image."""

import os
import secrets
import signal
import socket
import subprocess

import pytest
from rig import AGONIZE, CHART, PROGRESS, agonize, environment, eventually, write_hollow_image

from agonize.cluster import registry
from agonize.cluster.docker import docker, image_id
from agonize.cluster.images.assemble import write_archive
from agonize.cluster.images.sources import from_engine

pytestmark = [pytest.mark.docker, pytest.mark.usefixtures("docker_engine")]


@pytest.fixture
def options(tmp_path):
    image = [f"--node-image={os.environ['NODE_IMAGE']}"] if os.environ.get("NODE_IMAGE") else []
    name = f"--name=t{secrets.token_hex(3)}"
    return [name, "--nodes=1", f"--agones={CHART}", f"--images={write_hollow_image(tmp_path / 'image.tar')}", *image]


@pytest.fixture(autouse=True)
def users_kubeconfig(tmp_path, monkeypatch):
    file, content = tmp_path / "config", b"current-context: production\n"
    file.write_bytes(content)
    monkeypatch.setenv("KUBECONFIG", str(file))
    yield
    assert (file.read_bytes(), list(tmp_path.glob("config?*"))) == (content, [])


def containers(options):
    return docker("ps", "--all", "--quiet", f"--filter=name=agonize-{options[0].partition('=')[2]}").split()


def test_it_is_the_default_and_is_kept_reused_and_removed(options):
    assert agonize("up", *options).returncode == 0
    made = containers(options)

    assert "Starting Kubernetes" not in agonize("up", *options).output
    assert (len(made), containers(options)) == (2, made)
    assert "-worker " in agonize("exec", options[0], "--", "kubectl", "get", "nodes").stdout
    assert "(kind). `agonize down" in agonize("doctor").stdout
    assert "was not made with --cluster embedded" in agonize("up", options[0], "--cluster=embedded").stderr
    assert agonize("down", options[0]).returncode == 0
    assert containers(options) == registry.all_clusters() == []


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_signal_during_creation_leaves_no_node(options, ending):
    with subprocess.Popen([*AGONIZE, "up", *options], env=environment()) as process:
        eventually(lambda: len(containers(options)) == 2, timeout=900)
        process.send_signal(ending)
    if ending == signal.SIGKILL:
        assert "leftover" in agonize("doctor").stdout
        agonize("down")

    assert containers(options) == registry.all_clusters() == []


def test_node_image_that_cannot_be_pulled_gets_one_message(options):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        image = f"127.0.0.1:{closed.getsockname()[1]}/node:v1.34.3"
        done = agonize("up", *options, f"--node-image={image}")

    assert (done.returncode, done.stderr.count("agonize: ")) == (3, 1)
    assert f"Cannot pull the node image {image}" in done.stderr
    assert containers(options) == registry.all_clusters() == []


def test_unsupported_kubernetes_is_refused_before_anything_is_pulled():
    done = agonize("up", "--kubernetes=1.30.0", "--agones=standin")

    assert (done.returncode, "Pulling kindest" in done.output, registry.all_clusters()) == (2, False, [])
    assert "supports Kubernetes 1.34 to 1.36, not 1.30.0" in done.stderr


def test_local_build_is_taken_from_the_engine_without_its_suffix(docker_engine, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    image = f"agonize.invalid/built:{secrets.token_hex(4)}"
    built = f"{image}-{docker_engine.architecture}"
    (tmp_path / "root").mkdir()
    (tmp_path / "root/file").write_text(image)
    write_archive(tmp_path / "built.tar", built, tmp_path / "root")
    assert from_engine(image, docker_engine.architecture, PROGRESS) is None

    docker("load", f"--input={tmp_path / 'built.tar'}")
    try:
        assert list(from_engine(image, docker_engine.architecture, PROGRESS).images) == [image]
        assert image_id(image) is None
    finally:
        docker("rmi", built)
