"""The embedded cluster behind the provider protocol."""

import ctypes
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import product
from pathlib import Path

import msgspec
from msgspec import Struct

from agonize.cluster.commands import Command, CommandFailed, failing_as, last_lines, run
from agonize.cluster.embedded import control_plane, host, layout, node
from agonize.cluster.embedded.cgroups import Cgroup
from agonize.cluster.embedded.layout import CONTROL_PLANE, BootPlan, Node
from agonize.cluster.go_programs import ETCD
from agonize.cluster.images.archive import Archive
from agonize.cluster.kube import Kube
from agonize.cluster.processors import architecture, usable_cores
from agonize.cluster.programs import KUBERNETES, KUBERNETES_VERSION
from agonize.cluster.progress import Progress, wait_out
from agonize.cluster.provider import Cluster, Transport, connected, new_socket, require_node, unready_nodes
from agonize.errors import BadInput, Unavailable
from agonize.files import load_json, save_json
from agonize.settings import Settings

_INIT = [sys.executable, "-I", "-S", str(Path(__file__).with_name("init.py"))]
_CLONE_NEWNET = 0x40000000
_NODE_NAMESPACES = ("--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup")
_START_TIMEOUT = 120


class _EmbeddedRecord(Struct):
    """Written before anything is made, so that whatever follows can be found and removed."""

    cgroup: Cgroup
    nodes: int
    distribution: str
    pid: int = 0  # of the control plane's first process, inside whose namespaces all the rest lives


class EmbeddedCluster(Cluster):
    provider = "embedded"
    owned = True
    settings = Settings()
    architecture = architecture()

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._record_file = folder / "embedded.json"
        self._lifeline: int | None = None

    @property
    def nodes(self) -> list[str]:
        return [each.name for each in self._nodes]

    @property
    def running(self) -> bool:
        # Asking the cgroup, not the id alone: after a reboot the id may be anybody's.
        return self._record_file.exists() and self._record.pid in self._cgroup(CONTROL_PLANE).processes()

    def start(self, nodes: int, progress: Progress) -> None:
        if not 1 <= nodes <= layout.MAX_NODES:
            raise BadInput(f"An embedded cluster has 1 to {layout.MAX_NODES} nodes. Change --nodes {nodes}.")
        programs, etcd = KUBERNETES.obtain(progress), ETCD.obtain(progress).resolve()
        packages = host.obtain_missing(progress)
        images = node.base_images(progress)
        with progress.step(f"Starting Kubernetes {KUBERNETES_VERSION} (embedded, {nodes} nodes)") as report:
            self.folder.mkdir(mode=0o700)
            cgroup = Cgroup.of_host().child(f"agonize-{secrets.token_hex(4)}")
            self._save(_EmbeddedRecord(cgroup, nodes, str(packages)))
            cgroup.create()
            self._boot_control_plane(programs, etcd, packages)
            for each in self._nodes:
                self._boot_node(each)
            self.load_images(images)
            with closing(Kube(self.kubeconfig)) as kube:
                report("the API server")
                self._wait_out(lambda: None if kube.read("GET", "/readyz") else "no reply", "the API server")
                self._outside(layout.API_READY).touch()
                report("the nodes")
                self._wait_out(lambda: unready_nodes(kube, self.nodes), "the nodes to be Ready")

    def _tear_down(self) -> None:
        if self._record_file.exists():
            self._record.cgroup.remove()
        if self._lifeline is not None:
            os.close(self._lifeline)
            self._lifeline = None

    def connect(self, address: str, port: int, transport: Transport, timeout: float) -> socket.socket:
        def make_inside() -> socket.socket:
            with Path(f"/proc/{self._pid()}/ns/net").open("rb") as namespace:
                if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
                    raise OSError(ctypes.get_errno(), "cannot enter the cluster's network")
            return new_socket(transport)

        # A socket stays in the network where it was made, and only this short-lived thread goes there.
        with ThreadPoolExecutor(1) as thread:
            return connected(thread.submit(make_inside).result(), address, port, timeout)

    def direct(self, address: str, node_port: int) -> tuple[str, int] | None:
        return address, node_port

    def inside(self, command: Command) -> Command:
        return [*self._enter("--net"), *command]

    def load_images(self, archives: Sequence[Archive]) -> None:
        with ThreadPoolExecutor(usable_cores()) as threads:
            # The first failure cancels those that have not begun.
            list(threads.map(lambda pair: self._import(*pair), product(archives, self._nodes)))

    def export_logs(self, folder: Path) -> None:
        shutil.copytree(self._outside(layout.LOGS), folder, dirs_exist_ok=True)

    def pause_node(self, node: str) -> None:
        self._cgroup(self._node(node).name).freeze()

    def resume_node(self, node: str) -> None:
        self._cgroup(self._node(node).name).thaw()

    def kill_node(self, node: str) -> None:
        self._cgroup(self._node(node).name).remove()
        # The kernel takes a dead node's link away only some time later, or may have already.
        with suppress(CommandFailed):
            run(self.inside(["ip", "link", "delete", node]), timeout=30, env={"PATH": host.SYSTEM_PATH})

    def restart_node(self, node: str) -> None:
        self.kill_node(node)
        self._boot_node(self._node(node))

    def run_on_node(self, node: str, command: Command) -> str:
        cgroup = self._cgroup(self._node(node).name)
        if not cgroup.processes():
            raise CommandFailed(command, f"{node} is down")
        # Its id counts only among the control plane's processes.
        into_node = ["nsenter", f"--target={self._first_process_file(node).read_text()}", *_NODE_NAMESPACES, "--"]
        entering = [*self._enter("--mount", "--pid"), *into_node, *command]
        return run(cgroup.child("init").inside(entering), timeout=30, env=self._node_environment)

    def kill_api_server(self) -> None:
        for process in self._cgroup(CONTROL_PLANE).processes():
            with suppress(FileNotFoundError, ProcessLookupError):
                if Path(f"/proc/{process}/comm").read_text().strip() == "kube-apiserver":
                    os.kill(process, signal.SIGKILL)

    @property
    def _record(self) -> _EmbeddedRecord:
        """Read each time, since another process may have replaced the cluster."""
        return load_json(self._record_file, _EmbeddedRecord)

    def _save(self, record: _EmbeddedRecord) -> None:
        save_json(self._record_file, record)

    @property
    def _nodes(self) -> list[Node]:
        return [Node(number) for number in range(1, self._record.nodes + 1)]

    def _node(self, name: str) -> Node:
        return self._nodes[self.nodes.index(require_node(name, self.nodes))]

    def _cgroup(self, machine: str) -> Cgroup:
        return self._record.cgroup.child(machine)

    def _pid(self) -> int:
        if not self.running:
            raise Unavailable(f"The cluster {self.folder.name} is not running. Start one with `agonize up`.")
        return self._record.pid

    def _enter(self, *namespaces: str) -> list[str]:
        return [host.system_program("nsenter") or "nsenter", f"--target={self._pid()}", *namespaces, "--"]

    def _outside(self, path: Path) -> Path:
        return self.folder / path.relative_to(layout.STATE)

    def _boot_control_plane(self, programs: Path, etcd: Path, packages: Path) -> None:
        from agonize.cluster.embedded.credentials import write_credentials  # slow, and seldom needed

        config = self._outside(layout.CONFIG)
        config.mkdir(mode=0o700)
        self._outside(layout.LOGS).mkdir()
        control_plane.write_config(config)
        for each in self._nodes:
            node.write_config(config, each)
        lifeline, self._lifeline = os.pipe()
        with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener, os.fdopen(lifeline):
            port = listener.getsockname()[1]
            write_credentials(config, self.kubeconfig, port, self._nodes)
            plan = BootPlan(
                CONTROL_PLANE,
                self._cgroup(CONTROL_PLANE).folders,
                {"PATH": host.SYSTEM_PATH} | control_plane.garbage_collection(),
                control_plane.setup(self.folder, programs, etcd.parent, packages, self._nodes),
                control_plane.services(port, listener.fileno()),
                lifeline=(lifeline, layout.KEPT),
            )
            pid = self._boot(plan, _INIT, pass_fds=[listener.fileno(), lifeline])
        self._save(msgspec.structs.replace(self._record, pid=pid))

    def _boot_node(self, each: Node) -> None:
        cgroup = self._cgroup(each.name)
        setup = node.setup(each, self._nodes, cgroup)
        plan = BootPlan(each.name, cgroup.folders, self._node_environment, setup, node.services(each))
        pid = self._boot(plan, [*self._enter("--net", "--mount", "--pid"), *_INIT])
        self._first_process_file(each.name).write_text(str(pid))

    @property
    def _node_environment(self) -> dict[str, str]:
        return host.environment(Path(self._record.distribution), layout.DISTRIBUTION) | {"TMPDIR": "/run/tmp"}

    def _first_process_file(self, node: str) -> Path:
        return self.folder / f"{node}.pid"

    def _boot(self, plan: BootPlan, command: Command, pass_fds: Sequence[int] = ()) -> int:
        cgroup = self._cgroup(plan.name)
        cgroup.create()
        cgroup.child("init").create(delegate=False)
        advice = "docs/reference/clusters.md lists what it needs of the kernel."
        with failing_as(Unavailable, f"Cannot set up {plan.name} of the embedded cluster", advice):
            told = msgspec.json.encode(plan, enc_hook=str).decode()
            return int(run(command, stdin=told, timeout=60, pass_fds=pass_fds))

    def _import(self, archive: Archive, each: Node) -> None:
        endpoint = Path(f"/proc/{self._pid()}/root", *each.disk.parts[1:], *layout.CONTAINERD_SOCKET.parts[1:])
        self._wait_out(lambda: None if endpoint.exists() else "no socket", f"containerd on {each.name}")
        packages = Path(self._record.distribution)
        with (
            archive.uncompressed() as content,
            subprocess.Popen(
                ["ctr", "--address", endpoint, "--namespace", "k8s.io", "images", "import", "-"],
                env=host.environment(packages, packages),
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                bufsize=0,
            ) as ctr,
        ):
            assert ctr.stdin
            with suppress(BrokenPipeError):  # it says why below
                shutil.copyfileobj(content, ctr.stdin, 1 << 20)
            complaint = last_lines(ctr.communicate()[1].decode(errors="replace"))
        if ctr.returncode:
            raise Unavailable(
                f"containerd on {each.name} could not load {archive.path}: {complaint}\n"
                "Check that the archive is for this machine's processor, and that there is free memory."
            )

    def _wait_out(self, obstacle: Callable[[], str | None], goal: str) -> None:
        def unless_broken() -> str | None:
            self._raise_if_a_service_keeps_ending()
            return obstacle()

        wait_out(unless_broken, goal, _START_TIMEOUT)

    def _raise_if_a_service_keeps_ending(self) -> None:
        logs = self._outside(layout.LOGS)
        for machine in (CONTROL_PLANE, *self.nodes):
            ended = [line.split()[0] for line in (logs / f"{machine}.log").read_text().splitlines() if line]
            for service in ended:
                if ended.count(service) >= 3:
                    log = (logs / f"{machine}-{service}.log").read_text(errors="replace")
                    raise Unavailable(
                        f"{service} keeps failing on {machine} of the embedded cluster:\n  {last_lines(log, 4)}\n"
                        "docs/reference/clusters.md lists what it needs of the kernel."
                    )
