"""Faults drawn from the seed, during mixed load. The checks judge all that follows."""

import pytest

from agonize import Arrivals

A_DAY = 86_400


@pytest.mark.alone
@pytest.mark.disruptive
@pytest.mark.replicated
@pytest.mark.needs("allocator", "grpc")
@pytest.mark.time_limit(0)  # the plan sets it, and each of its steps is bounded
@pytest.mark.component("gameservers", "fleets", "autoscalers", "allocation", "sdk", "ports")
def test_storm(agones, stress, chaos):
    reused = agones.fleet("reused", replicas=6, fleet_spec={"scheduling": "Distributed"}).ready()
    one_match = agones.fleet("one-match", replicas=2).ready()
    agones.autoscaler(one_match, {"type": "Buffer", "buffer": {"bufferSize": 2, "maxReplicas": 5}}, every=2)
    for _ in range(2):
        agones.allocate(reused)  # matches that last
    loads = [
        stress.load(reused, Arrivals.poisson(1, A_DAY), name="reused", route="grpc", match_length=1),
        stress.load(one_match, Arrivals.poisson(0.3, A_DAY), name="one-match", match_length=3, then="shutdown"),
    ]

    chaos.storm(reused)

    assert sum(load.outcomes()["allocated"] for load in [load.stop() for load in loads]) > 0
    assert agones.allocate(reused.scale(len(reused.servers("Allocated")) + 1).settled())
