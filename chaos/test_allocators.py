"""Allocation under load while its programs stop and die. Each request has a deadline, and none is sent twice."""

import pytest

from agonize import Arrivals
from agonize.faults import Component, Delete, Kill, Leader, LoseReplies, Partition, Replica, ScaleToZero

pytestmark = [pytest.mark.alone, pytest.mark.disruptive, pytest.mark.component("allocation")]

over_grpc = pytest.mark.needs("allocator", "grpc")


@pytest.fixture
def fleet(agones):
    return agones.fleet(replicas=6).ready()


@pytest.fixture
def load_on(stress, fleet):
    """Matches of half a second, two a second, until the load is stopped."""
    return lambda route: stress.load(fleet, Arrivals.constant(2, seconds=300), route=route, match_length=0.5)


def with_a_free_server(fleet):
    """The requests that piled up during a fault may have taken all six."""
    return fleet.scale(7).ready()


def each_allocator_in_turn(chaos, fault):
    """Both, since a light load may keep to one of them."""
    for injection in [chaos.aim(fault(Replica("allocator", number)), after=3 + 5 * number) for number in (0, 1)]:
        injection.heal()


@over_grpc
@pytest.mark.replicated
def test_allocator_replica_killed(agones, chaos, fleet, load_on):
    load = load_on("grpc")

    each_allocator_in_turn(chaos, Kill)

    outcomes = load.stop().outcomes()
    assert outcomes["error"] + outcomes["unknown"] < outcomes["requests"] / 2
    assert agones.allocate(with_a_free_server(fleet), route="grpc")


@over_grpc
@pytest.mark.replicated
@pytest.mark.known_fault("stopping-allocator-drops-requests")
def test_stopping_allocator_drops_requests(agones, stress, chaos, fleet):
    """A refusal is slow, so with the Fleet used up a few requests are always under way."""
    load = stress.load(fleet, Arrivals.constant(20, seconds=300), route="grpc")

    each_allocator_in_turn(chaos, Delete)

    outcomes = load.stop().outcomes()
    if dropped := outcomes["unknown"]:
        agones.saw_known_fault(f"{dropped:g} requests got no answer from allocators that were stopped gracefully")
    assert outcomes["error"] + dropped < outcomes["requests"] / 10
    assert agones.allocate(with_a_free_server(fleet), route="grpc")


@over_grpc
def test_allocator_service_works_while_extensions_is_down(agones, chaos, fleet, load_on):
    load = load_on("kubernetes")

    with chaos.inject(ScaleToZero("extensions")):
        assert not agones.try_allocate(fleet).allocated
        assert agones.allocate(fleet, route="grpc").server.game.echo("hello") == "hello"

    assert load.stop().outcomes()["allocated"] > 0
    assert agones.allocate(with_a_free_server(fleet))


def test_extensions_killed(agones, chaos, fleet, load_on):
    load = load_on("kubernetes")

    chaos.aim(Kill(Component("extensions")), after=3).heal()

    assert load.stop().outcomes()["allocated"] > 0
    assert agones.allocate(with_a_free_server(fleet))


@over_grpc
@pytest.mark.parametrize("fault", [Delete, Kill], ids=["deleted", "killed"])
@pytest.mark.replicated
@pytest.mark.gates(ProcessorAllocator=True)
def test_processors_leader_goes(agones, chaos, fleet, load_on, fault):
    load = load_on("grpc")

    chaos.aim(fault(Leader("processor")), after=3).heal()

    assert load.stop().outcomes()["allocated"] > 0
    assert agones.allocate(with_a_free_server(fleet), route="grpc")


@pytest.mark.needs("allocator")
@pytest.mark.known_fault("relisted-server-never-allocated")
def test_relisted_server_never_allocated(agones, chaos):
    with chaos.inject(Partition(Component("allocator"))):
        server = agones.server(development="127.0.0.1").ready()
        agones.pause(50)  # its client gives a silent connection 45 s, and then lists again

    for _ in range(13):
        if agones.try_allocate(server, route="rest").allocated:
            break
        agones.pause(5)


@over_grpc
def test_allocation_whose_reply_is_lost(agones, stress, chaos, fleet):
    """Agones tries another server, and nothing takes the first back. The figure `orphaned` counts those."""
    with chaos.inject(LoseReplies(Component("allocator"))):
        load = stress.load(fleet, Arrivals.constant(1, seconds=1), route="grpc")
        [first] = fleet.has(1, "Allocated")

    told = load.outcomes()["allocated"]
    assert first in fleet.has(told + 1, "Allocated")
