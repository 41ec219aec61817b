"""Samples of the suites on the healthy stand-in, and of its planted bugs. This tests the harness, not Agones."""

import html
import json
import re
from xml.etree import ElementTree

import mutants
import pytest
from manual import ROOT
from rig import assert_disclaimed, faults_in, python, standin_agonize, summary_of

from agonize.checks.catalog import CHECKS
from agonize.history.standin import NOT_AGONES

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("cluster")]

# Between them they give every check something to judge. `make mutants` runs the whole suite.
E2E = [
    "e2e/test_rollouts.py::test_rollout_spares_allocated_and_reserved_servers[RollingUpdate]",
    "e2e/test_rollouts.py::test_rollout_ends_when_the_last_old_match_does",
    "e2e/test_fleets.py::test_overflow_marks_only_the_matches_that_no_longer_fit",
    "e2e/test_crashes.py::test_game_that_cannot_start_turns_unhealthy",
    "e2e/test_health.py::test_server_whose_pod_is_deleted_turns_unhealthy",
    "e2e/test_high_density.py::test_game_that_leaves_at_count_zero_loses_the_session_that_races_it[shutdown-Shutdown]",
    "e2e/test_counters_and_lists.py::test_game_keeps_a_counter_within_its_bounds",
    "e2e/test_ports.py::test_server_needs_no_port",
    "e2e/test_autoscalers.py::test_failing_webhook_leaves_the_fleet_alone[error]",
    "e2e/test_autoscalers.py::test_capacity_policy_grows_an_empty_fleet_to_its_minimum[Counter]",
    "e2e/test_autoscalers.py::test_invalid_policy_is_refused_and_the_old_one_stays[percent]",
    "e2e/test_selectors.py::test_selectors_take_only_what_matches_and_are_tried_in_order[rest]",
    "e2e/test_rollouts.py::test_recreate_gives_up_all_old_servers_without_waiting_for_new_ones",
    "e2e/test_fleets.py::test_packed_fleet_gives_up_a_server_that_is_not_ready_first",
    "e2e/test_sdk.py::test_game_reads_and_watches_every_version_of_its_server",
    "e2e/test_health.py::test_server_that_stops_pinging_turns_unhealthy",
    "e2e/test_game_servers.py::test_invalid_server_is_refused[dynamic]",
]
CHAOS = {
    "chaos/test_sidecars.py::test_reserve_expires_although_its_timer_was_killed[init]": "kill-sidecar",
    "chaos/test_sidecars.py::test_fleet_replaces_a_lost_game[evicted]": "evict-game",
    "chaos/test_nodes.py::test_lost_node_takes_only_its_own_matches[RestartNode]": "restart-node",
}
# Quick ones, from different families of checks. `make mutants` has the rest, many of which must outwait a resync.
PLANTED = ["skips-request-ready", "no-compare-and-swap", "scales-down-allocated", "stale-reads"]


@pytest.fixture(scope="module")
def healthy_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("healthy")
    first, *rest = CHAOS  # it has a timer to outwait
    return *standin_agonize("run", first, *E2E, *rest, "-n5", "--maxschedchunk=1", f"--out={out}"), out


def test_the_samples_pass_and_give_every_check_something_to_judge(healthy_run):
    status, _, out = healthy_run
    tests = summary_of(out)["tests"]

    assert (status, {test["outcome"] for test in tests}, summary_of(out)["verdict"]) == (0, {"passed"}, "valid")
    valid = {check for test in tests for check, verdict in test["checks"].items() if verdict == "valid"}
    assert valid >= {check.name for check in CHECKS} - mutants.BEYOND_THE_STANDIN


def test_faults_land_heal_and_are_measured(healthy_run):
    _, output, out = healthy_run
    tests = {test["id"]: test for test in summary_of(out)["tests"]}

    for test, name in CHAOS.items():
        assert tests[test]["faults"] == [{"name": name, "via": "native", "landed": True}]
        assert tests[test]["checks"]["faults-landed"] == "valid"
        assert f"{name}.recover" in {each["name"] for each in tests[test]["measurements"]}
    assert sorted(faults_in(out / "history.jsonl")) == sorted((name, True, True) for name in CHAOS.values())
    assert "Faults, and what they cost" in output


def test_only_scenarios_beyond_its_capabilities_skip():
    done = python("pytest", "-pskip_reasons", ROOT / "e2e", "--collect-only", "-qq", "-s")

    assert set(json.loads(re.search("REASONS (.*)", done.stdout)[1])) == {
        f"it needs {need}, which the stand-in lacks"
        for need in (
            *(
                "gRPC",
                "the real Agones",
                "multi-cluster allocation",
                "the known faults of Agones",
                "SidecarContainers=false",
            ),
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
    assert_disclaimed(python("agonize", "check", history).stdout)
    assert json.loads(python("agonize", "check", "--json", history).stdout)["caveat"] == NOT_AGONES
    assert_disclaimed(standin_agonize("watch", f"--out={out / 'watched'}", "--", "true")[1])
    assert NOT_AGONES in html.unescape((out / "watched/report.html").read_text())


def test_a_night_runs_a_suite_and_sums_it_up(tmp_path):
    status, output = standin_agonize("nightly", f"--out={tmp_path}", "--suite=e2e", "-k", "any_route and kubernetes")

    assert status == 0, output
    assert output.endswith(f"{NOT_AGONES} Report: {tmp_path / 'index.html'}\n")
    assert "| `e2e` | Passed |" in (tmp_path / "summary.md").read_text()
    assert any("asks to allocate" in each.read_text() for each in tmp_path.glob("allure-results/*-result.json"))


@pytest.mark.parametrize("bug", PLANTED)
def test_planted_bug_is_caught(bug, tmp_path, monkeypatch):
    monkeypatch.setattr(mutants, "agonize", standin_agonize)

    assert not mutants.hunt(bug, "default", tmp_path), "".join(log.read_text() for log in tmp_path.glob("*.log"))
    assert NOT_AGONES in next(tmp_path.glob("*/attempts/*/timeline.txt")).read_text()
    assert any('class="timeline"' in page.read_text() for page in tmp_path.glob("*/report.html"))
