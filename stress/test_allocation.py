"""Rates are those of a laptop whatever the level, which sets the size of the Fleet."""

import pytest

from agonize import Arrivals

pytestmark = [pytest.mark.simulated, pytest.mark.component("allocation")]
answers_in_time = pytest.mark.budget("p99 <= 10s", "error_rate <= 5%")

ROUTES = [
    "kubernetes",
    pytest.param("grpc", marks=pytest.mark.needs("allocator", "grpc")),
    pytest.param("rest", marks=pytest.mark.needs("allocator")),
]
SHAPES = {
    "constant": Arrivals.constant(10, seconds=3),
    "ramp": Arrivals.ramp(0, 20, seconds=3),
    "spike": Arrivals.spike(5, peak=30, seconds=3),
    "poisson": Arrivals.poisson(10, seconds=3),
}


@pytest.fixture
def fleet(agones, stress):
    return agones.fleet(replicas=20 * stress.level).ready()


@answers_in_time
@pytest.mark.parametrize("route", ROUTES)
def test_every_shape_of_load(stress, fleet, route):
    for name, arrivals in SHAPES.items():
        answers = stress.load(fleet, arrivals, name=name, route=route, match_length=0.5).result()

        assert answers["allocated"] > 0


@answers_in_time
@pytest.mark.time_limit(0)  # the profile sets it
def test_load_profile(stress, fleet):
    answers = stress.load(fleet, stress.profile, match_length=1).result()

    assert answers["allocated"] > 0


@answers_in_time
def test_exhaustion_is_told_from_failure(agones, stress):
    fleet = agones.fleet(replicas=10).ready()

    answers = stress.load(fleet, Arrivals.constant(10, seconds=4)).result()

    assert answers["allocated"] == len(fleet.servers("Allocated")) == 10
    assert answers["exhausted"] > 0


@answers_in_time
@pytest.mark.gates(CountsAndLists=True)
def test_many_sessions_on_each_server(agones, stress):
    fleet = agones.fleet(replicas=10 * stress.level, counters={"sessions": {"count": 0, "capacity": 10}}).ready()
    has_room = {"counters": {"sessions": {"minAvailable": 1}}}
    spec = {
        "selectors": [{"gameServerState": "Allocated", **has_room}, {"gameServerState": "Ready", **has_room}],
        "priorities": [{"type": "Counter", "key": "sessions", "order": "Ascending"}],
        "counters": {"sessions": {"action": "Increment", "amount": 1}},
    }

    answers = stress.load(fleet, Arrivals.poisson(10, seconds=8), spec=spec, match_length=3).result()

    assert answers["packing"] > 10  # more than one session to a server
    assert fleet.ready().status["counters"]["sessions"]["count"] == 0


@pytest.mark.time_limit(0)  # each step is bounded, and so is their number
@pytest.mark.parametrize(
    "allocator",
    [
        pytest.param("default", marks=pytest.mark.gates(ProcessorAllocator=False)),
        pytest.param("processor", marks=pytest.mark.gates(ProcessorAllocator=True)),
    ],
)
@pytest.mark.needs("allocator", "grpc")
def test_highest_rate(agones, stress, allocator):
    fleet = agones.fleet(replicas=100 * stress.level).ready()

    assert stress.search(fleet, route="grpc", p99=2, failure_rate=1, first=40, seconds=4) > 0
