"""The manual names only scenarios that exist."""

import re

import pytest
from manual import ROOT, text_of

from agonize.checks.catalog import CHECKS
from agonize.checks.known_faults import KNOWN_FAULTS

COVERAGE = "".join(map(text_of, sorted(ROOT.glob("docs/coverage/*.md"))))


def test_the_track_record_names_scenarios_that_exist():
    named = re.findall(r"(stress/|chaos/)?(test_\w+\.py)::(\w+)", text_of("track-record.md"))

    assert named
    for suite, file, test in named:
        assert f"def {test}(" in (ROOT / (suite or "e2e") / file).read_text()


def test_the_coverage_names_scenarios_that_exist():
    suites = "".join(file.read_text() for suite in ("e2e", "stress", "chaos") for file in (ROOT / suite).glob("*.py"))

    assert set() < set(re.findall(r"`(test_\w+)[`\[]", COVERAGE)) <= set(re.findall(r"^def (test_\w+)", suites, re.M))


def test_the_coverage_names_only_checks_and_known_faults_that_exist():
    cells = (row.split("|")[3] for row in COVERAGE.splitlines() if row.count("|") == 5)
    named = {
        name for cell in cells if "Not covered" not in cell for name in re.findall(r"`([a-z]+(?:-[a-z]+)+)`", cell)
    }

    assert set() < named <= {check.name for check in CHECKS} | KNOWN_FAULTS.keys()


@pytest.mark.parametrize("fault", KNOWN_FAULTS)
def test_each_known_fault_has_a_scenario_and_a_command(fault):
    scenario = f"test_{fault.replace('-', '_')}"
    [file] = re.findall(rf"agonize run (\S+)::{scenario}\n", text_of("track-record.md"))

    assert f'known_fault("{fault}")\ndef {scenario}(' in (ROOT / file).read_text()


@pytest.mark.parametrize(("name", "fault"), KNOWN_FAULTS.items())
def test_the_track_record_gives_each_faults_releases(name, fault):
    [row] = re.findall(rf"\| `{name}` \| (\S*) ?\| (\S*) ?\|", text_of("track-record.md").split("```")[0])

    assert row == (fault.since.removeprefix("0"), fault.fixed_in or "")
