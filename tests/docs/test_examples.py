"""The manual's examples compile, collect and load. Running the Python ones takes a cluster."""

import ast
import re
import tomllib
from typing import get_args

import pytest
import yaml
from examples import write_examples
from manual import all_blocks, text_of

from agonize import Arrivals, load_settings
from agonize.faults.base import FAULT_KINDS
from agonize.history.file import read_history
from agonize.program.file import AnyStep, read_program
from agonize.program.storm_plan import StormPlan, storm_kinds
from agonize.rehearse.manifests import read_manifests
from agonize.report.budgets import parse_budgets
from agonize.run.retries import Quarantine


@pytest.fixture
def saved(tmp_path):
    def save(text, name="example"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def test_each_python_example_compiles_and_its_imports_exist(tmp_path):
    programs = [path for path in write_examples(tmp_path) if path.suffix == ".py"]

    assert len(programs) == len(all_blocks("python"))
    for path in programs:
        module = ast.parse(path.read_text(), path)
        compile(module, path, "exec")
        module.body = [each for each in module.body if isinstance(each, ast.Import | ast.ImportFrom)]
        exec(compile(module, path, "exec"), {})


def test_each_example_test_is_collected_and_finds_its_fixtures(pytester):
    files = [path for path in write_examples(pytester.path) if path.match("test_*.py")]

    reports = pytester.inline_run("--setup-plan", "--strict-markers")

    assert reports.ret == pytest.ExitCode.OK
    assert {call.item.path for call in reports.getcalls("pytest_itemcollected")} == set(files)


def test_the_manifests_for_the_examples_load(tmp_path):
    old, new = (read_manifests(path, None) for path in write_examples(tmp_path) if path.suffix == ".yaml")

    assert old.fleet != new.fleet


@pytest.mark.parametrize("example", all_blocks("toml"), ids=lambda example: example.split()[1])
def test_settings_and_quarantines_load(example, saved, tmp_path, monkeypatch):
    if table := tomllib.loads(example).get("tool", {}).get("agonize"):
        saved(example, "pyproject.toml")
        monkeypatch.chdir(tmp_path)
        settings = load_settings()
        assert table.keys() <= settings.given.keys()
        parse_budgets(settings.budget)
    else:
        assert Quarantine.read(str(saved(example))).test


def test_the_storm_plan_loads_with_each_kind_of_fault_that_is_listed(saved):
    [plan] = (each for each in all_blocks("json") if '"seed"' in each)
    listed = re.findall(r"`(.+?)`", re.search(r"A seed draws from (.*?)\.", text_of("guide/chaos.md"), re.DOTALL)[1])

    assert StormPlan.read(saved(plan)).steps
    assert sorted(listed) == sorted(storm_kinds())
    for kind in listed:
        assert StormPlan.read(saved(plan.replace("pause-sidecar", kind).replace('"hold": 4.0', '"hold": 0'))).steps


def test_the_program_loads_and_every_kind_of_step_and_fault_is_listed(saved):
    [program] = (each for each in all_blocks("json") if '"do"' in each)
    _, steps, faults = re.split("## Steps|## Faults", text_of("reference/programs.md"))
    rows = {cells[0]: cells[1] for line in steps.splitlines() if (cells := line.split("|")[1:3]) and "`do`" not in line}

    assert read_program(saved(program), "").steps
    for kind in get_args(AnyStep):
        assert set(re.findall(r"`(\w+)`", rows[f" `{kind.__struct_config__.tag}` "])) == set(kind.__struct_fields__)
    assert set(re.findall(r"`([a-z-]+)`[, ]", faults.partition("| Victim")[2])) == FAULT_KINDS.keys()


def test_the_load_profile_means_what_its_comment_says(saved):
    [profile] = all_blocks("text")

    arrivals = Arrivals.from_file(saved(profile))

    assert (arrivals.seconds, arrivals.peak_rate) == (600, 20)


def test_the_history_is_read_whole(saved):
    [history] = all_blocks("jsonl")

    assert len(list(read_history(saved(history), warn=pytest.fail))) == len(history.splitlines())


def test_manifests_are_yaml():
    assert all("kind" in yaml.safe_load(manifest) for manifest in all_blocks("yaml"))
