"""Commands on an embedded node under cgroup v2, with a sleeping process in real namespaces as the node."""

import os
import secrets
import subprocess
from pathlib import Path

import pytest
from rig import eventually

from agonize.cluster.embedded import provider
from agonize.cluster.embedded.cgroups import Cgroup, Hierarchy
from agonize.cluster.embedded.layout import CONTROL_PLANE


@pytest.fixture
def cluster(tmp_path):
    mounts = Path("/proc/self/mounts")
    rows = [line.split() for line in mounts.read_text().splitlines()] if mounts.exists() else []
    mount = next((row[1] for row in rows if row[2] == "cgroup2" and os.access(row[1], os.W_OK)), None)
    if mount is None:
        pytest.skip("needs root and a cgroup v2 mount")
    cgroup = Cgroup([Hierarchy(mount, "", mount)]).child(f"agonize-test-{secrets.token_hex(4)}")
    control_plane, node = cgroup.child(CONTROL_PLANE), cgroup.child("node-1")
    init, processes = node.child("init"), []
    try:
        for each in (cgroup, control_plane, node, init):
            each.create(delegate=False)
        unshare = ["unshare", "--cgroup", "--mount", "--net", "--uts", "--ipc"]
        processes.append(subprocess.Popen(control_plane.inside(["sleep", "120"])))
        processes.append(subprocess.Popen(node.inside([*unshare, *init.inside(["sleep", "120"])])))
        eventually(lambda: control_plane.processes() and init.processes())
        made = provider.EmbeddedCluster(tmp_path)
        made._save(provider._EmbeddedRecord(cgroup, 1, str(tmp_path), processes[0].pid))
        made._first_process_file("node-1").write_text(str(processes[1].pid))
        yield made
    finally:
        cgroup.remove()
        for process in processes:
            process.wait()


def test_command_starts_within_the_nodes_cgroup_namespace(cluster):
    """With `nsdelegate`, one that starts outside, at `/..`, cannot join a container's group to put pressure on it."""
    assert "0::/init" in cluster.run_on_node("node-1", ["cat", "/proc/self/cgroup"]).splitlines()


def test_command_under_cgroup_v1_is_left_where_it_is():
    assert Cgroup([Hierarchy("/freezer", "freezer", "/freezer/node")]).inside(["true"]) == ["true"]
