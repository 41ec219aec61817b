"""When Make goes on with the stand-in. Every repository here is on loopback."""

import socket
import sys

import pytest
from rig import run

from agonize.agones.install.chart import release_folder
from agonize.cli import fallback
from agonize.cluster.embedded.provider import EmbeddedCluster
from agonize.cluster.paths import cached
from agonize.history.standin import NOT_AGONES


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def offline(closed_address):
    return f"--chart-repo=http://{closed_address}"


def test_unreachable_release_gives_the_option_and_says_why(offline):
    done = run(sys.executable, "-m", "agonize.cli.fallback", "-k", "a or b", offline)

    assert (done.returncode, done.stdout) == (0, "--agones=standin\n")
    assert done.stderr.startswith(f"{NOT_AGONES} Agones 1.60.0 cannot be downloaded")


@pytest.mark.parametrize(
    ("index", "expected"),
    [(b"entries:\n  agones:\n  - version: 1.60.0\n", False), (b"<html>Log in</html>", True), (None, True)],
    ids=["offered", "login page", "not found"],
)
def test_repository_must_offer_the_release(site, index, expected):
    site.files["/stable/index.yaml"] = index

    assert fallback.falls_back([f"--chart-repo=http://{site.address}/stable/"]) == expected
    assert site.asked == ["/stable/index.yaml"]


def test_silent_repository_is_given_up_on(monkeypatch):
    monkeypatch.setattr(fallback, "PATIENCE", 0.1)

    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert fallback.falls_back([f"--chart-repo=http://127.0.0.1:{silent.getsockname()[1]}"])


@pytest.mark.parametrize("choice", [["--agones=1.58.0"], ["--agones", "chart"], ["--", "--agonize-agones=1.60.0"]])
def test_agones_that_was_named_is_never_swapped(offline, choice):
    assert not fallback.falls_back([offline, *choice])


@pytest.mark.parametrize(
    "text", ['[tool.agonize]\nagones = "1.60.0"', '[tool.pytest.ini_options]\naddopts = "--agonize-agones=chart"']
)
def test_nor_is_one_that_pyproject_names(offline, tmp_path, text):
    (tmp_path / "pyproject.toml").write_text(text)

    assert not fallback.falls_back([offline])


def test_nor_is_one_in_pytests_environment(offline, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "--agonize-agones=chart")

    assert not fallback.falls_back([offline])


def test_nor_is_that_of_a_kept_cluster(offline, monkeypatch):
    monkeypatch.setattr(EmbeddedCluster, "running", True)

    assert not fallback.falls_back([offline])


def test_release_in_the_cache_needs_no_network(offline, closed_address):
    cached(release_folder("1.60.0", f"http://{closed_address}"), lambda folder: None)

    assert not fallback.falls_back([offline])


@pytest.mark.parametrize("mistake", ["--agones", "--chart-repo=charts", "--name=not a name"])
def test_mistakes_are_left_for_the_command_to_explain(offline, mistake):
    assert not fallback.falls_back([offline, mistake])
