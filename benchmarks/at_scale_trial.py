"""A scenario for `at_scale.py`: our load and a bare client take turns, each in a namespace of its own.

Nothing watches the bare client's. The servers are development servers, which need no Pod.
"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import psutil
import pytest

from agonize import Agones, Arrivals, Stress
from agonize.cluster.kube import GAME_SERVERS
from agonize.cluster.progress import wait_out
from agonize.install.namespaces import create_namespace
from agonize.load.endpoints import kubernetes_endpoint
from agonize.scenario.template import server_template
from agonize.scenario.workspace import Workspace

SERVERS = 1000
IN_FLIGHT = 150
WARM_UP = ("bare", "ours")
TURNS = ("bare", "ours", "ours", "bare", "bare", "ours", "ours", "bare", "bare", "ours")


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


@pytest.mark.alone
@pytest.mark.time_limit(1800)
def test_side_by_side(agones: Agones, stress: Stress) -> None:
    ours = stress._workspace
    bare = Workspace(ours.cluster, ours.kube, f"bare-{ours.namespace}", ours.recorder)
    create_namespace(bare.kube, bare.namespace, bare.cluster, stress._installation.rendering)
    endpoint = msgspec.json.encode(kubernetes_endpoint(bare))
    client = [sys.executable, str(Path(__file__).with_name("at_scale_client.py")), str(SERVERS), str(IN_FLIGHT)]
    fill(bare)
    fill(ours)
    for number, turn in enumerate([*WARM_UP, *TURNS]):
        if turn == "bare":
            rate = float(subprocess.check_output(bare.cluster.inside(client), input=endpoint, timeout=300))
        else:
            # All are due at once and wait for a connection, as the bare client's do.
            load = stress.load(None, Arrivals.constant(SERVERS, seconds=1), connections=IN_FLIGHT)
            rate = load._run.finish()["allocation_rate"]
        assert rate > 0
        if number >= len(WARM_UP):
            agones.measure(turn, rate, "/s", "higher")
        fill(bare if turn == "bare" else ours)
