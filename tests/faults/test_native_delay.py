"""Network delay by the native back end, on a node that is pretended because many kernels have no netem."""

import pytest
from fault_rig import rig as rig

from agonize.cluster.commands import CommandFailed
from agonize.errors import Inconclusive, Unsupported
from agonize.faults import Component, Delay, GameOf
from agonize.history.events import FaultHealed, FaultLanded

PROBE = "unshare --net tc qdisc add dev lo root netem"


class Tc:
    """Which networks have a netem queue, by the process that is entered."""

    def __init__(self):
        self.delayed, self.refuses, self.ignores = set(), (), ()

    def __call__(self, command):
        network, verb = command.split()[1], command.partition("qdisc ")[2].split()[0]
        if any(each in command for each in self.refuses):
            raise CommandFailed(["tc"], "Specified qdisc kind is unknown.")
        if command == PROBE or verb in self.ignores:
            return ""
        if verb == "show":
            return f"qdisc {'netem 8001' if network in self.delayed else 'noqueue 0'}: root refcnt 2\n"
        (self.delayed.add if verb == "add" else self.delayed.remove)(network)
        return ""


@pytest.fixture
def tc(rig):
    rig.cluster.shell = Tc()
    return rig.cluster.shell


def changes(rig):
    return [(node, command) for node, command in rig.cluster.commands if " show " not in command]


def test_queue_is_added_in_the_pods_own_network_and_removed_again(rig, tc):
    rig.server("bystander", nodeName="node-2")
    server = rig.server("a", nodeName="node-2")

    with rig.chaos().inject(Delay(GameOf(server), 0.25)):
        assert tc.delayed == {"--target=101"}

    assert changes(rig) == [
        ("node-2", PROBE),
        ("node-2", "nsenter --target=101 --net -- tc qdisc add dev eth0 root netem delay 250ms"),
        ("node-2", "nsenter --target=101 --net -- tc qdisc delete dev eth0 root"),
    ]
    assert rig.events(FaultLanded)[0].proof == "its packets leave through a netem queue of 250ms"


def test_kernel_without_netem_skips_with_its_complaint(rig, tc):
    tc.refuses = ["netem"]

    with pytest.raises(Unsupported, match="needs netem in the kernel: Specified qdisc kind is unknown"):
        rig.chaos().inject(Delay(GameOf(rig.server("a")), 1))

    assert changes(rig) == [("node-1", PROBE)]


def test_queue_that_does_not_show_has_not_landed(rig, tc):
    tc.ignores = ["add"]

    with pytest.raises(Inconclusive, match="did not land: its network has no netem queue"):
        rig.chaos().inject(Delay(GameOf(rig.server("a")), 1))


def test_delay_that_fails_at_the_second_replica_is_taken_off_the_first(rig, tc):
    rig.component("allocator", "a", "b")
    tc.refuses = ["--target=101 --net -- tc qdisc add"]

    with pytest.raises(Inconclusive, match="did not land: tc failed"):
        rig.chaos().inject(Delay(Component("allocator"), 1))
    rig.end_the_test()

    assert changes(rig)[-1] == ("node-1", "nsenter --target=100 --net -- tc qdisc delete dev eth0 root")
    assert (tc.delayed, rig.events(FaultHealed)[0].healed) == (set(), True)


def test_process_that_took_the_number_of_an_ended_pod_is_left_alone(rig, tc):
    injection = rig.chaos().inject(Delay(GameOf(rig.server("a")), 1))
    rig.remove_pod("a")
    rig.cluster.tasks = {"somebody-else": rig.cluster.tasks["pod-a-sandbox"]}
    rig.cluster.commands.clear()

    injection.heal()

    assert rig.cluster.commands == []
