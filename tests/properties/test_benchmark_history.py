from agones_model.history import fleets_at_rest, write_history, write_lines

from agonize.report.saved import judge_paths

# The story has one policy and one strategy, no long rest, and no game that reserves, watches or falls silent.
IDLE = {
    *(f"{kind}-policy" for kind in ("capacity", "webhook", "wasm", "schedule", "chain")),
    *("policy-error-harmless", "webhook-requests", "sync-interval", "recreate-clears-first", "scale-down-order"),
    *("removed-autoscaler-idle", "overflow-marked"),
    *("best-server-chosen", "reservation-ends", "health-on-time", "sdk-shows-server", "metrics-true", "faults-landed"),
}


def test_the_busy_fleets_give_the_checks_work_and_no_fault(tmp_path):
    events = write_history(tmp_path / "history.jsonl", 5000, at_once=2)

    judgement, _ = judge_paths([tmp_path])

    assert (judgement.verdict, judgement.events) == ("valid", events)
    assert 4000 < events < 6000
    assert {check for check, verdict in judgement.checks.items() if verdict != "valid"} <= IDLE


def test_the_fleets_at_rest_are_valid(tmp_path):
    write_lines(tmp_path / "history.jsonl", fleets_at_rest(fleets=2, replicas=3, seconds=60))

    assert judge_paths([tmp_path])[0].verdict == "valid"
