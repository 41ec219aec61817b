"""Whatever only a studio's own cluster has: storage, hardware, room, its calendar and its Helm values."""

from fractions import Fraction

import pytest
import yaml
from studio import allocation, autoscaler, buffer, core, fleet, manifests, quota

from agonize.history.pod_spec import TAP_CONTAINER
from agonize.install.helm_settings import set_option
from agonize.load.messages import PLACEHOLDER
from agonize.rehearse.fitting import Fit, fitted, images_of
from agonize.rehearse.fitting.policies import inactive_schedules
from agonize.rehearse.fitting.quantities import parsed
from agonize.rehearse.fitting.requests import Room, shares_that_fit
from agonize.rehearse.fitting.values import fitted_values
from agonize.rehearse.traffic import _for_distinct_players
from agonize.settings import Settings

BUILTIN = Fit(builtin_image="python")
FREE = {"cpu": Fraction(2), "memory": Fraction(8 << 30), "ephemeral-storage": Fraction(8 << 30)}
ROOM = Room(FREE, FREE, 110, dict.fromkeys(FREE, Fraction(0)) | {"cpu": Fraction(3, 100)})


def pod_of(result):
    return result.manifests.template["spec"]["template"]["spec"]


def test_storage_becomes_an_empty_folder_but_an_existing_cluster_lacks_only_the_claim(tmp_path):
    volumes = [{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}, {"name": "b", "hostPath": {"path": "/"}}]
    given = manifests(tmp_path, fleet(pod={"volumes": volumes}))

    ours, theirs = fitted(given, Fit()), fitted(given, Fit(own_cluster=False))

    assert pod_of(ours)["volumes"] == [{"name": name, "emptyDir": {}} for name in "ab"]
    assert pod_of(theirs)["volumes"] == [{"name": "a", "emptyDir": {}}, volumes[1]]
    assert (len(ours.changes), len(theirs.changes)) == (2, 1)


def test_hardware_and_port_ranges_that_are_not_here_are_dropped(tmp_path):
    found = fleet(container={"resources": {"limits": {"vendor.example/gpu": 1, "cpu": 1}}})
    found["spec"]["template"]["spec"]["ports"][0]["range"] = "europe"

    result = fitted(manifests(tmp_path, found), Fit(port_ranges=["default"]))

    assert pod_of(result)["containers"][0]["resources"] == {"limits": {"cpu": 1}}
    assert ("range" in result.manifests.template["spec"]["ports"][0], len(result.changes)) == (False, 2)


def test_the_builtin_game_needs_no_tag_of_their_image_and_none_of_their_secrets(tmp_path):
    starters = [{"name": "unpack", "image": "studio.invalid/arena:tools"}, {"name": "other", "image": "busybox"}]
    sources = [{"secretRef": {"name": "vault"}}, {"configMapRef": {"name": "maps"}}]
    theirs = fleet(pod={"initContainers": starters}, container={"envFrom": sources})
    given = manifests(tmp_path, theirs, core("ConfigMap", "maps"))

    pod = pod_of(fitted(given, BUILTIN))

    assert [each["image"] for each in pod["initContainers"]] == ["python", "busybox"]
    assert images_of(given, builtin=True) == ["busybox"]
    assert pod["containers"][0]["envFrom"] == [{"secretRef": {"name": "vault", "optional": True}}, sources[1]]


@pytest.mark.parametrize("how", ["requests", "limits", "LimitRange"])
def test_requests_shrink_to_the_machine_and_the_quota_holds_as_many_pods_as_before(tmp_path, how):
    limits = [core("LimitRange", "usual", spec={"limits": [{"type": "Container", "default": {"cpu": 2}}]})]
    theirs = [fleet(6), *limits] if how == "LimitRange" else [fleet(6, container={"resources": {how: {"cpu": 2}}})]
    given = manifests(tmp_path, *theirs, quota(**{"requests.cpu": "10.5"}))

    result = fitted(given, Fit(builtin_image="python", shares=shares_that_fit([given], ROOM), room=ROOM))

    *ranges, limited = (each.body["spec"] for each in result.manifests.supporting)
    own = (
        ranges[0]["limits"][0]["defaultRequest"] if ranges else pod_of(result)["containers"][0]["resources"]["requests"]
    )
    each = parsed(own["cpu"]) + ROOM.sidecar["cpu"]
    assert (12 * each <= FREE["cpu"], parsed(limited["hard"]["requests.cpu"]) // each) == (True, 5)


def test_requests_that_fit_stay(tmp_path):
    given = manifests(tmp_path, fleet(6, container={"resources": {"requests": {"cpu": "20m"}}}))

    assert shares_that_fit([given], ROOM) == {}


def test_a_schedule_is_named_until_it_is_activated_and_then_sets_the_size(tmp_path):
    def entry(name, **between):
        return {"id": name, "type": "Schedule", "schedule": {"between": between, "policy": buffer(5, 80, 90)}}

    chain = [entry("launch", start="2998-01-01T00:00:00Z"), entry("beta", end="2001-01-01T00:00:00Z"), buffer(1, 2, 9)]
    given = manifests(tmp_path, fleet(4), autoscaler({"type": "Chain", "chain": chain}))

    usual, active = (fitted(given, Fit(activate=each)).manifests for each in ([], ["launch"]))

    assert (inactive_schedules(usual), inactive_schedules(active)) == (["launch", "beta"], ["beta"])
    assert [each.fleet.body["spec"]["replicas"] for each in (usual, active)] == [4, 80]
    assert "2001" not in str(usual.autoscalers[0].body)


def test_the_tap_starts_first_and_listens_on_their_ports(tmp_path):
    theirs = fleet(server={"sdkServer": {"grpcPort": 1234}}, pod={"initContainers": [{"name": "unpack"}]})

    tap, _ = pod_of(fitted(manifests(tmp_path, theirs), Fit(tap_image="python")))["initContainers"]

    assert (tap["name"], tap["args"]) == (TAP_CONTAINER, ["1234", "9358"])


def test_each_request_is_another_player():
    spec = allocation(selectors=[{"lists": {"l": {"containsValue": "me"}}}], lists={"l": {"addValues": ["me"]}})["spec"]

    assert str(_for_distinct_players(spec)) == str(spec).replace("'me'", f"'me-{PLACEHOLDER}'")


def test_values_that_need_their_cluster_are_overruled_in_files_and_in_options(tmp_path):
    controller = {
        "affinity": {"nodeAffinity": {"a": [1]}},
        "nodeSelector": {},
        "resources": {"limits": {"memory": "9Gi"}},
    }
    file = tmp_path / "values.yaml"
    file.write_text(yaml.safe_dump({"agones": {"controller": controller, "requireDedicatedNodes": True}}))
    given = Settings().replace(values=(str(file),), set=("agones.ping.nodeSelector.pool=x,gameservers.minPort=1",))

    settings, changes = fitted_values(given)

    assert list(map(set_option, settings.set)) == [
        "--set=gameservers.minPort=1",
        "--set-json=agones.controller.affinity={}",
        "--set=agones.controller.resources.requests.memory=256Mi",
        "--set=agones.requireDedicatedNodes=false",
        "--set-json=agones.ping.nodeSelector={}",
    ]
    assert len(changes) == 4


def test_every_document_of_a_values_file_counts(tmp_path):
    (file := tmp_path / "values.yaml").write_text("other: 1\n---\nagones: {requireDedicatedNodes: true}\n---\n")

    assert fitted_values(Settings().replace(values=(str(file),)))[0].set == ("agones.requireDedicatedNodes=false",)
