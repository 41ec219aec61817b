"""A scenario for `allocating.py`: our load and upstream's client take turns, each in a namespace of its own.

Nothing watches upstream's. The servers are development servers, which need no Pod.
"""

import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from agonize import Agones, Arrivals, Stress
from agonize.cluster.endpoint import Endpoint
from agonize.cluster.kube import GAME_SERVERS
from agonize.cluster.progress import wait_out
from agonize.install.namespaces import create_namespace
from agonize.load.endpoints import allocator_endpoint
from agonize.scenario.template import server_template
from agonize.scenario.workspace import Workspace

SERVERS = 1000
CLIENTS = 100  # each has one connection
WARM_UP = ("upstream", "ours")
TURNS = ("upstream", "ours", "ours", "upstream") * 2 + ("upstream", "ours")


def fill(workspace: Workspace) -> None:
    """With servers that are all Ready, on a machine that has gone quiet."""
    kube, path = workspace.kube, GAME_SERVERS.path(workspace.namespace)
    manifest = GAME_SERVERS.manifest(**server_template({"development": "127.0.0.1"}, "none"))
    manifest["metadata"]["generateName"] = "server-"
    names = [each["metadata"]["name"] for each in kube.items(path)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda name: kube.patch(f"{path}/{name}", {"status": {"state": "Ready"}}), names))
        list(threads.map(lambda _: kube.create(path, manifest), range(SERVERS - len(names))))

    def unready() -> str | None:
        return next((state for each in kube.items(path) if (state := each["status"]["state"]) != "Ready"), None)

    wait_out(unready, "the servers", 300, interval=1)
    deadline = time.monotonic() + 30
    while psutil.cpu_percent(interval=1) > 25 and time.monotonic() < deadline:
        pass


def upstreams_rate(workspace: Workspace, endpoint: Endpoint, folder: Path) -> float:
    assert endpoint.tls
    (identity := folder / "identity.pem").write_bytes(endpoint.tls.identity)
    (authority := folder / "authority.pem").write_text(endpoint.tls.authority)
    options = {"ip": endpoint.host, "port": endpoint.port, "namespace": workspace.namespace}
    options |= {"cert": identity, "key": identity, "cacert": authority}
    options |= {"numberofclients": CLIENTS, "perclientallocations": SERVERS // CLIENTS}
    command = [os.environ["LOAD_CLIENT"], *(f"-{name}={value}" for name, value in options.items())]
    output = subprocess.check_output(workspace.cluster.inside(command), timeout=300, text=True)
    # It prints its monotonic clock as it starts and as it ends.
    began, ended = map(float, re.findall(r" m=\+([\d.]+)", output))
    return (SERVERS - output.count("(failed(")) / (ended - began)


@pytest.mark.alone
@pytest.mark.time_limit(1800)
def test_side_by_side(agones: Agones, stress: Stress, tmp_path: Path) -> None:
    ours, rendering = stress._workspace, stress._installation.rendering
    theirs = Workspace(ours.cluster, ours.kube, f"upstream-{ours.namespace}", ours.recorder)
    create_namespace(theirs.kube, theirs.namespace, theirs.cluster, rendering)
    endpoint = allocator_endpoint(theirs, rendering, "grpc", None)
    fill(theirs)
    fill(ours)
    for number, turn in enumerate([*WARM_UP, *TURNS]):
        if turn == "upstream":
            rate = upstreams_rate(theirs, endpoint, tmp_path)
        else:
            # All are due within a second, and wait for a connection.
            load = stress.load(None, Arrivals.constant(SERVERS, 1), name=None, route="grpc", connections=2 * CLIENTS)
            rate = load._run.finish()["allocation_rate"]
        assert rate > 0
        if number >= len(WARM_UP):
            agones.measure(turn, rate, "/s", "higher")
        fill(theirs if turn == "upstream" else ours)
