"""Selecting tests by the part of Agones that they are about."""

import pytest
from no_cluster_runs import pytest_in
from rig import agonize, python

from agonize.settings import COMPONENTS

TESTS = """
import pytest

@pytest.mark.component("sdk")
class TestGame:
    def test_sdk(self, agones): pass
    @pytest.mark.component("ports", "fleets")
    def test_three(self, agones): pass

@pytest.mark.component("metrics")
def test_metrics(agones): pass
def test_unmarked(agones): pass
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    return tmp_path


def listed(done):
    return [line.rpartition("::test_")[2] for line in done.stdout.splitlines() if "::" in line]


def selected(project, *arguments):
    return listed(agonize("run", *arguments, "--collect-only", "-q", cwd=project))


@pytest.mark.parametrize(
    ("arguments", "tests"),
    [
        ([], ["sdk", "three", "metrics", "unmarked"]),
        (["--component=sdk"], ["sdk", "three"]),
        (["--component=fleets", "--component", "metrics"], ["three", "metrics"]),
        (["--component=sdk", "-k", "three"], ["three"]),
    ],
)
def test_a_test_runs_if_it_has_any_of_the_components(project, arguments, tests):
    assert selected(project, "test_it.py", *arguments) == tests


def test_plain_pytest_and_the_project_select_too(project):
    assert listed(python("pytest", "--agonize-component=ports", "--collect-only", "-q", cwd=project)) == ["three"]

    (project / "pyproject.toml").write_text("[tool.agonize]\ncomponent = 'metrics'\n")

    assert listed(python("pytest", "--collect-only", "-q", cwd=project)) == ["metrics"]


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("fleet", f"there is no component 'fleet'. Did you mean fleets? Choose from: {', '.join(COMPONENTS)}."),
        ("allocation", "No test matches 'test_it.py --component=allocation'"),
    ],
)
def test_a_wrong_name_or_one_with_no_tests_is_bad_input(project, name, complaint):
    done = agonize("run", "test_it.py", f"--component={name}", "--agones=missing-chart", cwd=project)

    assert (done.returncode, complaint in done.output) == (2, True)


def test_plain_pytest_refuses_a_wrong_name(project):
    done = python("pytest", "--agonize-component=fleet", cwd=project)

    assert (done.returncode, "autoscalers" in done.stderr) == (pytest.ExitCode.USAGE_ERROR, True)


def test_a_misspelt_marker_fails_its_test_whatever_is_selected(tmp_path):
    tests = "import pytest\n@pytest.mark.component('skd')\ndef test_it(judged): pass\n"

    assert "`component` takes some of: " in pytest_in(tmp_path, tests, "--agonize-component=sdk").tests["it"]["reason"]


@pytest.mark.parametrize("suite", ["stress", "chaos"])
def test_every_shipped_test_has_a_component(tmp_path, suite):
    assert "No test matches" in agonize("run", suite, "-m", "not component", "--collect-only", cwd=tmp_path).output
