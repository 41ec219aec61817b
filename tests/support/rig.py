"""Running the harness from the outside, and looking at what it leaves."""

import json
import os
import shutil
import subprocess
import sys
import time
import weakref
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import yaml
from forks import run_module

from agonize.cluster.images.assemble import add_host_libraries, write_archive
from agonize.cluster.kube import PODS
from agonize.history.events import FaultBegun, FaultHealed, FaultLanded
from agonize.history.file import read_history
from agonize.history.standin import NOT_AGONES
from agonize.report.terminal import TerminalProgress

SUPPORT = Path(__file__).parent
CHART = SUPPORT / "hollow-chart"
AGONIZE = [sys.executable, str(SUPPORT / "hollow.py")]
PROGRESS = TerminalProgress()


def environment():
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    return inherited | {"PYTHONPATH": f"{SUPPORT}:{SUPPORT.with_name('checks')}", "COLUMNS": "200"}


def run(*command, cwd=None, stdin=""):
    return _shown(
        subprocess.run(command, cwd=cwd, env=environment(), input=stdin, capture_output=True, text=True, timeout=600)
    )


def python(module, *arguments, cwd=None, stdin="", merged=False):
    """With `merged`, standard error goes to standard output."""
    return _shown(run_module(module, [*map(str, arguments)], cwd, environment(), stdin, merged, timeout=600))


def _shown(done):
    done.output = done.stdout + done.stderr
    print(done.output)
    return done


def agonize(*arguments, **options):
    return python("hollow", *arguments, **options)


def standin_agonize(*arguments, cwd=None):
    """The command as it is, with no hollow chart in mind: its exit status, and all that it printed."""
    done = python("agonize", *arguments, cwd=cwd, merged=True)
    return done.returncode, done.output


def assert_disclaimed(text):
    lines = text.splitlines()
    assert (lines[0], lines[-1].partition(" Report: ")[0]) == (NOT_AGONES, NOT_AGONES)


@contextmanager
def see_only_clusters_in(state):
    """And no Docker, and never the developer's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(state))
        patch.setenv("DOCKER_HOST", "unix:///nonexistent/docker.sock")
        patch.delenv("DOCKER_CONTEXT", raising=False)
        yield patch


def context_of(cluster):
    return yaml.safe_load(cluster.kubeconfig.read_bytes())["current-context"]


def summary_of(out):
    return json.loads((out / "summary.json").read_text())


def write_hollow_image(archive, content="first build"):
    root = archive.with_suffix(".root")
    (root / "usr/local/bin").mkdir(parents=True)
    add_host_libraries(root, [Path(shutil.copy("/bin/sleep", root / "usr/local/bin"))])
    (root / "build").write_text(content)
    write_archive(archive, "agonize.invalid/hollow:1", root)
    shutil.rmtree(root)
    return archive


def eventually(look, timeout=120):
    deadline = time.monotonic() + timeout
    while not (found := look()):
        assert time.monotonic() < deadline, f"{look.__qualname__} did not come true in {timeout} s"
        time.sleep(0.1)
    return found


def start_pod(kube, cluster, name, code, node="node-1", ports=(), namespace="default"):
    container = {"name": "main", "image": cluster.python_image, "command": ["python", "-uc", code], "ports": ports}
    spec = {"nodeName": node, "terminationGracePeriodSeconds": 1, "containers": [container]}
    eventually(lambda: kube.items(f"/api/v1/namespaces/{namespace}/serviceaccounts"))
    kube.create(PODS.path(namespace), PODS.manifest(metadata={"name": name, "labels": {"app": name}}, spec=spec))


def cgroup_folders(cluster):
    record = json.loads((cluster.folder / "embedded.json").read_text())
    return [Path(hierarchy["folder"]) for hierarchy in record["cgroup"]["hierarchies"]]


def processes_of(cluster):
    """Each process's id, and its command line."""
    found = {}
    for procs in cgroup_folders(cluster)[0].rglob("cgroup.procs"):
        with suppress(OSError):
            for pid in procs.read_text().split():
                found[int(pid)] = Path(f"/proc/{pid}/cmdline").read_text()
    return found


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def namespace_files(pids):
    return [Path(f"/proc/{pid}/ns/{kind}") for pid in pids if is_alive(pid) for kind in ("net", "mnt", "pid")]


def namespaces_of(pids):
    found = set()
    for file in namespace_files(pids):
        with suppress(OSError):
            found.add(str(file.readlink()))
    return found


def host_state():
    sysctls = ["vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "net/ipv4/ip_forward"]
    return {
        "mounts": Path("/proc/self/mounts").read_text(),
        "links": sorted(path.name for path in Path("/sys/class/net").iterdir()),
        "routes": Path("/proc/net/route").read_text(),
        "sysctls": [Path("/proc/sys", name).read_text() for name in sysctls],
        "folders": [path for path in ("/var/lib/kubelet", "/run/containerd", "/var/log/pods") if Path(path).exists()],
    }


class Footprint:
    """What a running cluster holds on this machine."""

    def __init__(self, folder, cgroups, processes):
        self.folder, self.cgroups, self.processes = folder, cgroups, processes
        self.namespaces = set()
        for file in namespace_files(processes):
            with suppress(FileNotFoundError, ProcessLookupError, PermissionError):  # its process has just ended
                # Kept open, or the kernel would give a dead namespace's inode number to the next one made.
                held = os.open(file, os.O_RDONLY)
                weakref.finalize(self, os.close, held)
                self.namespaces.add(str(Path(f"/proc/self/fd/{held}").readlink()))
        self.namespaces -= namespaces_of([os.getpid()])
        assert self.namespaces

    @classmethod
    def of(cls, cluster):
        return cls(cluster.folder, cgroup_folders(cluster), processes_of(cluster))

    def remains(self):
        everybody = [entry.name for entry in Path("/proc").iterdir() if entry.name.isdigit()]
        return [
            *(command for pid, command in self.processes.items() if is_alive(pid)),
            *self.namespaces & namespaces_of(everybody),
            *(path for path in (self.folder, *self.cgroups) if path.exists()),
        ]


def faults_in(history):
    events = list(read_history(history, warn=print))
    landed = {each.fault for each in events if isinstance(each, FaultLanded) and each.landed}
    healed = {each.fault for each in events if isinstance(each, FaultHealed) and each.healed}
    return [(each.name, each.fault in landed, each.fault in healed) for each in events if isinstance(each, FaultBegun)]
