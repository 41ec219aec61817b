"""Whole runs of scenarios that are marked with gates and known faults."""

from xml.etree import ElementTree

import pytest
from rig import CHART, agonize, python, summary_of, write_hollow_image

pytestmark = pytest.mark.cluster

GATES = """
import pytest
from agonize.cluster.kube import DEPLOYMENTS

def installed(agones):
    deployment = agones._workspace.kube.get(DEPLOYMENTS.path("agones-system", "controller"))
    variables = deployment["spec"]["template"]["spec"]["containers"][0]["env"]
    return next(each.get("value", "") for each in variables if each["name"] == "FEATURE_GATES")

@pytest.mark.parametrize("on", [pytest.param(on, marks=pytest.mark.gates(Example=on)) for on in [True, False] * 2])
def test_example(agones, on):
    assert agones.gates == {"Example": on}
    assert ("Example=true" in installed(agones)) == on

@pytest.mark.gates(Unheard=True)
def test_unheard_of(agones):
    assert False
"""

FAULTS = """
import pytest
from playing_agones import move

LOCK = pytest.mark.known_fault("label-lock-reopens")

@LOCK
def test_reproduced(agones):
    agones.server("reopened")

@LOCK
def test_gone(agones):
    agones.measure("wait", 2.5, "s")

@LOCK
def test_with_another_violation(agones):
    move(agones, agones.server("reopened"), "Creating", "Unhealthy", "Ready")

@LOCK
def test_with_a_doubt(agones):
    agones.server("reopened")
    agones.server("doubtful")

def test_needing_no_cluster():
    assert LOCK

def test_elsewhere(agones):
    agones.server("reopened")

@pytest.mark.known_fault("false-unallocated")
def test_seen_by_the_scenario(agones):
    agones.saw_known_fault("6 of 10 were refused")

@pytest.mark.known_fault("misspelt")
def test_misspelt(agones):
    assert agones
"""

OWN_CHECK = """
from agonize import Check, events
from agonize.checks.recognition import MARKS

MARKS["label-lock-reopens"] = lambda finding, view: finding.violation.check == "lock"

class Lock(Check):
    name = "lock"
    promise = "No lock reopens."
    observes = (events.GameServerSeen,)

    def observe(self, event):
        if event.object.metadata.name == "reopened" and event.change == "added":
            self.violated(event.object.ref, "It reopened.", event)
        if event.object.metadata.name == "doubtful":
            self.cannot_tell("there is a doubtful server")

def pytest_agonize_checks():
    return [Lock]
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    for name, text in {"test_gates.py": GATES, "test_faults.py": FAULTS, "conftest.py": OWN_CHECK}.items():
        (project / name).write_text(text)
    image = write_hollow_image(project / "hollow.tar")
    assert agonize("up", f"--agones={CHART}", f"--images={image}", "--nodes=1").returncode == 0
    return project


def by_name(out):
    return {test["id"].partition("::test_")[2]: test for test in summary_of(out)["tests"]}


def test_known_fault_is_excused_only_in_its_own_scenario(project, tmp_path):
    done = agonize("run", "test_faults.py", f"--out={tmp_path}", "--", "-n2", cwd=project)

    tests = by_name(tmp_path)
    assert {name: (test["outcome"], test["known_fault"]) for name, test in tests.items()} == {
        "reproduced": ("known-fault", "label-lock-reopens"),
        "gone": ("passed", None),
        "with_another_violation": ("failed", "label-lock-reopens"),
        "with_a_doubt": ("inconclusive", "label-lock-reopens"),
        "needing_no_cluster": ("passed", None),
        "elsewhere": ("failed", None),
        "seen_by_the_scenario": ("known-fault", "false-unallocated"),
        "misspelt": ("failed", None),
    }
    assert "the known fault label-lock-reopens" in tests["elsewhere"]["detail"]
    assert "test_gone: label-lock-reopens did not reproduce" in done.stdout
    assert summary_of(tmp_path)["measurements"] == [
        {
            "test": "test_faults.py::test_gone",
            "nodes": "real",
            "name": "wait",
            "value": 2.5,
            "unit": "s",
            "better": "lower",
        }
    ]


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--expect-fixed=label-lock-reopens"], 1)])
def test_known_fault_keeps_the_run_green_unless_it_should_be_fixed(project, tmp_path, options, status):
    done = agonize("run", "test_faults.py::test_reproduced", f"--out={tmp_path}", *options, cwd=project)

    assert done.returncode == status
    assert ElementTree.parse(tmp_path / "junit.xml").find("testsuite").get("failures") == str(status)


@pytest.mark.parametrize(("test", "status"), [("gone", 0), ("seen_by_the_scenario", 3), ("needing_no_cluster", 2)])
def test_a_fix_is_proven_only_by_its_own_scenario(project, test, status):
    done = agonize("run", f"test_faults.py::test_{test}", "--expect-fixed=label-lock-reopens", cwd=project)

    assert done.returncode == status


def test_expecting_an_unknown_fault_to_be_fixed_is_bad_usage(project):
    done = agonize("run", "test_faults.py", "--expect-fixed=misspelt", cwd=project)

    assert (done.returncode, "Choose from: ready-overwrites-allocation" in done.stderr) == (2, True)


@pytest.mark.parametrize("workers", ["-n0", "-n3"])
def test_each_combination_of_gates_is_installed_once(project, tmp_path, workers):
    done = python("pytest", "-phollow", "test_gates.py", workers, f"--agonize-out={tmp_path}", cwd=project)

    tests = by_name(tmp_path)
    assert done.returncode == 0
    assert [notice for test in tests.values() for notice in test["notices"]] == [
        "Agones was reinstalled with Example=true"
    ]
    assert "has no feature gate Unheard" in tests["unheard_of"]["reason"]
    left = agonize("exec", "--", "kubectl", "-n", "agones-system", "get", "deployment/controller", "-o", "yaml")
    assert ("FEATURE_GATES" in left.stdout, "Example=true" in left.stdout) == (True, False)


def test_the_users_gates_are_never_overridden(project, tmp_path):
    assert agonize("run", "test_gates.py", "--gates=Example=true", f"--out={tmp_path}", cwd=project).returncode == 0

    outcomes = {name.rstrip("01]"): test["outcome"] for name, test in by_name(tmp_path).items()}
    assert outcomes == {"example[True": "passed", "example[False": "skipped", "unheard_of": "skipped"}
