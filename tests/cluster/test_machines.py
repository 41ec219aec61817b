"""Users' machines, with a script in place of `docker`."""

import gzip
import json
import os
import platform
from types import SimpleNamespace

import pytest
from rig import CHART, PROGRESS
from typer.testing import CliRunner

from agonize.cli.main import app
from agonize.cluster import checkup, machine, registry
from agonize.cluster.images.archive import Archive
from agonize.cluster.images.assemble import write_archive
from agonize.cluster.kind.provider import KindCluster
from agonize.cluster.machine import Machine, Sizing, default_pod_budget
from agonize.errors import Unavailable
from agonize.plugin import launch
from agonize.run import causes, owner
from agonize.settings import Settings

GB = 10**9
COLIMA = {"ID": "one", "ServerVersion": "29.1.3", "Architecture": "aarch64", "Name": "colima", "NCPU": 2}
DOCKER = """#!/bin/sh
cd {folder}
echo "$*" >> calls
case "$*" in
  info*) cat info ;;
  ps*) cat containers ;;
  pull*) : > has-image ;;
  "image inspect"*) [ -e has-image ] && echo sha256:1 ;;
  *inotify*) [ -e has-image ] && cat limits ;;
  *loadavg*) cat usage ;;
  *config.toml) printf 'version = 4\\n[plugins.images]\\n  snapshotter = "fuse-overlayfs"\\n' ;;
  *--all-platforms*) echo 'content digest sha256:2: not found' >&2; exit 1 ;;
  *"images import"*) [ -e complaint ] && cat complaint >&2 && exit 1; cat > "loaded-$4" ;;
  *) exit 1 ;;
esac
"""


@pytest.fixture
def docker(tmp_path, monkeypatch):
    (tmp_path / "docker").write_text(DOCKER.format(folder=tmp_path))
    (tmp_path / "docker").chmod(0o755)
    (tmp_path / "containers").touch()
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(checkup, "missing_for_start", lambda cluster: [])

    def describe(memory=8 * GB, instances=8192, disk=50 * GB, has_image=True, **info):
        (tmp_path / "info").write_text(json.dumps(COLIMA | {"MemTotal": memory} | info))
        (tmp_path / "limits").write_text(f"{instances}\n524288\n{disk // 4096} 4096\n")
        if has_image:
            (tmp_path / "has-image").touch()

    return describe


@pytest.fixture
def running(docker, tmp_path):
    folder = registry.cluster_named("vm").folder
    folder.mkdir()
    record = {"name": "n", "workers": 2, "wishes": {}, "program": "absent", "engine": "one", "architecture": "arm64"}
    (folder / "kind.json").write_text(json.dumps(record))
    (tmp_path / "containers").write_text("n-control-plane\n")
    return registry.cluster_at(folder)


@pytest.mark.parametrize(
    ("vm", "pods"),
    [({}, 16), ({"NCPU": 6}, 48), ({"memory": 2_060_000_000}, 9), ({"NCPU": 10, "instances": 256}, 28)],
    ids=["two cores", "six cores", "2 GiB", "few inotify instances"],
)
def test_pod_budget_fits_the_virtual_machine_and_not_the_host(docker, running, monkeypatch, vm, pods):
    monkeypatch.setattr(machine, "usable_cores", lambda: 10)
    docker(**vm)

    assert default_pod_budget(running) == pods


def test_embedded_cluster_is_sized_to_a_stock_limit_of_inotify():
    sizing = Sizing(Machine(True, 16, 32 * GB, 128), "embedded", 2)

    assert (sizing.pod_budget, sizing.shortages(11), len(sizing.shortages(12))) == (11, [], 1)


@pytest.mark.parametrize(("asked", "budget", "workers"), [(None, 9, 4), (None, 80, 16), (3, 3, 3)])
def test_workers_follow_the_pod_budget(monkeypatch, asked, budget, workers):
    monkeypatch.setattr(launch, "usable_cores", lambda: 10)
    selection = SimpleNamespace(tests=100, may_add_workers=True)

    assert f"--numprocesses={workers}" in launch._worker_options(selection, launch._busy_workers(asked, budget))


@pytest.mark.parametrize(
    ("vm", "says"),
    [
        ({"memory": GB}, ["Docker's machine has 1.0 GB of memory", "`colima start --memory 4`"]),
        ({"instances": 128}, ["allows 128 inotify instances", "sysctl fs.inotify.max_user_instances=1024` there"]),
        ({"disk": GB}, ["Docker has 1.0 GB of disk free", "docker system df"]),
    ],
)
def test_doctor_and_a_run_name_the_same_lack_and_no_cluster_starts(docker, tmp_path, vm, says):
    docker(**vm)

    for command in (["doctor"], ["up", f"--agones={CHART}"]):
        done = CliRunner().invoke(app, command)
        assert (done.exit_code, [words for words in says if words not in done.output]) == (3, [])
    assert registry.all_clusters() == []


def test_limits_of_a_virtual_machine_are_checked_once_the_node_image_is_there(docker, monkeypatch):
    docker(instances=128, has_image=False)
    monkeypatch.setattr(owner, "installed", lambda cluster, build, progress, start: start())
    monkeypatch.delattr(KindCluster, "start")

    with pytest.raises(Unavailable, match=r"(?s)allows 128 inotify instances.*--nodes 1"):
        owner.keep_installation(Settings(), PROGRESS)


def test_engine_on_this_machine_is_judged_by_its_limits_with_no_container(docker, tmp_path, monkeypatch):
    docker(Name=platform.node(), KernelVersion=platform.release(), has_image=False)
    monkeypatch.setattr(machine, "_INOTIFY", tmp_path)
    (tmp_path / "max_user_instances").write_text("128\n")
    (tmp_path / "max_user_watches").write_text("65536\n")

    with pytest.raises(Unavailable, match="This machine allows 128 inotify instances"):
        owner.keep_installation(Settings(), PROGRESS)
    assert "run" not in (tmp_path / "calls").read_text().split()


def test_pod_budget_beyond_the_machine_is_refused(docker):
    docker(memory=3 * GB)

    with pytest.raises(Unavailable, match=r"200 game Pods need about 11\.6 GB"):
        owner.keep_installation(Settings(pod_budget=200), PROGRESS)


def test_full_cache_stops_a_run(docker, monkeypatch):
    docker()
    monkeypatch.setattr(checkup.shutil, "disk_usage", lambda folder: SimpleNamespace(free=0))

    with pytest.raises(Unavailable, match=r"has 0\.0 GB free.*\n.*XDG_CACHE_HOME"):
        owner.keep_installation(Settings(), PROGRESS)


@pytest.mark.parametrize(
    ("load", "available", "says"),
    [
        (3, 1024000, None),
        (55, 1024000, "Docker's machine had a load of 55 on 2 cores"),
        (3, 10240, "Docker's machine had 10 MiB free of 2000"),
    ],
)
def test_starved_virtual_machine_is_seen_from_an_idle_host(running, tmp_path, monkeypatch, load, available, says):
    monkeypatch.setattr(causes.os, "getloadavg", lambda: (0, 0, 0))
    memory = f"MemTotal:  2048000 kB\nMemAvailable:  {available} kB\nHugePages_Total:  0\n"
    (tmp_path / "usage").write_text(f"2\n{load}.00 1.00 1.00 4/900 77\n{memory}")

    assert causes.starvation(running) == says


@pytest.fixture
def archive(tmp_path):
    (tmp_path / "root").mkdir()
    write_archive(tmp_path / "plain.tar", "localhost/game:1", tmp_path / "root")
    (tmp_path / "game.tgz").write_bytes(gzip.compress((tmp_path / "plain.tar").read_bytes()))
    return Archive(tmp_path / "game.tgz", {})


def test_images_go_to_each_nodes_containerd_for_its_own_platform_and_snapshotter(running, archive, tmp_path):
    running.load_images([archive])

    for node in ("n-worker", "n-worker2"):
        assert (tmp_path / f"loaded-{node}").read_bytes() == (tmp_path / "plain.tar").read_bytes()
    assert (tmp_path / "calls").read_text().count("images import --snapshotter=fuse-overlayfs -\n") == 2


@pytest.mark.parametrize(("complaint", "is_full"), [("write: no space left on device", True), ("is paused", False)])
def test_disk_is_blamed_for_a_failed_load_only_when_it_is_full(running, archive, tmp_path, complaint, is_full):
    (tmp_path / "complaint").write_text(complaint)

    with pytest.raises(Unavailable, match=complaint) as failure:
        running.load_images([archive])

    assert ("Docker's disk" in str(failure.value)) == is_full
