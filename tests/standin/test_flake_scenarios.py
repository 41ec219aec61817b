"""Each kind of failure, caused on purpose and retried. On the stand-in, unless AGONES and IMAGES name a build."""

import json
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from rig import standin_agonize, summary_of

from agonize.history.file import read_history

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("cluster")]

SCENARIOS = Path(__file__).with_name("flake_scenarios.py")
BUILD = [f"--{name.lower()}={os.environ[name]}" for name in ("AGONES", "IMAGES") if os.environ.get(name)]
# The outcome, and then each attempt's cause.
EXPECTED = {
    "steady": ("passed", None),
    "unhealthy_at_first": ("flaky", "test/assertion", None),
    "throttled_at_first": ("flaky", "environment/throttled", None),
    "image_missing_at_first": ("flaky", "environment/image-pull", None),
    "no_room_at_first": ("flaky", "environment/no-room", None),
    "controller_removed_at_first": ("flaky", "environment/restarted", None),
    "hangs": ("failed", "test/time-limit", "test/time-limit"),
    "always_fails": ("failed", "test/assertion", "test/assertion"),
    "violation_at_first": ("failed", "agones/legal-transitions"),
}


class Run:
    def __init__(self, out, *arguments):
        self.out = out
        self.status, self.output = standin_agonize(
            "run", str(SCENARIOS), "--retries=1", f"--out={out}", *BUILD, *arguments
        )
        self.tests = {short(test["id"]): test for test in summary_of(out)["tests"]}


def short(name):
    return name.rpartition("test_")[2]


def named(cause):
    return cause and f"{cause['kind']}/{cause['name']}"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return Run(tmp_path_factory.mktemp("whole"), "-n", "4")


def test_summary_has_each_outcome_and_each_attempts_cause(whole):
    found = {
        name: (test["outcome"], *(named(each["cause"]) for each in test["attempts"]))
        for name, test in whole.tests.items()
    }

    assert found == EXPECTED
    assert (whole.status, summary_of(whole.out)["verdict"]) == (1, "valid")


def test_terminal_counts_no_flaky_test_as_passed(whole):
    assert " 3 failed, 1 passed, " in whole.output
    assert " 5 flaky" in whole.output
    assert "Attempt 1: the environment (throttled): the API server turned away" in whole.output


def test_junit_has_each_test_once_with_its_failed_attempts(whole):
    cases = ElementTree.parse(whole.out / "junit.xml").findall(".//testcase")

    found = [
        (short(case.get("name")), [(each.tag, each.get("type")) for each in case.findall("*[@type]")]) for case in cases
    ]

    tags = {"passed": [], "flaky": ["flakyFailure"], "failed": ["failure", "rerunFailure"]}
    assert found == sorted((name, list(zip(tags[row[0]], row[1:], strict=False))) for name, row in EXPECTED.items())


def test_each_attempt_has_a_namespace_a_history_and_a_time_limit_of_its_own(whole):
    attempts = [each for test in whole.tests.values() for each in test["attempts"]]
    headers = [next(read_history(whole.out / each["history"], warn=print)) for each in attempts]

    assert len({header.namespace for header in headers}) == len(attempts)
    for attempt in whole.tests["hangs"]["attempts"]:
        assert "The time limit of 3 s ran out while the test was in test_hangs" in attempt["reason"]


def test_triage_takes_every_attempt_of_the_run(whole):
    status, output = standin_agonize("triage", "parse", str(whole.out), "--json")

    outcomes = sorted((short(each["test"]), each["outcome"]) for each in json.loads(output)["attempts"])
    assert status == 0
    assert outcomes == sorted(
        (name, "failed" if cause else "passed") for name, row in EXPECTED.items() for cause in row[1:]
    )


def test_without_xdist_a_flake_fails_the_run_if_asked_and_a_quarantined_failure_does_not(whole, tmp_path):
    quarantine = tmp_path / "known.toml"
    quarantine.write_text(f"[[test]]\nid = '{whole.tests['always_fails']['id']}'\nreason = 'known'\nuntil = 9999-01-01")

    run = Run(tmp_path / "out", "-n0", "-k", "always or unhealthy", "--fail-on-flaky", f"--quarantine={quarantine}")

    assert run.status == 1
    assert {name: test["outcome"] for name, test in run.tests.items()} == {
        "unhealthy_at_first": "flaky",
        "always_fails": "failed",
    }
    [pytests_count] = re.findall(r"^=+ (.* in [\d.]+s.*)", run.output, re.MULTILINE)
    assert re.findall(r"(\d+) (failed|passed|quarantined),? ", pytests_count) == [("1", "failed"), ("1", "quarantined")]


def test_repeat_gives_a_rate_and_a_violation_among_passes_fails_the_run(tmp_path):
    run = Run(tmp_path, "-k", "violation", "-n0", "--repeat=2")

    assert run.status == 1
    assert "::test_violation_at_first, failed 1 of 2 attempts, 50.0% (95% confidence: " in run.output
