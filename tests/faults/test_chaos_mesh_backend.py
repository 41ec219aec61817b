"""What Chaos Mesh is asked for, and what is taken as its proof."""

from unittest.mock import Mock

import pytest
from fault_rig import be_patient, pod
from fault_rig import rig as rig

from agonize.cluster.commands import CommandFailed
from agonize.cluster.kube import PODS, ApiError
from agonize.cluster.undo import UndoLog
from agonize.errors import BadInput, Inconclusive, Unsupported
from agonize.faults import Component, CpuPressure, Delay, Delete, GameOf, Kill, Partition, Pause, SidecarOf
from agonize.history.events import FaultBegun, FaultLanded
from agonize.install.chaos_mesh import has_chaos_mesh, resolve_chaos_mesh

COLLECTIONS = "/apis/chaos-mesh.org/v1alpha1/namespaces/test/"
PARTS = ("controller-manager", "chaos-daemon")


def injected(name):
    return {"id": name, "phase": "Injected", "injectedCount": 1}


def show_parts(rig, *parts):
    metadata = [
        {"name": part, "uid": part, "resourceVersion": "1", "labels": {"app.kubernetes.io/component": part}}
        for part in parts
    ]
    rig.api.answers["GET", PODS.path()] = {"items": [pod(each, ["main"]) for each in metadata]}


class Mesh:
    """Unless it is given `records`, it reaches every Pod that is selected."""

    def __init__(self, rig):
        self.records, self.effect, self.made = None, lambda: None, []
        self._rig = rig
        rig.installation.chaos_mesh = True
        show_parts(rig, *PARTS)
        for plural in ("podchaos", "networkchaos", "stresschaos"):
            rig.api.answers["POST", COLLECTIONS + plural] = lambda body, plural=plural: self.create(plural, body)

    @property
    def left(self):
        return [path for path in self._rig.api.objects if path.startswith(COLLECTIONS)]

    def create(self, plural, manifest):
        if manifest["metadata"]["name"] == "agonize-probe":  # the dry run
            return
        self.made.append((plural, manifest))
        selected = manifest["spec"]["selector"]["pods"].items()
        reached = [injected(f"{namespace}/{name}") for namespace, names in selected for name in names]
        status = {
            "conditions": [{"type": each, "status": "True"} for each in ("Selected", "AllInjected")],
            "experiment": {"containerRecords": reached if self.records is None else self.records or None},
        }
        metadata = manifest["metadata"] | {"finalizers": ["chaos-mesh/records"]}
        self._rig.api.objects[f"{COLLECTIONS}{plural}/{metadata['name']}"] = {"metadata": metadata, "status": status}
        self.effect()


@pytest.fixture
def mesh(rig):
    return Mesh(rig)


@pytest.mark.parametrize(
    ("make", "kind", "spec"),
    [
        (Kill, "PodChaos", {"action": "container-kill", "containerNames": ["game"]}),
        (
            Partition,
            "NetworkChaos",
            {"action": "partition", "direction": "to", "externalTargets": ["192.0.2.1"], "duration": "1800s"},
        ),
        (
            lambda target: Delay(target, 0.25),
            "NetworkChaos",
            {"action": "delay", "delay": {"latency": "250ms"}, "duration": "1800s"},
        ),
        (
            lambda target: CpuPressure(target, 3),
            "StressChaos",
            {"stressors": {"cpu": {"workers": 3}}, "containerNames": ["game"], "duration": "1800s"},
        ),
    ],
)
def test_each_fault_is_one_resource_that_goes_with_it_even_on_an_existing_cluster(rig, mesh, make, kind, spec):
    rig.cluster.owned = False
    rig.server("bystander")
    mesh.effect = lambda: make is Kill and rig.kill("a", "game")

    rig.chaos().inject(make(GameOf(rig.server("a")))).heal()

    [(plural, manifest)] = mesh.made
    assert (manifest["apiVersion"], manifest["kind"], plural) == ("chaos-mesh.org/v1alpha1", kind, kind.lower())
    assert manifest["spec"] == spec | {"mode": "all", "selector": {"pods": {"test": ["a"]}}}
    assert [each["via"] for each in rig.workspace.findings.faults] == ["chaos-mesh"]
    assert (mesh.left, rig.cluster.commands) == ([], [])


def test_selector_names_exactly_the_victims_in_their_own_namespace(rig, mesh):
    rig.component("controller", "bystander")
    rig.component("allocator", "a", "b")

    rig.chaos().inject(CpuPressure(Component("allocator")))

    assert mesh.made[0][1]["spec"]["selector"] == {"pods": {"agones-system": ["a", "b"]}}
    assert [each.name for each in rig.events(FaultBegun)[0].victims] == ["a", "b"]
    assert rig.events(FaultLanded)[0].proof.endswith("has reached agones-system/a, agones-system/b")


@pytest.mark.parametrize("make", [Kill, CpuPressure])
def test_init_container_which_it_cannot_select_is_left_to_the_native_back_end(rig, mesh, make):
    server = rig.server("a", initContainers=[{"name": "agones-gameserver-sidecar"}])
    fault = make(SidecarOf(server))
    fault.site = rig.site

    fault.choose()
    assert fault.via == "native"

    rig.cluster.owned = False
    with pytest.raises(Unsupported, match="cannot select an init container"):
        rig.chaos().inject(make(SidecarOf(server)))


def test_resource_aimed_at_agones_is_removed_by_whoever_comes_after_a_crash(rig, mesh):
    rig.component("allocator", "a")
    rig.chaos().inject(Partition(Component("allocator")))

    assert UndoLog(rig.cluster).play()
    assert (mesh.left, rig.cluster.restarted) == ([], [])


def test_what_chaos_mesh_lacks_is_done_natively(rig, mesh):
    rig.cluster.tasks["a-game"] = ("node-1", 7)
    rig.cluster.shell = lambda command: "7 (a (game)) T 1"

    rig.chaos().inject(Pause(GameOf(rig.server("a")))).heal()

    assert [word for _, line in rig.cluster.commands for word in line.split() if "SIG" in word] == [
        "--signal=SIGSTOP",
        "--signal=SIGCONT",
    ]
    assert (mesh.made, rig.events(FaultBegun)[0].via) == ([], "native")


@pytest.mark.parametrize(
    ("records", "complaint"),
    [
        ([], "has reached 0 Pods$"),
        ([injected("a")], "has reached 1 Pods$"),
        ([injected(name) | {"injectedCount": 0} for name in "ab"], "has reached 0 Pods$"),
        (
            [injected("a"), {"id": "b", "phase": "Not Injected", "events": [{"message": "old"}, {"message": "no tc"}]}],
            "has reached 1 Pods: no tc$",
        ),
    ],
)
def test_true_conditions_are_no_proof_without_a_record_of_every_victim(rig, mesh, records, complaint):
    rig.component("allocator", "a", "b")
    mesh.records = records

    with pytest.raises(Inconclusive, match=rf"did not land: StressChaos test/agonize-\w+ {complaint}"):
        rig.chaos().inject(CpuPressure(Component("allocator")))

    assert mesh.left == []


@pytest.mark.parametrize(("make", "complaint"), [(Kill, "as killed"), (Delete, "a is not being deleted")])
def test_its_word_alone_does_not_prove_a_kill_or_a_deletion(rig, mesh, make, complaint):
    with pytest.raises(Inconclusive, match=complaint):
        rig.chaos().inject(make(GameOf(rig.server("a"))))


def test_refusal_by_its_webhook_is_reported(rig, mesh):
    rig.api.answers["POST", COLLECTIONS + "stresschaos"] = ApiError(400, "the webhook denied it")

    with pytest.raises(Inconclusive, match="did not land: 400: the webhook denied it"):
        rig.chaos().inject(CpuPressure(GameOf(rig.server("a"))))


def test_creation_whose_reply_was_lost_is_not_a_failure(rig, mesh, monkeypatch):
    be_patient(monkeypatch)

    def create(manifest):
        if mesh.made:
            raise ApiError(409, "it exists")
        mesh.create("stresschaos", manifest)
        raise ApiError(0, "reset")

    rig.api.answers["POST", COLLECTIONS + "stresschaos"] = create

    rig.chaos().inject(CpuPressure(GameOf(rig.server("a")))).heal()

    assert (len(mesh.made), mesh.left) == (1, [])


def test_resource_stuck_on_its_finalizer_is_reported_by_name(rig, mesh, monkeypatch):
    monkeypatch.setattr("agonize.faults.course.UNDO_LIMIT", 0.02)
    injection = rig.chaos().inject(Partition(GameOf(rig.server("a"))))
    name = mesh.made[0][1]["metadata"]["name"]
    rig.api.answers["DELETE", name] = {}

    with pytest.raises(Inconclusive, match=f"NetworkChaos test/{name} is stuck on its finalizer chaos-mesh/records"):
        injection.heal()


def test_pod_of_agones_that_a_stuck_resource_holds_is_replaced_before_the_next_test(rig, mesh, monkeypatch):
    monkeypatch.setattr("agonize.faults.course.UNDO_LIMIT", 0.02)
    rig.component("allocator", "a")
    injection = rig.chaos().inject(Partition(Component("allocator")))
    rig.api.answers["DELETE", mesh.made[0][1]["metadata"]["name"]] = {}
    with pytest.raises(Inconclusive):
        injection.heal()

    UndoLog(rig.cluster).play()

    assert rig.api.writes[-1][:2] == ("DELETE", PODS.path("agones-system", "a"))


@pytest.mark.parametrize(("force", "grace"), [(False, 45), (True, 0)])
def test_graceful_deletion_gives_the_pods_own_grace_period_and_a_forced_one_none(rig, mesh, force, grace):
    mesh.effect = lambda: rig.remove_pod("a")

    rig.chaos().inject(Delete(GameOf(rig.server("a", terminationGracePeriodSeconds=45)), force=force)).heal()

    [(plural, manifest)] = mesh.made
    assert (plural, manifest["spec"]["action"], manifest["spec"]["gracePeriod"]) == ("podchaos", "pod-kill", grace)


def test_delay_without_netem_skips_before_a_resource_can_get_stuck(rig, mesh):
    rig.cluster.shell = Mock(side_effect=CommandFailed(["tc"], "Specified qdisc kind is unknown."))

    with pytest.raises(Unsupported, match="needs netem"):
        rig.chaos().inject(Delay(GameOf(rig.server("a")), 1))

    assert mesh.made == []


@pytest.mark.parametrize(("parts", "found"), [((), False), (PARTS[:1], False), (PARTS, True)])
def test_cluster_has_it_only_with_both_its_parts(rig, parts, found):
    show_parts(rig, *parts)

    assert has_chaos_mesh(rig.api) == found


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (None, "There is no chart at {}. Give --chaos-mesh a release"),
        ({}, "{} is no Helm chart: it has no Chart.yaml. Give --chaos-mesh a release"),
        ({"helm/chaos-mesh/Chart.yaml": ""}, "{0} is no Helm chart: it has no Chart.yaml. Try --chaos-mesh {0}/helm/"),
        ({"Chart.yaml": "name: agones\nversion: 1.60.0"}, "{} is the chart of agones. Give --chaos-mesh a release"),
    ],
    ids=["missing", "empty", "source-tree", "another-chart"],
)
def test_what_is_not_its_chart_is_refused_before_helm_is_needed(tmp_path, monkeypatch, files, message):
    monkeypatch.setattr("agonize.install.chaos_mesh.helm", lambda *_, **__: pytest.fail("Helm was run"))
    folder = tmp_path / "chart"
    if files is not None:
        folder.mkdir()
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    with pytest.raises(BadInput) as refusal:
        resolve_chaos_mesh(str(folder), Mock())

    assert str(refusal.value).startswith(message.format(folder))
