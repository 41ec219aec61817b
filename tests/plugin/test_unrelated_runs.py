"""What happens when no cluster is needed, or none can be had."""

import sys

import pytest
from rig import agonize, python, run

from agonize.cluster import registry
from agonize.shipped import SUITES

SPY = """
import json, sys
sockets = []
sys.addaudithook(lambda event, arguments: event in ("socket.connect", "socket.getaddrinfo") and sockets.append(event))

def pytest_unconfigure():
    ours = sorted(name for name in sys.modules if name.startswith("agonize"))
    heavy = sorted({"kubernetes", "msgspec", "rattler", "typer", "urllib3", "yaml"} & sys.modules.keys())
    print("SEEN", json.dumps([ours, heavy, sockets]))
"""
LIGHT = '[["agonize", "agonize.plugin", "agonize.plugin.entry", "agonize.plugin.hooks", "agonize.settings"], [], []]'


@pytest.fixture
def project(tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "def test_plain(): assert 1 + 1 == 2\ndef test_game(agones): assert agones\n"
    )
    return tmp_path


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_unrelated_run_imports_nothing_heavy_and_contacts_nothing(project, workers):
    (project / "conftest.py").write_text(SPY)

    done = run(sys.executable, "-m", "pytest", workers, "-k", "plain", cwd=project)

    assert (done.returncode, done.stdout.rpartition("SEEN ")[2].strip()) == (0, LIGHT)
    assert not (project / "reports").exists()


NAMESAKES = """
import pytest

@pytest.mark.parametrize("agones", ["1.60.0"])
def test_parameter(agones):
    assert agones == "1.60.0"

class TestOwnFixture:
    @pytest.fixture
    def agones(self):
        return "mine"

    def test_own(self, agones):
        assert agones == "mine"

class TestWrapped:
    @pytest.fixture
    def agones(self, agones):
        return agones

    def test_wrapped(self, agones):
        assert agones
"""


@pytest.mark.parametrize(("selection", "status"), [("not wrapped", 0), ("wrapped", 2)])
def test_only_our_own_fixture_named_agones_asks_for_a_cluster(tmp_path, selection, status):
    (tmp_path / "test_namesakes.py").write_text(NAMESAKES)

    done = python("pytest", "--agonize-agones=missing-chart", "-k", selection, cwd=tmp_path)

    assert (done.returncode, "agonize: " in done.stderr) == (status, bool(status))


@pytest.mark.parametrize(
    "arguments", [["e2e", "-k", "no_such_test"], ["-k", "no_such_test"], ["--", "-m", "alone and not alone"]]
)
def test_empty_selection_fails_before_any_cluster_starts(project, arguments):
    done = agonize("run", "--agones=missing-chart", *arguments, cwd=project)

    assert done.returncode == 2
    assert done.output.startswith("agonize: No test matches")
    assert registry.all_clusters() == []


def test_shipped_suite_has_the_same_ids_from_any_folder(project):
    done = agonize("run", "e2e/test_fleets.py", "--", "--collect-only", "-q", cwd=project)

    assert done.returncode == 0
    assert "e2e/test_fleets.py::test_scaling_down_spares_allocated_servers" in done.stdout.splitlines()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["missing.py"], "not found: missing.py"),
        (["--image", "x"], "unrecognized arguments"),
        (["broken.py"], "SyntaxError"),
        (["broken.py::test_it"], "SyntaxError"),
    ],
)
def test_bad_usage_exits_2(project, arguments, complaint):
    (project / "broken.py").write_text("def (")

    done = agonize("run", "--agones=missing-chart", *arguments, cwd=project)

    assert (done.returncode, complaint in done.output) == (2, True)


def test_tests_that_need_no_cluster_run_without_one(project):
    assert agonize("run", "test_mine.py::test_plain", "--agones=missing-chart", cwd=project).returncode == 0


def collected(project, *arguments):
    lines = agonize("run", *arguments, "--collect-only", "-q", cwd=project).stdout.splitlines()
    return {line.partition("::")[0] for line in lines if "::" in line}


def test_own_folder_named_like_a_suite_is_run_when_written_as_a_path(project):
    (project / "e2e").mkdir()
    (project / "test_mine.py").rename(project / "e2e/test_mine.py")

    assert collected(project, "./e2e") == {"e2e/test_mine.py"}


def test_suites_run_together_and_beside_own_files_of_the_same_name(project):
    (project / "test_mine.py").rename(project / "test_allocation.py")
    expected = {"e2e/test_allocation.py", "stress/test_allocation.py", "test_allocation.py"}

    assert collected(project, *SUITES, "test_allocation.py") >= expected
    assert collected(project, "test_allocation.py", *SUITES) >= expected


@pytest.mark.parametrize("targets", [["a", "./e2e"], ["a/test_a.py", "./e2e/test_health.py"]])
@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_own_tests_beside_a_suite_keep_their_paths_and_fixtures(tmp_path, targets, workers):
    for folder, file in ("a", "test_a.py"), ("e2e", "test_health.py"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "__init__.py").touch()
        (tmp_path / folder / "conftest.py").write_text(
            f"import pytest\n@pytest.fixture\ndef in_{folder}(): return {folder!r}"
        )
        (tmp_path / folder / file).write_text(f"def test_own_fixture(in_{folder}): assert in_{folder} == {folder!r}")

    done = agonize("run", "e2e", *targets, "--", workers, "-k", "own_fixture", cwd=tmp_path)

    assert (done.returncode, " 2 passed" in done.stdout) == (0, True)
    assert collected(tmp_path, "e2e/test_health.py", *targets) == {
        "e2e/test_health.py",
        "a/test_a.py",
        "./e2e/test_health.py",
    }


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
@pytest.mark.parametrize("targets", [["e2e/test_health.py", "./e2e"], ["./e2e", "e2e/test_health.py"]])
def test_own_package_and_a_suite_of_the_same_name_each_give_their_own_tests(project, targets, mode):
    (project / "e2e").mkdir()
    (project / "e2e/__init__.py").touch()
    (project / "test_mine.py").rename(project / "e2e/test_health.py")

    lines = agonize("run", *targets, f"--import-mode={mode}", "--collect-only", "-q", cwd=project).stdout.splitlines()

    own = ["./e2e/test_health.py::test_plain", "./e2e/test_health.py::test_game"]
    assert [line for line in lines if line.startswith("./")] == own
    assert any(line.startswith("e2e/test_health.py::") for line in lines)
    assert "e2e/test_health.py::test_plain" not in lines


def test_own_test_under_the_root_keeps_its_id_beside_a_suite(project):
    assert f"{project.name}/test_mine.py" in collected(project, "e2e/test_health.py", "test_mine.py", "--rootdir=..")


def test_value_of_a_pytest_option_is_not_taken_for_a_suite(project):
    files = collected(project, "--deselect", "e2e/test_health.py", "-k", "e2e")

    assert "e2e/test_fleets.py" in files
    assert "e2e/test_health.py" not in files
