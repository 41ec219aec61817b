"""Which provider and which kind are chosen, with scripts in place of `docker` and `kind`."""

import json
import os
import sys
from types import SimpleNamespace

import pytest
from rig import PROGRESS
from typer.testing import CliRunner

from agonize.cli.main import app
from agonize.cluster import programs, registry
from agonize.cluster.existing.access import require_login
from agonize.cluster.kind import program
from agonize.cluster.programs import Bundle
from agonize.cluster.provider import launch_inside
from agonize.errors import BadInput, Unavailable
from agonize.settings import Settings

RECORD = {"name": "n", "workers": 1, "wishes": {}, "program": "kind", "engine": "one", "architecture": "arm64"}
DESKTOP = {"ID": "one", "ServerVersion": "28.1.1", "Architecture": "aarch64", "MemTotal": 3 * 10**9, "NCPU": 2}


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))

    def install(name, output, status=0):
        (tmp_path / name).write_text(f"#!/bin/sh\n[ $1 = ps ] || echo '{output}'\nexit {status}\n")
        (tmp_path / name).chmod(0o755)

    return install


@pytest.fixture
def no_root(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)


def test_kind_is_the_default_where_an_engine_answers(install, tmp_path):
    install("docker", json.dumps(DESKTOP))

    cluster = registry.new_cluster(tmp_path / "new", Settings())

    assert (cluster.provider, cluster.architecture) == ("kind", "arm64")


def test_embedded_is_the_default_elsewhere(install, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "require_capable_host", lambda: None)
    install("docker", "Cannot connect to the Docker daemon", 1)

    assert registry.new_cluster(tmp_path / "new", Settings()).provider == "embedded"


@pytest.mark.parametrize("options", [Settings(cluster="kind"), Settings(node_image="mine")])
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "not on the PATH"),
        (("Cannot connect to the Docker daemon", 1), "none answers: Cannot connect.*\nStart Docker"),
        ((json.dumps({"ServerErrors": ["permission denied"]}), 0), "permission denied\nJoin the group"),
        (("hello", 0), "does not answer as Docker does"),
    ],
)
def test_kind_without_an_engine_is_refused(install, tmp_path, options, answer, message):
    if answer:
        install("docker", *answer)

    with pytest.raises(Unavailable, match=message):
        registry.new_cluster(tmp_path / "new", options)


@pytest.mark.usefixtures("install", "no_root")
def test_machine_that_can_run_neither_hears_of_both(tmp_path):
    with pytest.raises(Unavailable, match=r"(?s)kind needs Docker.*The embedded cluster"):
        registry.new_cluster(tmp_path / "new", Settings())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (Settings(cluster="existing"), "needs --context NAME"),
        (Settings(context="production"), "--context goes only with --cluster existing"),
        (Settings(cluster="embedded", kubernetes="1.35.0"), "--kubernetes goes only with --cluster kind"),
        (Settings(kubernetes="1.35"), "no whole version"),
        (Settings(kubernetes="1.35.0", node_image="mine"), "not both"),
    ],
)
def test_options_that_do_not_go_together_are_refused(options, message):
    with pytest.raises(BadInput, match=message):
        registry.provider_asked_for(options)


def test_version_of_kubernetes_chooses_the_node_image():
    assert program.node_image(Settings(kubernetes="v1.35.0")) == "kindest/node:v1.35.0"
    assert program.node_image(Settings()).startswith("kindest/node:v1.34.3@sha256:")


@pytest.mark.parametrize(("version", "used"), [("0.33.0", True), ("0.20.0", False), ("0.330.0", False)])
def test_kind_on_the_path_is_used_only_if_it_is_supported(install, tmp_path, monkeypatch, version, used):
    monkeypatch.setattr(Bundle, "obtain", lambda bundle, progress: tmp_path / "pinned")
    install("kind", f"kind v{version} go1.26 linux/amd64")

    assert program.find_kind(PROGRESS) == str(tmp_path / ("kind" if used else "pinned/bin/kind"))


def test_cluster_in_another_engine_is_not_forgotten(install, capfd):
    install("docker", json.dumps(DESKTOP))
    folder = registry.cluster_named("elsewhere").folder
    folder.mkdir()
    (folder / "kind.json").write_text(json.dumps(RECORD | {"engine": "two"}))

    registry.clear_leftovers(PROGRESS)

    assert folder.exists()
    assert "in another Docker engine" in "".join(capfd.readouterr())


@pytest.mark.usefixtures("install", "no_root")
def test_doctor_says_what_is_lacking_and_how_to_mend_it():
    done = CliRunner().invoke(app, ["doctor"])

    assert done.exit_code == 3
    assert "Install Docker" in done.stdout
    assert done.stdout.endswith("No cluster can be started on this machine.\n")


def test_doctor_names_the_default_its_doubts_and_leftovers(install):
    install("docker", json.dumps(DESKTOP))
    install("kind", "kind v0.20.0")
    registry.cluster_named("run-dead").folder.mkdir()

    done = CliRunner().invoke(app, ["doctor"])

    assert done.exit_code == 0
    for words in (
        "kind 0.20.0 on the PATH is not",
        "2 cores and 3.0 GB of memory",
        "`agonize down --name run-dead`",
        "use kind by",
    ):
        assert words in done.stdout


@pytest.mark.parametrize("system", [("linux", "aarch64"), ("darwin", "x86_64")])
def test_own_kubectl_serves_where_conda_forge_has_none(install, tmp_path, monkeypatch, system):
    monkeypatch.setattr(programs, "sys", SimpleNamespace(platform=system[0]))
    monkeypatch.setattr(programs.platform, "machine", lambda: system[1])
    monkeypatch.setattr(Bundle, "obtain", lambda bundle, progress: {"helm": tmp_path}[bundle.name])
    cluster = SimpleNamespace(inside=lambda command: command, kubeconfig=tmp_path)
    install("k9s", "")

    assert launch_inside(cluster, ["k9s"], PROGRESS).words == ["k9s"]
    with pytest.raises(Unavailable, match="needs kubectl, which is not on the PATH"):
        launch_inside(cluster, ["kubectl"], PROGRESS)

    install("kubectl", "You must be logged in", 1)
    assert launch_inside(cluster, ["kubectl"], PROGRESS).words == ["kubectl"]
    with pytest.raises(Unavailable, match="Cannot log in with the context staging"):
        require_login(tmp_path, "staging", PROGRESS)


def test_embedded_cluster_is_refused_on_arm(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(programs.platform, "machine", lambda: "aarch64")

    with pytest.raises(Unavailable, match=r"needs x86-64.*Use kind"):
        registry.new_cluster(tmp_path / "new", Settings(cluster="embedded"))


def test_kept_kind_cluster_outlasts_an_engine_that_does_not_show_it(install):
    install("docker", json.dumps(DESKTOP))
    folder = registry.cluster_named("asleep").folder
    folder.mkdir()
    (folder / "kind.json").write_text(json.dumps(RECORD))
    (folder / "kept").touch()

    registry.clear_leftovers(PROGRESS)

    assert folder.exists()
