import copy

import pytest
from studio import allocation, autoscaler, buffer, core, fleet, manifests, quota

from agonize.cluster.simulated.nodes import placement
from agonize.errors import BadInput
from agonize.history.redact import LAST_APPLIED
from agonize.record.watch import GAME_CONTAINER_LABEL
from agonize.rehearse.fitting import Fit, fitted, images_of
from agonize.scenario.template import revision_of

BUILTIN = Fit(builtin_image="python")
THEIR_NODES = {"nodeSelector": {"pool": "games"}, "affinity": {"nodeAffinity": {"a": 1}, "podAffinity": {"b": 2}}}


def pod_of(result):
    return result.manifests.template["spec"]["template"]["spec"]


def test_a_dump_from_a_cluster_fits_like_the_file_that_it_came_from(tmp_path):
    dump = fleet() | {"status": {"replicas": 40}}
    dump["metadata"] |= {"uid": "1", "resourceVersion": "7", "managedFields": [{}], "annotations": {LAST_APPLIED: "{}"}}

    plain, dumped = (fitted(manifests(tmp_path, each), Fit()) for each in (fleet(), dump))

    assert dumped.manifests.fleet.body == plain.manifests.fleet.body
    assert "namespace" not in plain.manifests.fleet.body["metadata"]
    assert plain.changes == []


def test_what_was_given_is_not_changed(tmp_path):
    given = manifests(tmp_path, fleet(pod=THEIR_NODES), autoscaler(buffer(8, 40, 400)), quota(pods=80))
    before = copy.deepcopy(given)

    fitted(given, Fit(replicas=4, builtin_image="python"))

    assert given == before


def test_only_a_cluster_of_our_own_lacks_their_nodes(tmp_path):
    given = manifests(tmp_path, fleet(pod=THEIR_NODES | {"serviceAccountName": "game"}), core("Service", "web"))

    ours, theirs = fitted(given, Fit()), fitted(given, Fit(own_cluster=False))

    assert (pod_of(ours).keys(), pod_of(ours)["affinity"]) == ({"containers", "affinity"}, {"podAffinity": {"b": 2}})
    assert THEIR_NODES.items() <= pod_of(theirs).items()
    assert ours.changes == [
        "Fleet arena: its Pods use the SDK's service account, not game",
        "Fleet arena: nodeSelector, nodeAffinity removed, since this cluster has other nodes",
        "Left out: 1 Service",
    ]


def test_builtin_game_takes_the_place_of_the_program_and_keeps_the_rest(tmp_path):
    kept = {"env": [{"name": "MAP", "value": "dust"}], "resources": {"limits": {"cpu": 1}}}
    found = fleet(container=kept | {"args": ["-log"], "livenessProbe": {"exec": {}}}, server={"container": "arena"})
    server = found["spec"]["template"]["spec"]
    server["template"]["spec"]["containers"].insert(0, {"name": "logs", "image": "shipper"})
    server["ports"].insert(0, {"name": "metrics", "container": "logs", "containerPort": 9090})
    given = manifests(tmp_path, found)

    result = fitted(given, BUILTIN)

    shipper, game = pod_of(result)["containers"]
    assert (shipper["image"], game["image"], game["args"]) == ("shipper", "python", ["--port=7777", "--udp-only"])
    assert kept.items() <= game.items()
    assert result.manifests.template["spec"]["ports"][0]["name"] == "game"
    assert result.changes == [
        "Fleet arena: the built-in game runs in place of studio.invalid/arena:1, without its livenessProbe",
        "Fleet arena: the game's own port comes first, since commands go to that",
    ]
    assert images_of(given, builtin=True) == ["shipper"]


def test_versions_that_differ_only_in_their_image_still_differ_with_the_builtin_game(tmp_path):
    one, again, two = (fitted(manifests(tmp_path, fleet(image=image)), BUILTIN) for image in ("a:1", "a:1", "a:2"))

    assert revision_of(one.manifests.template) == revision_of(again.manifests.template)
    assert revision_of(one.manifests.template) != revision_of(two.manifests.template)


def test_simulated_pods_keep_their_tolerations(tmp_path):
    given = manifests(tmp_path, fleet(pod={"tolerations": [{"key": "games"}], "nodeSelector": {"pool": "games"}}))

    pod = pod_of(fitted(given, Fit(placement=placement("here"))))

    assert (pod["nodeSelector"], len(pod["tolerations"])) == (placement("here")["nodeSelector"], 2)


def test_replicas_scale_all_that_depends_on_the_size(tmp_path):
    chain = [{"schedule": {"policy": buffer(50, 200, 2000)}}, buffer("10%", 40, 400)]
    hard = {"count/gameservers.agones.dev": 45, "requests.cpu": "25", "limits.memory": "10Gi", "secrets": 20}
    found = fleet(2)
    found["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 5, "maxUnavailable": "25%"}}

    result = fitted(manifests(tmp_path, found, autoscaler({"chain": chain}), quota(**hard)), Fit(replicas=4))

    assert result.changes == [
        "Fleet arena: replicas 2 to 4",
        "Fleet arena: maxSurge 5 to 1",
        "FleetAutoscaler scaler: bufferSize 50 to 5, minReplicas 200 to 20, maxReplicas 2000 to 200, "
        "minReplicas 40 to 4, maxReplicas 400 to 40",
        "ResourceQuota limits: count/gameservers.agones.dev 45 to 5, limits.memory 10Gi to 1073741824, "
        "requests.cpu 25 to 2500m",
    ]
    assert result.manifests.autoscalers[0].body["spec"]["policy"]["chain"][1] == buffer("10%", 4, 40)


def test_a_fleet_starts_at_the_least_that_its_autoscaler_allows(tmp_path):
    policy = {"counter": {"key": "rooms", "bufferSize": 5, "minCapacity": 25, "maxCapacity": 100}}
    given = manifests(tmp_path, fleet(0, server={"counters": {"rooms": {"capacity": 10}}}), autoscaler(policy))

    assert fitted(given, Fit()).manifests.fleet.body["spec"]["replicas"] == 3


@pytest.mark.parametrize(("beside", "replicas"), [([], 6), ([autoscaler(buffer(4, 4, 80))], None)])
def test_new_replicas_scale_as_the_old_did_unless_an_autoscaler_sets_them(tmp_path, beside, replicas):
    old, new = manifests(tmp_path, fleet(40), *beside), manifests(tmp_path, fleet(60, image="a:2"))

    assert fitted(new, Fit(replicas=4), old).manifests.fleet.body["spec"].get("replicas") == replicas


def test_their_allocation_stays_in_the_cluster(tmp_path):
    result = fitted(manifests(tmp_path, fleet(), allocation(multiClusterSetting={"enabled": True})), Fit())

    assert result.manifests.allocation.body["spec"] == {}
    assert "multiClusterSetting removed" in result.changes[0]


@pytest.mark.parametrize(
    ("documents", "complaint"),
    [
        ([fleet(0)], "has no replicas, and no autoscaler gives it a fixed minimum"),
        ([fleet(0), autoscaler({"type": "Webhook", "webhook": {}})], "calls a webhook"),
        ([fleet(), autoscaler({"chain": [{"webhook": {"url": "http://scaler.invalid"}}]})], "calls a webhook"),
        ([fleet(), autoscaler({"wasm": {"from": {}}})], "downloads a Wasm module"),
    ],
)
def test_what_cannot_be_rehearsed_is_refused(tmp_path, documents, complaint):
    with pytest.raises(BadInput, match=complaint):
        fitted(manifests(tmp_path, *documents), Fit())


def test_a_lone_container_is_the_game_whatever_the_spec_names(tmp_path):
    given = manifests(tmp_path, fleet(server={"container": "renamed"}))

    assert pod_of(fitted(given, BUILTIN))["containers"][0]["image"] == "python"
    assert images_of(given, builtin=True) == []


@pytest.mark.parametrize(
    ("pod", "container", "user"),
    [
        ({"runAsNonRoot": True}, {}, 65534),
        ({}, {"runAsNonRoot": True}, 65534),
        ({"runAsUser": 1000}, {"runAsNonRoot": True}, None),
        ({"runAsNonRoot": True}, {"runAsNonRoot": False}, None),
    ],
)
def test_builtin_game_gets_a_user_where_their_image_gave_one(tmp_path, pod, container, user):
    found = fleet(pod={"securityContext": pod}, container={"securityContext": container})

    result = fitted(manifests(tmp_path, found), BUILTIN)

    assert pod_of(result)["containers"][0]["securityContext"].get("runAsUser") == user
    assert ("as user 65534" in result.changes[-1]) == bool(user)


def test_builtin_game_takes_commands_only_on_a_port_of_its_own(tmp_path):
    def fit(*ports):
        found = fleet(server={"ports": [{"container": "logs", "containerPort": 9090}, *ports]})
        result = fitted(manifests(tmp_path, found), BUILTIN)
        labels = result.manifests.template["spec"]["template"].get("metadata", {}).get("labels", {})
        return pod_of(result)["containers"][0]["args"], GAME_CONTAINER_LABEL in labels, result.changes[-1]

    assert fit({"container": "", "containerPort": 7777}) == (
        ["--port=7777", "--udp-only"],
        True,
        "Fleet arena: the game's own port comes first, since commands go to that",
    )
    assert fit() == (
        ["--port=7654", "--udp-only"],
        False,
        "Fleet arena: the game takes no commands, since no port is its own",
    )


def test_only_the_settings_of_a_policys_type_count(tmp_path):
    unused = {"webhook": {"url": ""}, "counter": {"minCapacity": 90_000}, "chain": [buffer(70, 70, 70)]}

    result = fitted(manifests(tmp_path, fleet(0), autoscaler(buffer(2, 4, 8) | unused)), Fit())

    assert result.manifests.fleet.body["spec"]["replicas"] == 4


def test_it_says_that_logs_stay_out_of_a_pods_status(tmp_path):
    result = fitted(manifests(tmp_path, fleet(container={"terminationMessagePolicy": "FallbackToLogsOnError"})), Fit())

    assert "terminationMessagePolicy" not in pod_of(result)["containers"][0]
    assert "terminationMessagePolicy of arena removed" in result.changes[0]
