import os
import signal
import subprocess
import sys
import tempfile

import pytest
from rig import environment, eventually
from typer.testing import CliRunner

from agonize.cli.main import app
from agonize.cluster.temporary import temporary_folder

# The real meeting of a controller and its worker, with no cluster behind it.
CONFTEST = """
from types import SimpleNamespace
from agonize.plugin import controller, worker

worker.Worker.join = lambda *arguments: None
controller.Controller.of = lambda *arguments: None
"""
TEST = """
import pathlib, time

def test_long():
    pathlib.Path("begun").touch()
    time.sleep(120)

def test_never_reached(agones):
    pass
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder


def down():
    assert CliRunner().invoke(app, ["down"]).exit_code == 0


def test_meeting_place_is_spared_while_its_run_lives_and_goes_once_it_is_killed(temporary, tmp_path):
    (tmp_path / "conftest.py").write_text(CONFTEST)
    (tmp_path / "test_it.py").write_text(TEST)
    command = [sys.executable, "-m", "pytest", "-n1", "--assert=plain", "-pxdist.plugin", "-pagonize.plugin.entry"]
    env = environment() | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}  # the others only slow its two starts
    with subprocess.Popen(command, cwd=tmp_path, env=env, start_new_session=True) as run:
        try:
            eventually((tmp_path / "begun").exists)
            down()
            [place] = temporary.glob("agonize-*")

            run.kill()  # its worker lives on
            run.wait()
            assert f"{place}. `agonize down`" in CliRunner().invoke(app, ["doctor"]).stdout
            down()

            assert not place.exists()
        finally:
            os.killpg(run.pid, signal.SIGKILL)


def test_only_abandoned_folders_of_agonize_go(temporary):
    for name in ("agonize-notes", f"agonize-{'a' * 16}"):
        (temporary / name).mkdir()
    (temporary / "agonize-notes/in-use").touch()
    (temporary / f"agonize-{'b' * 16}").symlink_to("agonize-notes")
    others = set(temporary.rglob("*"))

    with temporary_folder() as held:
        down()
        assert held.exists()

    assert set(temporary.rglob("*")) == others
