"""What a fault is aimed at, and what it refuses to be aimed at."""

import pytest
from fault_rig import HOME
from fault_rig import rig as rig

from agonize import faults
from agonize.cluster.kube import ApiError
from agonize.cluster.undo import UndoLog
from agonize.errors import Inconclusive
from agonize.faults import Component, GameOf, Leader, NotYet, Replica, SidecarOf, Unsupported
from agonize.history.events import FaultBegun, FaultHealed, FaultLanded, Victim

NETWORK_FAULTS = [faults.Partition, faults.LoseReplies, lambda target: faults.Delay(target, 1)]
NODE_FAULTS = [faults.DrainNode, faults.PauseNode, faults.KillNode, faults.RestartNode]


def pods_of(target, rig):
    return [each.pod.metadata.name for each in target.find(rig.site)]


def untouched(rig):
    return not (rig.api.writes or rig.cluster.commands or rig.cluster.restarted or rig.events(FaultBegun))


@pytest.mark.parametrize("make", [Component, Replica, faults.ScaleToZero])
def test_unknown_component_is_refused_with_the_choices(make):
    with pytest.raises(ValueError, match="no component 'controler'; there are controller, extensions"):
        make("controler")


def test_component_without_an_election_has_no_leader_to_name():
    with pytest.raises(ValueError, match="Only the controller and the processor have a leader"):
        Leader("allocator")


@pytest.mark.parametrize(
    ("make", "amount"),
    [*((faults.Delay, each) for each in (0, 61, float("nan"))), *((faults.CpuPressure, each) for each in (0, 65))],
)
def test_amount_out_of_range_is_refused(make, amount):
    with pytest.raises(ValueError, match=f"takes .* to .*, not {amount}"):
        make(Component("controller"), amount)


def test_component_that_is_not_installed_skips(rig):
    with pytest.raises(Unsupported, match="this Agones has no processor"):
        rig.chaos().inject(faults.Kill(Leader("processor")))


def test_leader_is_the_replica_that_logged_the_holders_id_as_its_own(rig):
    rig.component("controller", "a-standby", "b-leader", election=True)
    rig.lease("controller", "1234")
    rig.api.answers["GET", "/a-standby/log"] = b'{"id":"5678"}\n{"identity":"1234","message":"New leader"}\n'
    rig.api.answers["GET", "/b-leader/log"] = b'{"id":"1234"}\n'
    assert pods_of(Leader("controller"), rig) == ["b-leader"]

    rig.lease("controller", "123")
    with pytest.raises(NotYet, match="no log of the controller shows that it holds the lease"):
        pods_of(Leader("controller"), rig)


def test_without_an_election_the_only_replica_leads(rig):
    rig.component("controller", "only")

    assert pods_of(Leader("controller"), rig) == ["only"]


def test_replicas_are_counted_by_name_and_round_again_without_those_that_are_leaving(rig):
    rig.component("extensions", "other")
    *_, leaving = rig.component("allocator", "c", "a", "b")
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    rig.show("system-pod", leaving)

    assert [pods_of(Replica("allocator", number), rig) for number in range(3)] == [["a"], ["c"], ["a"]]
    assert pods_of(Component("allocator"), rig) == ["a", "c"]


def test_container_that_does_not_run_is_waited_for(rig):
    [pod] = rig.component("allocator", "a")
    pod["status"]["containerStatuses"][0]["state"] = {"waiting": {"reason": "CrashLoopBackOff"}}
    rig.show("system-pod", pod)

    with pytest.raises(NotYet, match=r"the allocator in a is not running: .*CrashLoopBackOff"):
        pods_of(Component("allocator"), rig)


def test_victim_names_the_container_and_its_server(rig):
    server = rig.server("a")

    assert [each.victim for target in (SidecarOf, GameOf) for each in target(server).find(rig.site)] == [
        Victim("Pod", "test", "a", "pod-a", "sidecar", "agones-gameserver-sidecar", "gameserver-a"),
        Victim("Pod", "test", "a", "pod-a", "game", "game", "gameserver-a"),
    ]


def test_server_of_another_test_is_refused(rig):
    with pytest.raises(ValueError, match="a belongs to another test"):
        pods_of(GameOf(rig.server("a", namespace="other")), rig)


def test_simulated_server_has_no_container(rig):
    server = rig.server("a")
    rig.workspace.simulated = 10

    with pytest.raises(Unsupported, match="on simulated nodes no container runs"):
        pods_of(GameOf(server), rig)


@pytest.mark.parametrize("make", NODE_FAULTS)
def test_node_that_is_not_the_clusters_is_refused(rig, make):
    with pytest.raises(ValueError, match="no node 'node-9'; there are node-1, node-2"):
        rig.chaos().inject(make("node-9"))

    assert untouched(rig)


@pytest.mark.parametrize("chaos_mesh", [False, True])
@pytest.mark.parametrize("make", NETWORK_FAULTS)
def test_pod_on_its_nodes_network_is_refused_for_network_faults(rig, make, chaos_mesh):
    rig.installation.chaos_mesh = chaos_mesh

    with pytest.raises(Unsupported, match="the sidecar in a shares its node's network"):
        rig.chaos().inject(make(SidecarOf(rig.server("a", hostNetwork=True))))

    assert untouched(rig)


@pytest.mark.parametrize(("exit_code", "lands"), [(137, True), (1, False), (None, False)])
def test_kill_lands_only_if_the_kubelet_shows_sigkill(rig, exit_code, lands):
    rig.cluster.shell = lambda command: exit_code and rig.kill("a", "game", exit_code)
    rig.server("bystander")
    kill = faults.Kill(GameOf(rig.server("a", nodeName="node-2")))

    if lands:
        rig.chaos().inject(kill).heal()
    else:
        with pytest.raises(Inconclusive, match="the kubelet does not show the game in a as killed"):
            rig.chaos().inject(kill)

    assert rig.cluster.commands == [("node-2", "ctr --namespace=k8s.io tasks kill --all --signal=SIGKILL a-game")]


class TestOnAnExistingCluster:
    @pytest.fixture(autouse=True)
    def existing(self, rig):
        rig.cluster.owned = False

    @pytest.mark.parametrize("make", [*NODE_FAULTS, lambda node: faults.RestartApiServer()])
    def test_faults_of_nodes_skip(self, rig, make):
        with pytest.raises(Unsupported, match=r"takes a cluster that agonize made$"):
            rig.chaos().inject(make("node-1"))

        assert untouched(rig)

    @pytest.mark.parametrize("make", [faults.Kill, faults.Pause, faults.CpuPressure, *NETWORK_FAULTS])
    def test_faults_of_containers_skip_and_say_if_chaos_mesh_would_help(self, rig, make):
        with pytest.raises(Unsupported, match="takes a cluster that agonize made") as skip:
            rig.chaos().inject(make(GameOf(rig.server("a"))))

        assert ("Chaos Mesh" in str(skip.value)) == (make not in (faults.Pause, faults.LoseReplies))
        assert untouched(rig)

    def test_own_fault_can_run_nothing_on_a_node(self, rig):
        with pytest.raises(Unsupported, match="a command on a node takes a cluster that agonize made"):
            rig.site.run_on_node("node-1", ["true"])

        assert untouched(rig)

    @pytest.mark.parametrize(("force", "grace", "name"), [(False, None, "delete-game"), (True, 0, "force-delete-game")])
    def test_deletion_hits_that_very_pod(self, rig, force, grace, name):
        rig.api.answers["DELETE", "/pods/a"] = lambda body: rig.remove_pod("a")

        rig.chaos().inject(faults.Delete(GameOf(rig.server("a")), force=force)).heal()

        options = {"gracePeriodSeconds": grace, "preconditions": {"uid": "pod-a"}}
        assert rig.api.writes == [("DELETE", "/api/v1/namespaces/test/pods/a", options)]
        assert rig.workspace.findings.faults == [{"name": name, "via": "native", "landed": True}]

    def test_eviction_lands_when_the_watch_shows_it(self, rig):
        rig.api.answers["POST", "/pods/a/eviction"] = lambda body: rig.remove_pod("a")

        rig.chaos().inject(faults.Evict(GameOf(rig.server("a")))).heal()

        assert [each.proof for each in rig.events(FaultLanded)] == ["the watch shows the deletion of a"]

    def test_eviction_that_a_budget_forbids_does_not_land(self, rig):
        rig.api.answers["POST", "/pods/a/eviction"] = ApiError(429, "budget")

        with pytest.raises(Inconclusive, match="a disruption budget forbids the eviction of a"):
            rig.chaos().inject(faults.Evict(GameOf(rig.server("a"))))

    @pytest.mark.parametrize("by_the_next_run", [False, True])
    def test_component_is_scaled_to_zero_and_back_to_what_it_had(self, rig, by_the_next_run):
        def scale(body):
            if body["spec"]["replicas"]:
                rig.component("allocator", "c", "d")
            else:
                for name in "ab":
                    rig.remove_pod(name, HOME.namespace)

        rig.component("allocator", "a", "b")
        rig.api.answers["PATCH", "/deployments/agones-allocator/scale"] = scale

        injection = rig.chaos().inject(faults.ScaleToZero("allocator"))
        (UndoLog(rig.cluster).play if by_the_next_run else injection.heal)()

        assert [body for _, _, body in rig.api.writes] == [{"spec": {"replicas": 0}}, {"spec": {"replicas": 2}}]

    def test_quota_lands_when_a_server_is_refused_and_is_then_removed(self, rig):
        quotas = "/api/v1/namespaces/test/resourcequotas"

        def count(quota):
            status = dict.fromkeys(("hard", "used"), quota["spec"]["hard"])
            rig.api.objects[f"{quotas}/{quota['metadata']['name']}"] = quota | {"status": status}

        rig.api.answers["POST", quotas] = count
        rig.api.answers["POST", "/gameservers"] = ApiError(403, "exceeded quota")

        rig.chaos().inject(faults.Quota()).heal()

        assert [method for method, _, _ in rig.api.writes] == ["POST", "DELETE"]
        assert not [path for path in rig.api.objects if path.startswith(quotas)]
        assert [each.healed for each in rig.events(FaultHealed)] == [True]
