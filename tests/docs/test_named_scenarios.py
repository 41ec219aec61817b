"""The manual names only scenarios that exist."""

import re
from pathlib import Path

import pytest

from agonize.checks.known_faults import KNOWN_FAULTS

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_coverage_lists_each_of_upstreams_tests_once():
    names = re.findall(r"`(Test\w+)`", page("coverage.md"))

    assert len(names) == len(set(names)) == 115


@pytest.mark.parametrize("name", ["coverage.md", "track-record.md"])
def test_named_scenarios_exist(name):
    named = re.findall(r"(stress/|chaos/)?(test_\w+\.py)::(\w+)", page(name))

    assert named
    for suite, file, test in named:
        assert f"def {test}(" in (ROOT / (suite or "e2e") / file).read_text()


@pytest.mark.parametrize("fault", KNOWN_FAULTS)
def test_each_known_fault_has_a_scenario_and_a_command(fault):
    scenario = f"test_{fault.replace('-', '_')}"
    [file] = re.findall(rf"agonize run (\S+)::{scenario}\n", page("track-record.md"))

    assert f'known_fault("{fault}")\ndef {scenario}(' in (ROOT / file).read_text()


@pytest.mark.parametrize(("name", "fault"), KNOWN_FAULTS.items())
def test_the_track_record_gives_each_faults_releases(name, fault):
    [row] = re.findall(rf"\| `{name}` \| (\S*) ?\| (\S*) ?\|", page("track-record.md"))

    assert row == (fault.since.removeprefix("0"), fault.fixed_in or "")
