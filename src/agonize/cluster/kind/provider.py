"""kind behind the provider protocol."""

import os
import re
import secrets
import shutil
import socket
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cached_property
from ipaddress import IPv4Network, ip_address, ip_network
from pathlib import Path

import msgspec
from msgspec import Struct

from agonize.cluster.commands import Command, CommandFailed, failing_as, run
from agonize.cluster.docker import docker, engine
from agonize.cluster.images.archive import Archive
from agonize.cluster.images.assemble import python_image
from agonize.cluster.kind.program import configuration, find_kind, kind, node_image, obtain_node_image
from agonize.cluster.kube import DEPLOYMENTS, Kube
from agonize.cluster.progress import Progress, wait_out
from agonize.cluster.provider import (
    PUBLISHED_PORT,
    Cluster,
    Transport,
    connected,
    new_socket,
    require_node,
    unready_nodes,
)
from agonize.cluster.relay.pod import Relay
from agonize.errors import Unavailable
from agonize.files import load_json, save_json
from agonize.settings import Settings

NAME_PREFIX = "agonize-"
CLUSTER_LABEL = "io.x-k8s.kind.cluster"
_START_TIMEOUT = 180


class _KindRecord(Struct):
    """Written before anything is made, so that whatever follows can be found and removed."""

    name: str
    workers: int
    settings: Settings = msgspec.field(name="wishes")  # as the records of kept clusters have it
    program: str
    engine: str
    architecture: str
    routed: str | None = None  # the nodes' network, if this host is on it
    runs_here: bool = False


class KindCluster(Cluster):
    provider = "kind"
    owned = True
    RECORD = "kind.json"

    def __init__(self, folder: Path, settings: Settings | None = None) -> None:
        self.folder = folder
        self._settings = settings or Settings()
        self._record_file = folder / self.RECORD
        self._relay = Relay(self.kubeconfig, folder.name)

    @property
    def name(self) -> str:
        """As `kind get clusters` has it."""
        return self._record.name

    @property
    def settings(self) -> Settings:
        return self._record.settings if self._record_file.exists() else self._settings

    @cached_property
    def architecture(self) -> str:
        return self._record.architecture if self._record_file.exists() else engine().architecture

    @property
    def nodes(self) -> list[str]:
        return [f"{self.name}-worker{number if number > 1 else ''}" for number in range(1, self._record.workers + 1)]

    @property
    def control_plane(self) -> str:
        return f"{self.name}-control-plane"

    @property
    def runs_here(self) -> bool:
        return self._record.runs_here

    @property
    def running(self) -> bool:
        with suppress(CommandFailed):
            return self._record_file.exists() and self.control_plane in self._containers()
        return False

    def start(self, nodes: int, progress: Progress) -> None:
        image, found = node_image(self._settings), engine()
        program = find_kind(progress)
        obtain_node_image(image, progress)
        python = python_image(progress, found.architecture)
        with progress.step(f"Starting Kubernetes (kind, {nodes} workers)") as report:
            self.folder.mkdir(mode=0o700)
            # Short, since it starts every node's host name.
            name = f"{NAME_PREFIX}{self.folder.name[:20]}-{secrets.token_hex(2)}"
            record = _KindRecord(
                name, nodes, self._settings, program, found.id, found.architecture, runs_here=found.runs_here
            )
            save_json(self._record_file, record)
            self._create(image)
            if not (self._settings.relay or "Desktop" in found.operating_system):
                save_json(self._record_file, msgspec.structs.replace(record, routed=_network_of_this_host()))
            _load_archive(python, [self.control_plane, *self.nodes], self.folder)
            with closing(Kube(self.kubeconfig)) as kube:
                report("the nodes")
                wait_out(lambda: unready_nodes(kube, self.nodes), "the nodes to be Ready", _START_TIMEOUT, 0.3)
                report("the relay")
                self._relay.start(self.python_image, self.control_plane)  # where no fault of a worker reaches it
                report("DNS")
                wait_out(lambda: _without_dns(kube), "CoreDNS", _START_TIMEOUT, 0.3)

    def _tear_down(self) -> None:
        """Through Docker, because `kind delete` fails over a stale lock of a kubeconfig that goes anyway."""
        if not self._record_file.exists():
            return
        if engine().id != self._record.engine:
            raise Unavailable(
                f"The cluster {self.folder.name} is in another Docker engine than the one that answers now.\n"
                f"Switch back to it or, if it is gone, delete {self.folder}."
            )
        while containers := self._containers("--all"):
            docker("rm", "--force", "--volumes", *containers)

    def connect(self, address: str, port: int, transport: Transport, timeout: float) -> socket.socket:
        if not self._record_file.exists():
            raise Unavailable(f"The cluster {self.folder.name} is not running. Start one with `agonize up`.")
        with suppress(ValueError):  # a host name
            if (routed := self._record.routed) and ip_address(address) in ip_network(routed):
                return connected(new_socket(transport), address, port, timeout)
        return self._relay.connect(address, port, transport, timeout)

    def direct(self, address: str, node_port: int) -> tuple[str, int] | None:
        if self._record.routed:
            return address, node_port
        if node_port != PUBLISHED_PORT:
            return None
        host, _, port = docker("port", self.control_plane, f"{node_port}/tcp").split()[0].rpartition(":")
        return host, int(port)

    def load_images(self, archives: Sequence[Archive]) -> None:
        for archive in archives:
            _load_archive(archive, self.nodes, self.folder)

    def export_logs(self, folder: Path) -> None:
        with suppress(CommandFailed):  # a paused or killed node fails it, after the others are written
            kind(self._record.program, "export", "logs", folder, f"--name={self.name}", timeout=120)
        # These show the engine's proxy settings, which may hold a login.
        for file in [*folder.glob("docker-info.txt"), *folder.glob("*/inspect.json")]:
            file.unlink()

    def pause_node(self, node: str) -> None:
        docker("pause", require_node(node, self.nodes))

    def resume_node(self, node: str) -> None:
        docker("unpause", require_node(node, self.nodes))

    def kill_node(self, node: str) -> None:
        if require_node(node, self.nodes) in self._containers():
            docker("kill", node)

    def restart_node(self, node: str) -> None:
        self.kill_node(node)
        docker("start", node)

    def run_on_node(self, node: str, command: Command) -> str:
        return docker("exec", require_node(node, self.nodes), *command, timeout=30)

    def kill_api_server(self) -> None:
        ctr = ("exec", self.control_plane, "ctr", "--namespace=k8s.io")
        lives = docker(*ctr, "containers", "list", "--quiet", 'labels."io.kubernetes.container.name"==kube-apiserver')
        for container in set(lives.split()) & set(docker(*ctr, "tasks", "list", "--quiet").split()):
            docker(*ctr, "tasks", "kill", "--signal=SIGKILL", container)

    @property
    def _record(self) -> _KindRecord:
        return load_json(self._record_file, _KindRecord)

    def _containers(self, *options: str) -> list[str]:
        return docker("ps", *options, f"--filter=label={CLUSTER_LABEL}={self.name}", "--format={{.Names}}").split()

    def _create(self, image: str) -> None:
        record = self._record
        options = [f"--name={record.name}", f"--image={image}", f"--kubeconfig={self.kubeconfig}", "--config=-"]
        advice = "Check that it is a node image for this kind, and run `agonize doctor`."
        with failing_as(Unavailable, f"kind could not start a cluster from {image}", advice):
            kind(record.program, "create", "cluster", *options, stdin=configuration(record.workers), timeout=600)


def _network_of_this_host() -> str | None:
    """Found without sending anything: from a host that is not on it, a packet would go to a stranger."""
    ranges = docker("network", "inspect", "kind", "--format={{range .IPAM.Config}}{{.Subnet}} {{end}}")
    for network in map(ip_network, ranges.split()):
        if isinstance(network, IPv4Network):
            with socket.socket() as probe, suppress(OSError):
                probe.bind((str(network[1]), 0))  # the gateway
                return str(network)
    return None


def _without_dns(kube: Kube) -> str | None:
    ready = kube.get(DEPLOYMENTS.path("kube-system", "coredns"))["status"].get("readyReplicas")
    return None if ready else "none of its Pods is ready"


def _load_archive(archive: Archive, nodes: Sequence[str], scratch: Path) -> None:
    """Not with `kind load`, which cannot read the configuration of a containerd that is newer than itself.

    It also imports every platform that an archive's index names, while Docker's containerd image store saves only one.
    """
    # Older node images take no compressed archive.
    with archive.uncompressed() as content, tempfile.TemporaryFile(dir=scratch) as plain:
        shutil.copyfileobj(content, plain, 1 << 20)
        plain.flush()
        for node in nodes:
            os.lseek(plain.fileno(), 0, os.SEEK_SET)
            try:
                ctr = ["ctr", "--namespace=k8s.io", "images", "import", *_snapshotter_option(node), "-"]
                run(["docker", "exec", "--privileged", "--interactive", node, *ctr], timeout=900, stdin=plain)
            except CommandFailed as error:
                is_full = "no space left" in error.complaint
                advice = "Free some of Docker's disk." if is_full else "`agonize down` starts afresh."
                raise Unavailable(f"{node} could not load {archive.path}: {error.complaint}\n{advice}") from None


def _snapshotter_option(node: str) -> list[str]:
    """A node changes it as it boots, where overlayfs does not work: on ZFS, for one."""
    configuration = docker("exec", node, "cat", "/etc/containerd/config.toml")
    named = re.search(r"""^\s*snapshotter\s*=\s*["']([\w.-]+)""", configuration, re.MULTILINE)
    return [f"--snapshotter={named[1]}"] if named else []
