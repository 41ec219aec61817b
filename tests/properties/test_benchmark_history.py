from agones_model.history import write_history

from agonize.report.saved import judge_paths

# These wait for a game that outlives its crash, a Counter or List policy, a policy that fails, and metrics.
IDLE = {"game-alive", "capacity-policy", "faults-landed", "policy-error-harmless", "metrics-true"}


def test_the_benchmark_gives_the_checks_work_and_no_fault(tmp_path):
    write_history(tmp_path / "history.jsonl", 3000, at_once=2)

    judgement, _ = judge_paths([tmp_path])

    assert (judgement.verdict, judgement.events) == ("valid", 3000)
    assert {check for check, verdict in judgement.checks.items() if verdict != "valid"} <= IDLE
