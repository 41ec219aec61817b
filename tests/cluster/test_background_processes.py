import os
import subprocess
import sys

import pytest
from rig import eventually, is_alive

from agonize.cluster.commands import BackgroundProcess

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
