"""The manual names only scenarios that exist."""

import re

import pytest
from manual import ROOT, text_of

from agonize.checks.known_faults import KNOWN_FAULTS


def test_coverage_lists_each_of_upstreams_tests_once():
    names = re.findall(r"`(Test\w+)`", text_of("coverage.md"))

    assert len(names) == len(set(names)) == 115


@pytest.mark.parametrize("name", ["coverage.md", "track-record.md"])
def test_named_scenarios_exist(name):
    named = re.findall(r"(stress/|chaos/)?(test_\w+\.py)::(\w+)", text_of(name))

    assert named
    for suite, file, test in named:
        assert f"def {test}(" in (ROOT / (suite or "e2e") / file).read_text()


@pytest.mark.parametrize("fault", KNOWN_FAULTS)
def test_each_known_fault_has_a_scenario_and_a_command(fault):
    scenario = f"test_{fault.replace('-', '_')}"
    [file] = re.findall(rf"agonize run (\S+)::{scenario}\n", text_of("track-record.md"))

    assert f'known_fault("{fault}")\ndef {scenario}(' in (ROOT / file).read_text()


@pytest.mark.parametrize(("name", "fault"), KNOWN_FAULTS.items())
def test_the_track_record_gives_each_faults_releases(name, fault):
    [row] = re.findall(rf"\| `{name}` \| (\S*) ?\| (\S*) ?\|", text_of("track-record.md"))

    assert row == (fault.since.removeprefix("0"), fault.fixed_in or "")
