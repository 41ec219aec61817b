import pytest

from agonize import Arrivals


@pytest.mark.simulated
@pytest.mark.time_limit(0)  # --soak sets it
@pytest.mark.gates(WasmAutoscaler=True)
@pytest.mark.spoiled_by("wasm-state-lost")
@pytest.mark.budget("leftovers <= 0", "goroutine_growth <= 500", "heap_growth <= 200MB")
@pytest.mark.component("gameservers", "fleets", "autoscalers", "metrics")
def test_churn_leaves_nothing_behind(agones, stress):
    stub = agones.stub()
    policies = {3: stub.wasm(), 5 * stress.level: stub.webhook(f"/replicas/{5 * stress.level}")}

    def churn():
        fleets = {size: agones.fleet(replicas=0) for size in policies}
        autoscalers = [agones.autoscaler(fleets[size], policy) for size, policy in policies.items()]
        for size, fleet in fleets.items():
            fleet.has(size, "Ready")
        answers = stress.load(None, Arrivals.constant(5, seconds=1), name=None, match_length=0.5).result()
        assert answers["allocated"] > 0
        for each in (*autoscalers, *fleets.values()):
            each.delete().gone()

    growth = stress.soak(churn)

    assert "controller.goroutine_growth" in growth
