"""Whichever controller comes next finishes what the last one began."""

import pytest

from agonize import ApiError, Arrivals
from agonize.faults import Delete, GameOf, Kill, Leader, Partition, Pause, Quota, Replica, ScaleToZero, enters, new_set

pytestmark = [pytest.mark.alone, pytest.mark.disruptive]
under_load = pytest.mark.usefixtures("other_players")


@pytest.mark.replicated
@pytest.mark.component("fleets", "ports")
@under_load
def test_leader_killed_in_mid_scale(agones, chaos):
    fleet = agones.fleet(replicas=1).ready()
    match = agones.allocate(fleet)
    kill = chaos.aim(Kill(Leader("controller")), when=enters("Starting", servers=2))

    fleet.scale(8)
    kill.landed()

    assert len(fleet.settled().servers("Ready")) == 7
    assert match.server.game.echo("still here") == "still here"


@pytest.mark.simulated
@pytest.mark.replicated
@pytest.mark.component("fleets", "ports", "allocation")
def test_leader_killed_while_the_whole_level_scales(agones, stress, chaos):
    size = 10 * stress.level
    fleets = [agones.fleet(replicas=2).ready() for _ in range(10)]
    load = stress.load(None, Arrivals.poisson(2, seconds=3600), match_length=2)
    kill = chaos.aim(Kill(Leader("controller")), when=enters("Starting", servers=5 * size))

    for fleet in fleets:
        fleet.scale(size)
    fleets[0].reaches(size)
    kill.landed()

    assert load.stop().outcomes()["allocated"] > 0
    assert [len(fleet.settled().servers("Ready")) for fleet in fleets] == [size] * 10


@pytest.mark.replicated
@pytest.mark.component("fleets")
@under_load
def test_leader_killed_in_mid_rollout(agones, chaos):
    fleet = agones.fleet(replicas=4).ready()
    match = agones.allocate(fleet)
    kill = chaos.aim(Kill(Leader("controller")), when=new_set)

    fleet.roll_out(labels={"version": "2"})
    kill.landed()

    fleet.settled().has(4 if agones.gates.get("RollingUpdateSurge") else 3, "Ready", labels={"version": "2"})
    assert fleet.servers("Allocated") == [match.server]


@pytest.mark.replicated
@pytest.mark.parametrize("fault", [Delete, Pause, Partition])
@pytest.mark.component("gameservers", "fleets")
@under_load
def test_standby_takes_over(agones, chaos, fault):
    """A leader that was only silent comes back believing that it still leads."""
    fleet = agones.fleet(replicas=2).ready()

    with chaos.inject(fault(Leader("controller"))):
        fleet.scale(4).ready()

    assert len(fleet.settled().servers()) == 4


@pytest.mark.replicated
@pytest.mark.component("gameservers", "fleets")
@under_load
def test_servers_are_created_while_an_extensions_pod_goes(agones, chaos):
    with chaos.inject(Delete(Replica("extensions"))):
        assert agones.allocate(agones.server().ready())

    assert agones.allocate(agones.server().ready())


@pytest.mark.component("gameservers")
@under_load
def test_pods_deleted_while_no_controller_runs(agones, chaos):
    fleet = agones.fleet(replicas=3).ready()
    match = agones.allocate(fleet).server
    lost, spared = fleet.servers("Ready")

    with chaos.inject(ScaleToZero("controller")):
        chaos.inject(Delete(GameOf(match), force=True)).heal()
        chaos.inject(Delete(GameOf(lost))).heal()
        assert (match.state, lost.state) == ("Allocated", "Ready")

    match.gone()
    lost.gone()
    assert spared in fleet.settled().servers("Ready")


@pytest.mark.component("fleets")
@under_load
def test_fleet_grows_once_a_quota_is_lifted(agones, chaos):
    fleet = agones.fleet(replicas=1).ready()

    with chaos.inject(Quota()):
        match = agones.allocate(fleet.scale(3))
        match.server.stays("Allocated", seconds=2)  # while the controller tries, and is refused
        assert fleet.servers() == [match.server]

    assert len(fleet.settled().servers()) == 3


@pytest.mark.component("fleets")
@pytest.mark.known_fault("overflow-crashes-controller")
def test_overflow_crashes_controller(agones):
    """Each match that ends makes the set write its status, which the next has already outdated."""
    marks = {"labels": {"surplus": "yes"}}
    fleet = agones.fleet(replicas=80, fleet_spec={"allocationOverflow": marks}, development="127.0.1.1").ready()
    agones.allocate_at_once(fleet, clients=80)
    matches = fleet.scale(0).has(80, "Allocated", **marks)

    for server in matches:
        server.stays("Allocated", seconds=0.01).patch({"status": {"state": "Shutdown"}})

    fleet.scale(1).ready(timeout=120)


@pytest.mark.gates(ScheduledAutoscaler=True)
@pytest.mark.component("autoscalers")
@pytest.mark.known_fault("empty-chain-crashes-controller")
def test_empty_chain_crashes_controller(agones):
    fleet = agones.fleet(replicas=1, development="127.0.1.1").ready()
    autoscaler = agones.autoscaler(fleet, {"type": "Chain", "chain": []})

    agones.pause(3)  # for a few syncs

    autoscaler.patch({"spec": {"policy": {"type": "Buffer", "buffer": {"bufferSize": 2, "maxReplicas": 2}}}})
    fleet.has(2, "Ready", timeout=120)


@pytest.mark.component("fleets")
@pytest.mark.known_fault("strategy-edit-panics-webhook")
def test_strategy_edit_panics_webhook(agones):
    fleet = agones.fleet(replicas=0, fleet_spec={"strategy": {"type": "Recreate"}}, development="127.0.1.1")

    try:
        fleet.patch({"spec": {"strategy": {"type": "RollingUpdate"}}})
    except ApiError as error:
        if "failed calling webhook" not in error.message:
            raise
        agones.saw_known_fault("the webhook hung up on the edit")

    agones.pause(2)  # for the run to read the panic in its log
