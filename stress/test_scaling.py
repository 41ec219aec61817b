"""Level n is ten Fleets of 10n servers."""

import pytest

from agonize import Arrivals

simulated = pytest.mark.simulated
VERSION_2 = {"version": "2"}


@pytest.fixture
def size(stress):
    return 10 * stress.level


@pytest.fixture
def fleets(agones):
    return [agones.fleet(replicas=0).ready() for _ in range(10)]


def scale(fleets, replicas):
    for fleet in fleets:
        fleet.scale(replicas)
    for fleet in fleets:
        fleet.settled()


def servers(fleets, state=None):
    return [server for fleet in fleets for server in fleet.servers(state)]


@simulated
@pytest.mark.component("fleets", "ports")
def test_fleets_scale_up_and_down_in_parallel(stress, fleets, size):
    with stress.phase("scale_up"):
        scale(fleets, size)
    assert len(servers(fleets, "Ready")) == 10 * size

    with stress.phase("scale_down"):
        scale(fleets, 0)
    assert not servers(fleets)


@simulated
@pytest.mark.component("fleets")
def test_fleets_turn_round_in_mid_scale(stress, fleets, size):
    with stress.phase("reversal"):
        for fleet in fleets:
            fleet.scale(size)
        fleets[0].reaches(size // 2)
        scale(fleets, size // 10)

    assert len(servers(fleets, "Ready")) == size


@simulated
@pytest.mark.budget("error_rate <= 5%")
@pytest.mark.component("fleets", "allocation")
def test_fleets_scale_under_allocation(stress, fleets, size):
    scale(fleets, size // 2)

    with stress.phase("under_allocation"):
        load = stress.load(None, Arrivals.poisson(3, seconds=3600), match_length=3)
        for replicas in (size, size // 2):
            for fleet in fleets:
                fleet.scale(replicas)
            for fleet in fleets:
                fleet.reaches(replicas)
        answers = load.stop().result()
        scale(fleets, size // 2)

    assert answers["allocated"] > 0


@simulated
@pytest.mark.gates(RollingUpdateSurge=False)
@pytest.mark.component("fleets")
def test_rollout_with_nine_in_ten_servers_allocated(stress, fleets, size):
    scale(fleets, size)
    matches = [server for fleet in fleets for server in fleet.servers()[: size * 9 // 10]]
    for server in matches:
        server.game.allocate()
    for fleet in fleets:
        fleet.ready()

    with stress.phase("rollout"):
        for fleet in fleets:
            fleet.roll_out(labels=VERSION_2)
        for fleet in fleets:
            fleet.settled()

    assert servers(fleets, "Allocated") == matches
    assert [server.labels.get("version") for server in servers(fleets, "Ready")] == ["2"] * size


@simulated
@pytest.mark.budget("error_rate <= 5%")
@pytest.mark.component("autoscalers")
def test_autoscaler_follows_a_demand_curve(agones, stress, size):
    fleet = agones.fleet(replicas=size).ready()
    agones.autoscaler(fleet, {"type": "Buffer", "buffer": {"bufferSize": size, "maxReplicas": 10 * size}}, every=2)
    peak, seconds = 2 + stress.level, 6 + stress.level
    demand = Arrivals.ramp(0, peak, seconds) + Arrivals.ramp(peak, 0, seconds)

    with stress.phase("demand"):
        answers = stress.load(fleet, demand, match_length=seconds / 2, then="shutdown").result()
        fleet.shows(spec={"replicas": size}, status={"allocatedReplicas": 0}).settled()

    assert answers["allocated"] > size / 2


@pytest.mark.alone
@pytest.mark.component("gameservers", "fleets", "allocation", "ports")
def test_real_pods_scale_up_and_down_under_allocation(agones, stress):
    fleets = [agones.fleet(replicas=0) for _ in range(2)]
    with stress.phase("real_scale_up"):
        scale(fleets, 4)

    answers = stress.load(None, Arrivals.constant(2, seconds=3), match_length=1).result()
    with stress.phase("real_scale_down"):
        scale(fleets, 0)

    assert answers["allocated"] > 0
    assert not servers(fleets)
