"""What a controller keeps in memory, the next one must rebuild. `chaos/` kills controllers in mid-work."""

import pytest

from agonize.faults import Kill, Leader

# Whenever another test deletes a Fleet, Agones starts its gauges afresh, which would hide a stale one.
pytestmark = [pytest.mark.alone, pytest.mark.disruptive, pytest.mark.needs("real-agones")]


@pytest.mark.component("ports", "metrics", "fleets", "autoscalers")
@pytest.mark.pods(1)
@pytest.mark.gates(PortRanges=True)
def test_new_controller_knows_the_ports_in_use_and_carries_on(agones, chaos, podless_fleet, port_pool):
    pool = port_pool("agonize-restart")
    taken = pool.draw(4, containerPort=7654)[1]  # first, since Agones may draw twice for a server that gets a Pod
    running = agones.server(ports=pool.ports(10, portPolicy="Passthrough"))
    fleet = podless_fleet()
    agones.autoscaler(fleet, {"type": "Buffer", "buffer": {"bufferSize": 2, "maxReplicas": 3}})
    agones.allocate(fleet.shows(spec={"replicas": 2}).ready())
    fleet.shows(spec={"replicas": 3}, status={"allocations": 1}).ready()
    taken |= set(running.ready().ports.values())

    chaos.inject(Kill(Leader("controller"))).heal()

    drawn = pool.draw(6, containerPort=7654)[1]
    before = agones.metrics().settled()
    agones.allocate_at_once(fleet, clients=2)
    fleet.shows(status={"allocatedReplicas": 3})
    after = agones.metrics().settled()

    assert drawn == pool.numbers - taken
    ready = [each.value("agones_gameservers_count", type="Ready", fleet_name=fleet.name) for each in (before, after)]
    assert ready == [2, 0]
