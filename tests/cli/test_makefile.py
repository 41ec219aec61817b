import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from rig import run


def commands(target, *variables):
    # With none of the variables of the Make that runs these tests.
    make = ["env", "-i", f"PATH={os.environ['PATH']}", "make", "--dry-run", "--old-file=.venv/installed"]
    return run(*make, target, *variables, cwd=Path(__file__).parents[2]).stdout


def arguments(*variables):
    (line,) = (line for line in commands("e2e", "CI=true", *variables).splitlines() if "agonize run" in line)
    return shlex.split(line)[3:]


@pytest.mark.parametrize("target", ["e2e", "stress", "nightly", "bench"])
@pytest.mark.parametrize(("agones", "ci", "may"), [("", "", True), ("1.60.0", "", False), ("", "true", False)])
def test_only_a_run_with_no_agones_and_outside_ci_may_fall_back(target, agones, ci, may):
    assert ("agonize.cli.fallback" in commands(target, f"AGONES={agones}", f"CI={ci}")) == may


@pytest.mark.parametrize("target", ["e2e", "stress", "chaos", "nightly", "bench"])
def test_the_fallback_is_told_of_the_build(target):
    asked = re.findall(r"agonize\.cli\.fallback (.*?)\)", commands(target, "IMAGES=tars", "FEATURE_GATES=A=true"))

    assert asked
    assert all({"--images=tars", "--gates=A=true"} <= set(shlex.split(each)) for each in asked)


def test_the_fallback_is_told_of_an_upgrade_and_of_args():
    (asked,) = re.findall(r"agonize\.cli\.fallback (.*?)\)", commands("chaos", "UPGRADE_FROM=1.59.0", "ARGS=--set a=b"))

    assert shlex.split(asked) == ["--upgrade-from=1.59.0", "--set", "a=b"]


def test_prepare_is_given_the_build_and_nothing_of_a_run():
    command = commands("prepare", "CLUSTER=kind", "AGONES=1.62.0", "SEED=3", "ARGS=--nodes 1")

    assert shlex.split(command)[2:] == ["prepare", "--cluster=kind", "--agones=1.62.0", "--nodes", "1"]


@pytest.mark.parametrize("names", ["sdk ports", "sdk,ports"])
def test_component_names_one_or_several(names):
    assert arguments(f"COMPONENT={names}") == ["--component=sdk", "--component=ports"]


def test_variables_reach_the_command_as_they_were_typed():
    assert arguments(
        "AGONES=/it's a $chart", "FEATURE_GATES=A=true&B=false,C=true", "RETRIES=2", "ARGS=-k 'a or b'"
    ) == [
        "--agones=/it's a $chart",
        "--gates=A=true&B=false,C=true",
        "--retries=2",
        "-k",
        "a or b",
    ]


@pytest.mark.parametrize(
    ("images", "paths"), [("{0}/my build", ["my build"]), ("{0}/*.tar {0}/missing", ["a.tar", "b.tar", "missing"])]
)
def test_images_is_one_path_or_several(tmp_path, images, paths):
    for name in ("my build", "a.tar", "b.tar"):
        (tmp_path / name).touch()

    assert arguments(f"IMAGES={images.format(tmp_path)}") == [f"--images={tmp_path / path}" for path in paths]


@pytest.mark.parametrize(("missed", "status"), [("judging", 1), ("start_up", 1), ("none", 0)])
def test_bench_runs_every_benchmark_and_fails_if_one_misses(tmp_path, missed, status):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\necho "$1"\ntest "$1" != benchmarks/{missed}.py\n')
    python.chmod(0o755)

    recipe = commands("bench", "CI=true", f"BIN={tmp_path}")
    ran = subprocess.run(["sh", "-c", recipe], capture_output=True, text=True, check=False)

    names = ["judging", "triaging", "reporting", "generating", "start_up", "at_scale", "fuzzing"]
    assert (ran.stdout.split(), ran.returncode) == ([f"benchmarks/{name}.py" for name in names], status)


def test_compare_gives_each_side_its_chart_and_images():
    line = commands("compare", "FROM=1.58.0", "TO=my chart", "TO_IMAGES=a.tar b.tar", "FOR=5m").replace("\\\n", " ")

    assert shlex.split(line)[3:] == [
        "--from=1.58.0",
        "--to=my chart",
        "--to-images=a.tar",
        "--to-images=b.tar",
        "--for=5m",
    ]
