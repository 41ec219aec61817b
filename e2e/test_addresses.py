"""The address of a GameServer, on nodes whose addresses the test chooses. Nothing runs there, or is sent there."""

import pytest

pytestmark = [
    pytest.mark.component("gameservers"),
    pytest.mark.pods(0),
    pytest.mark.needs("real-agones"),
    # Otherwise Agones waits for a kubelet to report the Pod's address, and its game's container.
    pytest.mark.since("1.58"),
    pytest.mark.gates(SidecarContainers=True),
]

WORST_FIRST = {
    "InternalIP": "127.3.0.1",
    "InternalDNS": "inner.agonize.invalid",
    "ExternalIP": "127.3.0.2",
    "ExternalDNS": "outer.agonize.invalid",
}
ASK_FOR_READY = {"status": {"state": "RequestReady"}}
# Agones looks at an object when it changes, and otherwise only every 30 s.
TOUCH = {"metadata": {"annotations": {"agonize.dev/touched": "true"}}}


def scheduled(agones, node, **options):
    return agones.server(**node.options, **options).becomes("Scheduled")


def test_server_takes_the_best_of_its_nodes_addresses(agones):
    ports = [
        {"name": "game", "containerPort": 7654},
        {"name": "inner", "portPolicy": "None", "containerPort": 7655, "hostPort": 6040},
    ]
    addresses = {"Hostname": "somewhere"}

    for kind, address in WORST_FIRST.items():
        addresses[kind] = address
        server = scheduled(agones, agones.node(**addresses), ports=ports)
        assert (server.address, server.ports["inner"]) == (address, 7655)

    assert agones.metrics().settled().value("agones_nodes_count", empty="false") >= len(WORST_FIRST)


def test_server_that_asks_for_ready_before_it_has_an_address_gets_both(agones):
    node = agones.node(Hostname="somewhere")
    server = agones.server(**node.options).becomes("Starting").stays("Starting", seconds=1)
    server.patch(ASK_FOR_READY).stays("RequestReady", seconds=1)

    node.set_addresses(Hostname="somewhere", InternalIP="127.3.0.1")

    assert (server.ready().address, server.node) == ("127.3.0.1", node.name)


def test_server_follows_its_nodes_address_before_ready_and_is_given_up_after(agones):
    moving, growing = agones.node(InternalIP="127.3.0.1"), agones.node(InternalIP="127.3.0.2")
    early = scheduled(agones, moving)
    ready, playing, steady = (
        scheduled(agones, node).patch(ASK_FOR_READY).ready() for node in (moving, moving, growing)
    )
    agones.allocate(playing)

    growing.set_addresses(ExternalIP="127.3.0.3", InternalIP="127.3.0.2")
    moving.set_addresses(InternalIP="127.3.0.4")
    for server in (steady, early, ready, playing):
        server.pod.patch(TOUCH)

    assert early.shows(status={"address": "127.3.0.4"}).state == "Scheduled"
    assert [server.becomes("Unhealthy").address for server in (ready, playing)] == ["127.3.0.1"] * 2
    assert steady.stays("Ready", seconds=1).address == "127.3.0.2"


def test_server_whose_pod_went_unseen_turns_unhealthy(agones):
    server = scheduled(agones, agones.node(InternalIP="127.3.0.1"))

    # Without this label its deletion passes Agones by, as it would while the controller is down.
    server.pod.patch({"metadata": {"labels": {"agones.dev/role": None}}}).delete().gone()

    server.patch(TOUCH).becomes("Unhealthy")
