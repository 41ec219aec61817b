"""Each is refused before a cluster starts."""

import os

import pytest

from agonize.cluster.simulated import nodes
from agonize.errors import BadInput
from agonize.load.options import stress_conditions
from agonize.run.configuration import load_settings
from agonize.run.start import start_run


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STRESS_TEST_LEVEL", raising=False)
    (tmp_path / "bad.txt").write_text("1s,1,500\n1s;1;500")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "deep.json").write_text('{"x":' + "[" * 100_000)


@pytest.mark.parametrize(
    ("option", "variable", "level"), [(None, "", 3), (None, "0", 3), (None, " 20 ", 20), (5, "20", 5)]
)
def test_level_comes_from_the_option_then_upstreams_variable_then_the_project(
    tmp_path, monkeypatch, option, variable, level
):
    (tmp_path / "pyproject.toml").write_text("[tool.agonize]\nlevel = 3")
    monkeypatch.setenv("STRESS_TEST_LEVEL", variable)

    assert load_settings(level=option).level == level


def test_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("STRESS_TEST_LEVEL", "high")

    with pytest.raises(BadInput, match="STRESS_TEST_LEVEL is wrong"):
        load_settings()


def test_budgets_of_the_command_come_after_those_of_the_project(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.agonize]\nbudget = ['p99 <= 1s', 'p50 <= 1s']")

    assert load_settings(budget=["p99 <= 9s", "p50 <= 1s"]).budget == ("p99 <= 1s", "p99 <= 9s", "p50 <= 1s")


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"load-profile": "bad.txt"}, r"bad.txt:2: '1s;1;500' has 1 of the 3 fields"),
        ({"load-profile": "none.txt"}, "Cannot read the load profile"),
        ({"load-profile": "pipe"}, "not a regular file"),  # each test reads it anew
        ({"soak": "long"}, "--soak: 'long' is no duration"),
        ({"soak": "999h"}, "up to 168h"),
        ({"budget": ["p99 < 1"]}, "is no budget"),
        ({"budget": ["p99 <= 5%"]}, "is in %, and that figure is in s"),
        ({"baseline": "."}, "Cannot read the baseline"),
        ({"baseline": "night/summary.json", "out": "night"}, "would replace its own baseline"),
        ({"baseline": "deep.json"}, "Cannot read the baseline"),
        ({"level": "9" * 400}, "level"),
        ({"perf-output": "bad.txt"}, "Cannot write to --perf-output"),
        ({"remote-workers": 2}, "only with --cluster existing"),
        ({"allocator": "https://host"}, "takes HOST:PORT"),
    ],
)
def test_bad_option(tmp_path, options, says):
    with pytest.raises(BadInput, match=says), start_run(load_settings(**options)):
        pass

    assert not (tmp_path / "reports").exists()


def test_profiles_are_alike_by_what_they_ask_for(tmp_path):
    def condition(text):
        (tmp_path / "profile.txt").write_text(text)
        return stress_conditions(load_settings(load_profile="profile.txt"))["load-profile"]

    assert condition("60s,1,500") == condition("# a minute\n1m, 1, 500") != condition("1m,2,500")


def test_size_beyond_the_machine_is_refused_with_the_estimate(monkeypatch):
    monkeypatch.setattr(nodes, "usable_memory", lambda: 8e9)

    nodes.require_memory(2000, "embedded")
    with pytest.raises(
        BadInput, match=r"50,000 simulated servers need about \d+.\d GB .* can have 8.0 GB. Level \d+ is"
    ):
        nodes.require_memory(50_000, "embedded")


@pytest.mark.parametrize(("limit", "limited"), [("1000", True), ("max", False)])
def test_a_containers_memory_limit_counts(tmp_path, limit, limited):
    (tmp_path / "memory.max").write_text(f"{limit}\n")

    assert (nodes.usable_memory(tmp_path) == 1000) == limited
