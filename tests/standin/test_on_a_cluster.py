"""The e2e suite on the healthy stand-in, and a sample of its faults. This tests the harness, not Agones."""

import html
import json
import sys
from xml.etree import ElementTree

import mutants
import pytest
from rig import run, summary_of

from agonize.checks.catalog import CHECKS
from agonize.history.standin import NOT_AGONES

pytestmark = pytest.mark.cluster

AGONIZE = [sys.executable, "-m", "agonize"]
# Quick ones, from different families of checks. `make mutants` has the rest, many of which must outwait a resync.
SAMPLE = ["skips-request-ready", "no-compare-and-swap", "scales-down-allocated", "stale-reads"]


def assert_disclaimed(text):
    lines = text.splitlines()
    assert (lines[0], lines[-1].partition(" Report: ")[0]) == (NOT_AGONES, NOT_AGONES)


@pytest.fixture(scope="module", autouse=True)
def cluster(own_clusters):
    status, output = mutants.agonize("up", "--agones=standin")
    assert status == 0, output
    assert_disclaimed(output)


@pytest.fixture(scope="module")
def healthy_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("healthy")
    status, output = mutants.agonize("run", "e2e", f"--out={out}")
    print(output)
    return status, output, out


def test_suite_passes_and_gives_every_check_something_to_judge(healthy_run):
    status, _, out = healthy_run
    tests = summary_of(out)["tests"]

    assert status == 0
    valid = {check for test in tests for check, verdict in test["checks"].items() if verdict == "valid"}
    assert valid == {check.name for check in CHECKS} - {"faults-landed"}  # the chaos suite has its own smoke run


def test_only_scenarios_beyond_its_capabilities_skip(healthy_run):
    reasons = {test["reason"] for test in summary_of(healthy_run[2])["tests"] if test["outcome"] == "skipped"}

    assert reasons == {
        f"it needs {need}, which the stand-in lacks"
        for need in (
            *("gRPC", "multi-cluster allocation", "the known faults of Agones", "SidecarContainers=false"),
            *("ProcessorAllocator=true", "WasmAutoscaler=true", "ScheduledAutoscaler=true", "PlayerTracking=true"),
        )
    }


def test_every_report_says_that_agones_was_not_tested(healthy_run):
    _, output, out = healthy_run
    summary, history = summary_of(out), str(out / "history.jsonl")

    assert_disclaimed(output)
    assert (summary["system"]["name"], summary["caveat"]) == ("standin", NOT_AGONES)
    assert NOT_AGONES in ElementTree.parse(out / "junit.xml").find("testsuite").get("name")
    assert NOT_AGONES in html.unescape((out / "report.html").read_text())
    assert_disclaimed(run(*AGONIZE, "check", history).stdout)
    assert json.loads(run(*AGONIZE, "check", "--json", history).stdout)["caveat"] == NOT_AGONES
    assert_disclaimed(mutants.agonize("watch", f"--out={out / 'watched'}", "--", "true")[1])
    assert NOT_AGONES in html.unescape((out / "watched/report.html").read_text())


def test_a_night_runs_a_suite_and_sums_it_up(tmp_path):
    status, output = mutants.agonize("nightly", f"--out={tmp_path}", "--suite=e2e", "-k", "scaling_down_spares")

    assert status == 0, output
    assert output.endswith(f"{NOT_AGONES} Report: {tmp_path / 'index.html'}\n")
    assert "| `e2e` | Passed |" in (tmp_path / "summary.md").read_text()
    assert any("asks to allocate" in each.read_text() for each in tmp_path.glob("allure-results/*-result.json"))


@pytest.mark.parametrize("fault", SAMPLE)
def test_planted_bug_is_caught(fault, tmp_path):
    assert not mutants.hunt(fault, "default", tmp_path), "".join(log.read_text() for log in tmp_path.glob("*.log"))
    assert NOT_AGONES in next(tmp_path.glob("*/attempts/*/timeline.txt")).read_text()
    assert any('class="timeline"' in page.read_text() for page in tmp_path.glob("*/report.html"))
