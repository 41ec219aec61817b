"""A part of the stress suite at level 1, on the stand-in. This tests the harness, not Agones."""

import json
from contextlib import closing
from xml.etree import ElementTree

import pytest
from rig import standin_agonize, summary_of

from agonize.cluster.kube import NODES, Kube
from agonize.cluster.simulated.nodes import SIMULATED_LABEL
from agonize.history.file import read_history

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("cluster")]

SCALING = "stress/test_scaling.py::test_fleets_scale_up_and_down_in_parallel"
EXHAUSTION = "stress/test_allocation.py::test_exhaustion_is_told_from_failure"
SESSIONS = "stress/test_allocation.py::test_many_sessions_on_each_server"
REAL_PODS = "stress/test_scaling.py::test_real_pods_scale_up_and_down_under_allocation"
OWN_TESTS = """
import os, signal
import pytest
from agonize import Arrivals

@pytest.mark.simulated
def test_worker_dies(agones, stress):
    load = stress.load(agones.fleet(replicas=1).ready(), Arrivals.constant(5, 600), route="rest")
    agones.server().ready()
    os.kill(load._run.dispatcher.generator.processes["worker-1"].pid, signal.SIGKILL)
    load.result()

@pytest.mark.alone
@pytest.mark.budget("wait <= 100s")
def test_over_the_users_budget(agones):
    agones.measure("wait", 5, "s")

@pytest.mark.alone
def test_behind_the_baseline(agones):
    agones.measure("delay", 5, "s")
"""


def run(out, *arguments):
    return standin_agonize("run", *arguments, "--level=1", f"--out={out}")


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    out = tmp_path_factory.mktemp("smoke")
    status, output = run(out, SCALING, EXHAUSTION, SESSIONS, REAL_PODS, f"--perf-output={out / 'fortio'}")
    assert status == 0
    return out, output


def test_every_result_says_which_nodes_it_had(smoke):
    out, output = smoke
    summary = summary_of(out)
    nodes = {SCALING: "simulated", EXHAUSTION: "simulated", SESSIONS: "simulated", REAL_PODS: "real"}

    assert {test["id"]: (test["nodes"], test["verdict"]) for test in summary["tests"]} == {
        test: (kind, "valid") for test, kind in nodes.items()
    }
    assert {(each["test"], each["nodes"]) for each in summary["measurements"]} == set(nodes.items())
    assert all(f"{test}, on {kind} nodes\n " in output for test, kind in nodes.items())
    assert len(ElementTree.parse(out / "junit.xml").findall(".//property[@value='simulated']")) == 3
    for test in summary["tests"]:
        assert next(read_history(out / test["history"], warn=print)).simulated == (test["nodes"] == "simulated")


def test_each_fleets_time_is_written_for_fortio(smoke):
    [file] = smoke[0].glob("fortio/stress_1_fleet_10_scale_up_*.json")
    results = json.loads(file.read_text())

    assert results["DurationHistogram"]["Count"] == 10
    assert "(simulated nodes)" in results["Labels"]


def test_simulated_nodes_go_with_their_test(smoke, cluster):
    with closing(Kube(cluster.kubeconfig)) as kube:
        assert [node["metadata"]["name"] for node in kube.items(NODES.path())] == cluster.nodes
        assert not kube.items("/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas", labelSelector=SIMULATED_LABEL)


def test_unlike_baseline_and_size_beyond_the_machine_are_refused(smoke, tmp_path):
    status, output = run(tmp_path, SCALING, f"--baseline={smoke[0]}", "--load-workers=2")
    assert (status, "It had load-workers 1, not 2" in output) == (2, True)

    status, output = standin_agonize("run", SCALING, "--level=1000000", f"--out={tmp_path}")
    assert (status, "100,000,000 simulated servers need about" in output) == (2, True)


def test_outcomes_of_a_dead_worker_a_broken_budget_and_a_regression(smoke, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "test_own.py").write_text(OWN_TESTS)
    (tmp_path / "pyproject.toml").write_text("[tool.agonize]\nbudget = ['wait <= 1s']\nload-workers = 2")
    earlier = summary_of(smoke[0])
    earlier["conditions"]["load-workers"] = 2
    measurements = [{"name": "delay", "value": 1}]
    earlier["tests"] = [
        {"id": "test_own.py::test_behind_the_baseline", "outcome": "passed", "measurements": measurements}
    ]
    (tmp_path / "earlier.json").write_text(json.dumps(earlier))

    status, _ = run(tmp_path / "out", "test_own.py", "--baseline=earlier.json")

    behind, over, dies = summary_of(tmp_path / "out")["tests"]
    assert (status, behind["outcome"], over["outcome"], dies["outcome"]) == (1, "failed", "failed", "inconclusive")
    assert behind["timing"] == ["delay is 5 s (3 times), and was 1 s in the baseline"]
    assert over["timing"] == ["wait is 5 s, which breaks the budget wait <= 1s"]
    assert "Locust's worker-1 ended" in dies["reason"]
    assert '"action":"allocate"' in (tmp_path / "out" / dies["history"]).read_text()
