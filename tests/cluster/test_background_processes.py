import os
import subprocess
import sys

import pytest
from rig import PROGRESS, eventually, is_alive, run

from agonize.cluster.commands import BackgroundProcess
from agonize.cluster.simulated import nodes

OWNER = """
import os, pathlib, sys
from agonize.cluster.commands import BackgroundProcess
print((kept := BackgroundProcess(["sleep", "600"], pathlib.Path(sys.argv[1]), os.environ)).pid, flush=True)
sys.stdin.read()
"""


def test_process_ends_when_its_owner_is_killed(tmp_path):
    command = [sys.executable, "-c", OWNER, tmp_path / "log"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        process = int(owner.stdout.readline())
        assert is_alive(process)

        owner.kill()

    assert eventually(lambda: not is_alive(process))


def test_process_that_dies_gives_its_last_words(tmp_path):
    process = BackgroundProcess([sys.executable, "-c", "exit('$no; room')"], tmp_path / "log", os.environ)

    with pytest.raises(ChildProcessError, match=r"status 1\n  \$no; room"):
        process.raise_if_it_dies()
    process.close()


@pytest.mark.parametrize(("version", "used"), [(nodes.KWOK_VERSION, True), ("0.5.1", False)])
def test_kwok_on_the_path_is_used_if_it_is_the_pinned_one(tmp_path, monkeypatch, version, used):
    (tmp_path / "kwok").write_text(f"#!/bin/sh\necho kwok version v{version} go1.26.0")
    (tmp_path / "kwok").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(nodes, "cached", lambda name, fill: tmp_path / "cache")

    assert (nodes.find_kwok(PROGRESS) == tmp_path / "kwok") == used


@pytest.mark.compiles
def test_pinned_kwok_is_obtained():
    assert f"v{nodes.KWOK_VERSION}" in run(nodes.find_kwok(PROGRESS), "--version").stdout
