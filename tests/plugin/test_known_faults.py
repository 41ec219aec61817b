import pytest

from agonize.checks.base import Violation
from agonize.checks.known_faults import KnownFault
from agonize.plugin.faults import FaultTrial


def violation(fault):
    return Violation("check", "promise", "test/server", "message", [], fault)


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("1.54.0", False),
        ("1.55.0", True),
        ("1.55.0-dev-abc123", True),
        ("1.60.0-abc123-amd64", True),
        ("1.61.0-dev", False),
        ("1.100.0", False),
        ("main", False),
    ],
)
def test_development_build_has_the_faults_of_its_release(version, expected):
    assert KnownFault("", since="1.55.0", fixed_in="1.61.0").expected_in(version) == expected


def test_build_with_no_version_has_the_faults_that_are_not_fixed():
    assert KnownFault("").expected_in("main")


def test_only_its_own_fault_is_excused():
    own, other, new = violation("own"), violation("other"), violation(None)

    trial = FaultTrial("own", expected=True, violations=[own, other, new], seen_by_scenario=None)

    assert (trial.reproduced, trial.unexcused, trial.complaint) == (True, [other, new], None)


def test_ordinary_test_is_excused_nothing():
    found = [violation("own"), violation(None)]

    trial = FaultTrial(None, expected=False, violations=found, seen_by_scenario=None)

    assert (trial.reproduced, trial.unexcused) == (False, found)


@pytest.mark.parametrize(("violations", "seen"), [([violation("own")], None), ([], "6 of 10 were refused")])
def test_fault_that_should_be_fixed_is_a_complaint(violations, seen):
    trial = FaultTrial("own", expected=False, violations=violations, seen_by_scenario=seen)

    assert trial.complaint.startswith("own should be fixed, and is not.")
    assert trial.unexcused == violations


def test_ordinary_test_cannot_claim_a_known_fault():
    assert "marked `known_fault`" in FaultTrial(None, False, [], "seen").complaint
