"""These modules share one cluster with the stand-in. The tutorial's own commands, from a wheel, start and remove it."""

import re
import shlex
import sys
import venv
from pathlib import Path

import pytest
from manual import ROOT, text_of
from rig import assert_disclaimed, run, see_only_clusters_in

from agonize.cluster import registry


@pytest.fixture(scope="session")
def shared_state(tmp_path_factory):
    return tmp_path_factory.mktemp("state")


@pytest.fixture(scope="module", autouse=True)
def own_clusters(shared_state):
    with see_only_clusters_in(shared_state) as patch:
        yield patch


@pytest.fixture(scope="session")
def tutorial_commands():
    lines = re.findall(r"^agonize (.*?)(?:  +#.*)?$", text_of("guide/tutorial.md"), re.MULTILINE)
    return [shlex.split(line) for line in dict.fromkeys(lines)]


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The program, in an environment that has the wheel and borrows this one's libraries."""
    home = tmp_path_factory.mktemp("installed")
    venv.create(home, symlinks=True)
    assert run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", f"--wheel-dir={home}", ROOT).returncode == 0
    pip = [sys.executable, "-m", "pip", f"--python={home / 'bin/python'}"]
    assert run(*pip, "install", "-q", "--no-deps", *home.glob("*.whl")).returncode == 0
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    assert str(home) in run(home / "bin/python", "-c", "import agonize; print(agonize.__file__)").stdout
    return home / "bin/agonize"


@pytest.fixture(scope="session")
def cluster(shared_state, installed, tutorial_commands):
    doctor, up, *_, down = tutorial_commands
    try:
        with see_only_clusters_in(shared_state):
            assert run(installed, *doctor, cwd=shared_state).returncode == 0
            started = run(installed, *up, cwd=shared_state)
            assert started.returncode == 0
            assert_disclaimed(started.stderr + started.stdout)
            kept = registry.cluster_named("default")
        yield kept
    finally:
        with see_only_clusters_in(shared_state):
            removal = run(installed, *down, cwd=shared_state)
    assert "Removed the cluster default." in removal.stdout.splitlines()  # it also clears what killed runs left
