"""Faults that a test leaves in place, on the stand-in. This tests the harness, not Agones."""

import signal
import subprocess
import sys
from contextlib import closing

import pytest
from rig import environment, eventually, faults_in, processes_of, standin_agonize, summary_of

from agonize.cluster.kube import DEPLOYMENTS, Kube

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("cluster")]

OWN_TESTS = """
from pathlib import Path
import pytest
from agonize.faults import *

pytestmark = [pytest.mark.alone, pytest.mark.disruptive]

def test_1_fails(agones, chaos):
    server = agones.server().ready()
    chaos.inject(Partition(SidecarOf(server)))
    chaos.inject(CpuPressure(Component("allocator"), workers=1))
    chaos.inject(Pause(Leader("controller")))
    assert False

@pytest.mark.time_limit(6)
def test_2_runs_out_of_time(agones, chaos):
    chaos.inject(PauseNode(chaos.nodes[0]))
    agones.server(never_ready=True).ready()

def test_3_does_not_land(agones, chaos):
    chaos.inject(Evict(GameOf(agones.server().ready())))

def test_4_finds_all_well_and_judges_across_a_gap(agones, chaos):
    server = agones.allocate(agones.server().ready()).server
    chaos.inject(RestartApiServer()).heal()
    assert server.game.echo("still here") == "still here"

def test_is_ended_from_outside(agones, chaos):
    chaos.inject(ScaleToZero("controller"))
    Path("injected").touch()
    agones.server().ready()
"""


@pytest.fixture
def own_tests(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "test_own.py").write_text(OWN_TESTS)


@pytest.mark.usefixtures("own_tests")
def test_faults_are_healed_however_a_test_ends(tmp_path, cluster):
    standin_agonize("run", "test_own.py", "-k", "not outside", "--out=out")
    tests = summary_of(tmp_path / "out")["tests"]

    assert [test["outcome"] for test in tests] == ["failed", "failed", "inconclusive", "passed"]
    assert [faults_in(tmp_path / "out" / test["history"]) for test in tests] == [
        [(name, True, True) for name in ("partition-sidecar", "stress-allocator", "pause-leader")],
        [("pause-node", True, True)],
        [("evict-game", False, True)],
        [("restart-api-server", True, True)],
    ]
    assert "a disruption budget forbids" in tests[2]["reason"]
    assert not any("agonize-stress" in command for command in processes_of(cluster).values())


@pytest.mark.usefixtures("own_tests")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_fault_is_undone_after_a_signal(tmp_path, cluster, number):
    command = [sys.executable, "-m", "agonize", "run", "test_own.py", "-k", "outside", "--out=out"]
    with subprocess.Popen(command, env=environment()) as running, closing(Kube(cluster.kubeconfig)) as kube:
        eventually((tmp_path / "injected").exists)
        running.send_signal(number)
        running.wait(120)

        if number == signal.SIGKILL:
            assert "Undid the faults that an earlier run left" in standin_agonize("up")[1]

        assert kube.get(DEPLOYMENTS.path("agones-system", "agones-controller"))["spec"]["replicas"] == 1
