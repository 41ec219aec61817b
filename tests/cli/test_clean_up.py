"""However a run ends, no process, mount, namespace or cgroup is left."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from rig import (
    AGONIZE,
    CHART,
    Footprint,
    agonize,
    environment,
    eventually,
    host_state,
    is_alive,
    summary_of,
    write_hollow_image,
)

from agonize.cluster import registry

pytestmark = pytest.mark.cluster

SCENARIO = """
import os, time
from pathlib import Path
from playing_agones import give_pod

def test_waits_to_be_told(agones):
    server = agones.server(never_ready=True)
    give_pod(agones, server, host_port=7000)
    server.listening()
    Path("pid").write_text(str(os.getpid()))
    while not Path("verdict").exists():
        time.sleep(0.05)
    assert Path("verdict").read_text() == "pass"
"""
PLAIN_PYTEST = [sys.executable, "-m", "pytest", "-phollow"]


@pytest.fixture
def start(tmp_path):
    (tmp_path / "test_it.py").write_text(SCENARIO)
    write_hollow_image(tmp_path / "image.tar")
    settings = f"[tool.agonize]\nagones = '{CHART}'\nimages = ['image.tar']\nnodes = 1\nout = 'out'\n"
    (tmp_path / "pyproject.toml").write_text(settings)
    before, started = host_state(), []

    def start(*command):
        with (tmp_path / "output").open("w") as output:
            options = {"cwd": tmp_path, "env": environment(), "stdout": output, "stderr": output}
            started.append(subprocess.Popen(command, start_new_session=True, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
    output = (tmp_path / "output").read_text()
    print(output)
    assert "Traceback" not in output
    assert host_state() == before


def in_mid_test(process, folder):
    eventually(lambda: process.poll() is not None or ((folder / "pid").exists() and (folder / "pid").read_text()), 600)
    (cluster,) = registry.all_clusters()
    return Footprint.of(cluster)


def tell(folder, verdict):
    (folder / "draft").write_text(verdict)
    (folder / "draft").rename(folder / "verdict")


@pytest.mark.parametrize(("verdict", "status"), [("pass", 0), ("fail", 1)])
def test_after_a_run(start, tmp_path, verdict, status):
    process = start(*AGONIZE, "run", "test_it.py")
    footprint = in_mid_test(process, tmp_path)

    tell(tmp_path, verdict)

    assert (process.wait(120), footprint.remains()) == (status, [])


@pytest.mark.parametrize(
    ("command", "send", "number", "status"),
    [
        pytest.param([*AGONIZE, "run"], os.killpg, signal.SIGINT, 130, id="Ctrl-C"),
        pytest.param([*AGONIZE, "run"], os.kill, signal.SIGTERM, 143, id="SIGTERM"),
        pytest.param(PLAIN_PYTEST, os.kill, signal.SIGTERM, 2, id="SIGTERM to plain pytest"),
    ],
)
def test_after_a_signal_in_mid_test(start, tmp_path, command, send, number, status):
    process = start(*command, "test_it.py", "-n2")
    footprint = in_mid_test(process, tmp_path)

    send(process.pid, number)

    assert (process.wait(120), footprint.remains()) == (status, [])
    assert not is_alive(int((tmp_path / "pid").read_text()))
    assert summary_of(tmp_path / "out")["interrupted"]
    assert "test_waits_to_be_told" in (tmp_path / "out/report.html").read_text()


def test_after_repeated_signals_while_the_cluster_starts(start):
    process = start(*AGONIZE, "up")
    cluster = registry.cluster_named("default")
    eventually(lambda: cluster.running, 600)
    footprint = Footprint.of(cluster)

    eventually(lambda: process.terminate() or process.poll() is not None)

    assert footprint.remains() == []


def test_after_sigkill_the_cluster_stops_and_down_clears_the_rest(start, tmp_path):
    process = start(*AGONIZE, "run", "test_it.py")
    footprint = in_mid_test(process, tmp_path)
    assert "which a run is using" in agonize("down").stdout

    process.kill()
    eventually(lambda: not any(map(is_alive, footprint.processes)))

    assert agonize("report", str(tmp_path / "out")).stdout.startswith("Did not finish: 1 inconclusive")
    assert any(isinstance(left, Path) for left in footprint.remains())
    assert (agonize("down").returncode, footprint.remains()) == (0, [])


def test_cluster_kept_on_failure_lasts_until_down(start, tmp_path):
    process = start(*AGONIZE, "run", "test_it.py", "--keep-on-failure")
    footprint = in_mid_test(process, tmp_path)

    tell(tmp_path, "fail")

    assert process.wait(120) == 1
    assert str(CHART) in (footprint.folder / "settings.json").read_text()
    assert "pod/server-1" in agonize("exec", "--", "kubectl", "get", "pods", "-A", "-o", "name").stdout
    assert (agonize("down").returncode, footprint.remains()) == (0, [])
