import json

import pytest

from agonize.checks.base import Violation
from agonize.checks.evidence import Evidence
from agonize.checks.judge import Judgement
from agonize.checks.known_faults import KnownFault
from agonize.report.summary import AttemptResult, Result
from agonize.run.conclusion import FaultTrial, without_excused


def violation(fault):
    return Violation("check", "promise", "test/server", "message", [], fault)


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("1.54.0", False),
        ("1.55.0", True),
        ("1.55.0-dev-abc123", False),
        ("1.55.0-studio.1", True),
        ("1.60.0-abc123-amd64", True),
        ("1.61.0-dev", True),
        ("1.61.0-rc1", True),
        ("1.61.0", False),
        ("1.62.0-dev", False),
        ("1.100.0", False),
        ("main", False),
    ],
)
def test_development_build_comes_before_its_release(version, expected):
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


CRASHED, CONTROLLER = "Container agones-controller exited with code 2.", "system/controller"


@pytest.mark.parametrize(
    ("outcome", "pod", "time", "message", "verdict"),
    [
        ("known-fault", CONTROLLER, 70, CRASHED, "valid"),
        ("known-fault", CONTROLLER, 210, CRASHED, "valid"),
        ("known-fault", CONTROLLER, 70, "Pod it panicked: runtime error: slice bounds out of range [:1]", "valid"),
        ("known-fault", CONTROLLER, 70, "Pod it panicked: assignment to entry in nil map", "invalid"),
        ("known-fault", CONTROLLER, 50, CRASHED, "invalid"),
        ("known-fault", CONTROLLER, 150, CRASHED, "invalid"),
        ("known-fault", CONTROLLER, 250, CRASHED, "invalid"),
        ("known-fault", "system/allocator", 70, CRASHED, "invalid"),
        ("failed", CONTROLLER, 70, CRASHED, "invalid"),
    ],
)
def test_the_run_excuses_only_the_crash_that_a_known_faults_scenario_caused(
    tmp_path, outcome, pod, time, message, verdict
):
    for name, started in (("run", 1000), ("first", 1060), ("second", 1200)):
        header = {"type": "history", "format": 1, "name": name, "started": started}
        (tmp_path / name).write_text(json.dumps(header) + '\n{"type": "end", "time": 20}\n')
    in_scenario = Violation("stable", "", CONTROLLER, CRASHED, [], "overflow-crashes-controller")
    attempts = [AttemptResult(outcome, name, violations=[in_scenario]) for name in ("first", "second")]
    in_run = Violation("stable", "", pod, message, [Evidence(0, "listed"), Evidence(time, "crashed")])
    run = Judgement("invalid", 9, {"stable": "invalid", "ports": "valid"}, [in_run], [])

    left = without_excused(run, tmp_path / "run", [Result(id="test", attempts=attempts)], tmp_path)

    assert (left.verdict, left.violations) == (verdict, [in_run] * (verdict == "invalid"))


@pytest.mark.parametrize(
    ("fault", "time", "verdict"),
    [("strategy-edit-panics-webhook", 70, "valid"), ("strategy-edit-panics-webhook", 150, "invalid")]
    + [(other, 70, "invalid") for other in ("label-lock-reopens", "overflow-crashes-controller")],
)
def test_a_panic_that_its_program_survives_is_excused_only_during_its_own_scenario(tmp_path, fault, time, verdict):
    for name, started in (("run", 1000), ("own", 1060)):
        header = {"type": "history", "format": 1, "name": name, "started": started}
        (tmp_path / name).write_text(json.dumps(header) + '\n{"type": "end", "time": 20}\n')
    message = "Pod it panicked: http: panic serving 10.0.0.1:1: nil pointer dereference"
    in_run = Violation("stable", "", "system/extensions", message, [Evidence(time, "logged")])
    test = Result(id="test", known_fault=fault, attempts=[AttemptResult("known-fault", "own")])
    run = Judgement("invalid", 9, {"stable": "invalid", "ports": "valid"}, [in_run], [])

    assert without_excused(run, tmp_path / "run", [test], tmp_path).verdict == verdict


def test_a_tolerated_fault_is_shown_and_excuses_no_other():
    met, other = (Violation("check", "promise", "demo/a", "message", [], name) for name in ("met", None))

    trial = FaultTrial(None, False, [met, other], None, tolerated=["met"])

    assert (trial.shown, trial.unexcused) == ("met", [other])
