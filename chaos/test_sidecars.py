"""A sidecar that dies or is cut off costs its game only what it had yet to write."""

import pytest

from agonize.faults import CpuPressure, Delay, Delete, Evict, GameOf, Kill, LoseReplies, Partition, Pause, SidecarOf

pytestmark = [pytest.mark.pods(1), pytest.mark.component("sdk")]

either_sidecar = pytest.mark.parametrize(
    "mode",
    [
        pytest.param(mode, marks=pytest.mark.gates(SidecarContainers=on))
        for mode, on in (("init", True), ("ordinary", False))
    ],
)
beside_other_matches = pytest.mark.usefixtures("other_players")
queues_writes = pytest.mark.needs("queued-writes")
# The sidecar answers the game's liveness probe, so the kubelet kills a game whose sidecar is away for longer.
PATIENT = {"periodSeconds": 5, "failureThreshold": 20}


@either_sidecar
@pytest.mark.component("gameservers")
@pytest.mark.pods(4)
@beside_other_matches
def test_killed_before_ready(agones, chaos, mode):
    server = agones.server(never_ready=True).listening()

    chaos.inject(Kill(SidecarOf(server))).heal()

    server.game.ready()
    assert agones.allocate(server.ready()).server == server


@either_sidecar
@pytest.mark.component("gameservers")
@pytest.mark.pods(4)
@beside_other_matches
def test_killed_when_ready(agones, chaos, mode):
    server = agones.server().ready()

    chaos.inject(Kill(SidecarOf(server))).heal()

    assert agones.allocate(server).server.game.echo("hello") == "hello"


@either_sidecar
@pytest.mark.pods(4)
@beside_other_matches
def test_reserve_expires_although_its_timer_was_killed(agones, chaos, mode):
    server = agones.server().ready()
    server.game.reserve(15)

    chaos.inject(Kill(SidecarOf(server.becomes("Reserved"))))

    assert server.state == "Reserved"
    server.ready()


@either_sidecar
def test_match_goes_on_and_can_end(agones, chaos, busy_match, mode):
    server = busy_match(agones.server())

    with chaos.inject(Kill(SidecarOf(server))):
        assert server.game.echo("still here") == "still here"

    assert server.state == "Allocated"
    server.game.shutdown()
    server.gone()


@queues_writes
@either_sidecar
def test_killed_with_writes_pending(agones, chaos, busy_match, mode):
    server = busy_match(agones.server(health=PATIENT))
    keys = ["map", "mode", "round"]

    # Cut off, it holds what it has acknowledged for as long as the kill may take.
    with chaos.inject(Partition(SidecarOf(server))):
        for key in keys:
            server.game.set_label(key, "before")
        kill = chaos.inject(Kill(SidecarOf(server)))
    kill.heal()
    server.game.set_label("later", "after")

    server.shows(labels={"agones.dev/sdk-later": "after"})
    agones.measure("lost_writes", sum(f"agones.dev/sdk-{key}" not in server.labels for key in keys), "writes")
    assert server.state == "Allocated"


@either_sidecar
@pytest.mark.component("gameservers")
def test_killed_again_and_again(agones, chaos, busy_match, mode):
    server = busy_match(agones.server(health=PATIENT))

    for _ in range(3):  # the kubelet waits 10 s before the second restart, and 20 s before the third
        with chaos.inject(Kill(SidecarOf(server))):
            assert server.game.echo("still here") == "still here"

    server.game.set_label("survived", "true")
    server.shows(labels={"agones.dev/sdk-survived": "true"}, status={"state": "Allocated"})


def test_short_pause_costs_no_match(agones, chaos, busy_match):
    server = busy_match(agones.server())

    with chaos.inject(Pause(SidecarOf(server))):
        assert server.stays("Allocated", seconds=4).game.echo("still here") == "still here"

    server.stays("Allocated", seconds=5)


@queues_writes
@either_sidecar
@pytest.mark.parametrize(
    "fault", [Partition, CpuPressure, lambda target: Delay(target, 0.3)], ids=["partition", "cpu", "delay"]
)
def test_write_gets_through_in_the_end(agones, chaos, busy_match, fault, mode):
    server = busy_match(agones.server())

    with chaos.inject(fault(SidecarOf(server))):
        server.game.set_label("score", "1")

    server.shows(labels={"agones.dev/sdk-score": "1"}, status={"state": "Allocated"})


@queues_writes
def test_label_survives_a_lost_reply(agones, chaos):
    """With no load: the sidecar hears of no other write meanwhile, so after one its own would all be refused."""
    server = agones.allocate(agones.server().ready()).server

    with chaos.inject(LoseReplies(SidecarOf(server))):
        server.game.set_label("round", "1")
        server.shows(labels={"agones.dev/sdk-round": "1"})
    server.game.set_label("round", "2")

    server.shows(labels={"agones.dev/sdk-round": "2"})


@pytest.mark.pods(2)
@pytest.mark.parametrize(
    "fault",
    [Kill, Pause, Delete, lambda target: Delete(target, force=True), Evict],
    ids=["killed", "paused", "deleted", "force-deleted", "evicted"],
)
@pytest.mark.component("gameservers", "fleets")
def test_fleet_replaces_a_lost_game(agones, chaos, busy_match, fault):
    health = {"initialDelaySeconds": 1, "periodSeconds": 2}
    fleet = agones.fleet(replicas=1, health=health, spec={"eviction": {"safe": "Always"}})
    server = busy_match(fleet)

    with chaos.inject(fault(GameOf(server))):
        server.gone()

    assert agones.allocate(fleet.ready()).server != server
