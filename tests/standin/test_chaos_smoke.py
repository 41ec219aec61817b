"""A part of the chaos suite on the stand-in, and faults left in place. This tests the harness, not Agones."""

import signal
import subprocess
import sys
from contextlib import closing

import mutants
import pytest
from rig import environment, eventually, processes_of, summary_of

from agonize.cluster import registry
from agonize.cluster.kube import DEPLOYMENTS, Kube
from agonize.history.events import FaultBegun, FaultHealed, FaultLanded
from agonize.history.file import read_history

pytestmark = pytest.mark.cluster

SHIPPED = {
    "chaos/test_sidecars.py::test_reserve_expires_although_its_timer_was_killed[init]": ["kill-sidecar"],
    "chaos/test_sidecars.py::test_fleet_replaces_a_lost_game[evicted]": ["evict-game"],
    "chaos/test_nodes.py::test_lost_node_takes_only_its_own_matches[RestartNode]": ["restart-node"],
}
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


@pytest.fixture(scope="module", autouse=True)
def cluster(own_clusters):
    assert mutants.agonize("up", "--agones=standin")[0] == 0
    return registry.cluster_named("default")


@pytest.fixture
def own_tests(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "test_own.py").write_text(OWN_TESTS)


def run(out, *arguments):
    status, output = mutants.agonize("run", *arguments, f"--out={out}")
    print(output)
    return status, output


def faults_in(history):
    events = list(read_history(history, warn=print))
    landed = {each.fault for each in events if isinstance(each, FaultLanded) and each.landed}
    healed = {each.fault for each in events if isinstance(each, FaultHealed) and each.healed}
    return [(each.name, each.fault in landed, each.fault in healed) for each in events if isinstance(each, FaultBegun)]


def test_faults_land_heal_and_are_measured(tmp_path):
    status, output = run(tmp_path, *SHIPPED, "-n", "3")
    summary = summary_of(tmp_path)

    assert (status, summary["verdict"]) == (0, "valid")
    for test in summary["tests"]:
        [name] = SHIPPED[test["id"]]
        assert test["faults"] == [{"name": name, "via": "native", "landed": True}]
        assert test["checks"]["faults-landed"] == "valid"
        assert f"{name}.recover" in {each["name"] for each in test["measurements"]}
    assert sorted(faults_in(tmp_path / "history.jsonl")) == sorted((name, True, True) for [name] in SHIPPED.values())
    assert "Faults, and what they cost" in output


@pytest.mark.usefixtures("own_tests")
def test_faults_are_healed_however_a_test_ends(tmp_path, cluster):
    run(tmp_path / "out", "test_own.py", "-k", "not outside")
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
            assert "Undid the faults that an earlier run left" in mutants.agonize("up")[1]

        assert kube.get(DEPLOYMENTS.path("agones-system", "agones-controller"))["spec"]["replicas"] == 1
