"""`agonize compare` on the stand-in. This tests the harness, not Agones."""

import json

import pytest
from rig import standin_agonize, summary_of

from agonize.history.standin import NOT_AGONES

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("cluster")]


def test_one_round_measures_both_sides_and_cannot_tell(tmp_path):
    workloads = [f"--workload={each}" for each in ("rollout", "sessions", "sdk")]

    status, output = standin_agonize("compare", *workloads, "--for=5s", f"--out={tmp_path}")

    comparison = json.loads((tmp_path / "comparison.json").read_text())
    measured = {each["name"] for each in comparison["figures"] if len(each["before"]) == len(each["after"]) == 1}
    assert (status, NOT_AGONES in output, comparison["left_out"]) == (3, True, {}), output
    assert measured >= {"rollout.converge", "rollout.stored_writes_per_server", "sessions.p50", "counter.stored_writes"}
    assert [test["verdict"] for test in summary_of(tmp_path)["tests"]] == ["valid"] * 6
