import pytest
from studio import allocation, autoscaler, buffer, core, fleet, manifests, quota

from agonize.errors import BadInput
from agonize.history.redact import redact_text
from agonize.rehearse.fitting import Fit, fitted
from agonize.rehearse.manifests import require_rollout


def test_it_takes_what_belongs_to_the_fleet_and_leaves_the_rest(tmp_path):
    found = manifests(
        tmp_path,
        *(quota(pods=1), fleet(), fleet(name="lobby"), core("Secret", "keys"), core("Service", "web")),
        *(autoscaler(buffer(1, 1, 2)), autoscaler(buffer(1, 1, 2), "lobby"), core("ConfigMap", "kube-root-ca.crt")),
        name="arena",
    )

    assert list(map(str, found.supporting)) == ["Secret keys", "ResourceQuota limits"]
    assert [each.body["spec"]["fleetName"] for each in found.autoscalers] == ["arena"]
    assert [each.kind for each in found.left_out] == ["Fleet", "Service", "FleetAutoscaler", "ConfigMap"]


@pytest.mark.parametrize(
    ("documents", "complaint"),
    [
        ([], "no Fleet in .*fleet.yaml, which is empty"),
        ([autoscaler({}), core("Pod", "a"), core("Pod", "b")], "only 1 FleetAutoscaler for the Fleet arena, 2 Pods"),
        ([{"replicas": 3}, "prose"], "only 2 documents without a kind"),
        ([fleet() | {"apiVersion": "stable.agones.dev/v1alpha1"}], "1 Fleet whose apiVersion is not agones.dev/v1"),
        ([fleet(), fleet(name="lobby")], r"arena \(.*:1\), lobby \(.*:\d+\). Choose one with --fleet"),
        ([fleet(), allocation(), allocation()], "takes one GameServerAllocation"),
        ([fleet("40")], r"fleet.yaml:1: Fleet arena is wrong: Expected `int`, got `str` - at `spec.replicas`"),
        ([fleet(pod={"containers": {"name": "a"}})], r"at `spec.template.spec.template.spec.containers`"),
        ([fleet(), core("Secret", "keys", stringData={"pin": 1234})], "Secret keys is wrong"),
        ([fleet(pod={"serviceAccountName": {"name": "a"}})], r"got `object` - at .*serviceAccountName"),
        ([fleet() | {"spec": {"replicas": 1}}], "missing required field `template` - at `spec`"),
        ([fleet(), autoscaler({}) | {"spec": {"policy": {}}}], "missing required field `fleetName`"),
        ([fleet(), core("ResourceQuota", "limits")], "missing required field `spec`"),
        ([fleet(), autoscaler({"chain": [buffer(1, "few", 2)]})], r"at `spec.policy.chain\[0\].buffer.minReplicas`"),
        ([fleet(), core("ConfigMap", "maps", metadata={"labels": []})], "got `array` - at `metadata.labels`"),
    ],
)
def test_refusal_says_what_the_file_holds(tmp_path, documents, complaint):
    with pytest.raises(BadInput, match=complaint):
        manifests(tmp_path, *documents)


@pytest.mark.parametrize(("new", "complaint"), [(fleet(50), "same template"), (fleet(name="green"), "the same name")])
def test_what_is_no_rollout_is_refused(tmp_path, new, complaint):
    with pytest.raises(BadInput, match=complaint):
        require_rollout(manifests(tmp_path, fleet()), manifests(tmp_path, new))


def test_a_secrets_values_are_known_in_both_spellings_and_never_shown(tmp_path):
    found = manifests(tmp_path, fleet(), core("Secret", "keys", data={"a": "c3dvcmRmaXNo"}, stringData={"b": "sesame"}))

    found.conceal()

    assert redact_text("c3dvcmRmaXNo swordfish sesame") == "REDACTED REDACTED REDACTED"
    assert "sesame" not in repr(found)


def test_a_dump_of_all_namespaces_gives_only_what_is_beside_the_fleet(tmp_path):
    def within(namespace, found):
        return found | {"metadata": found["metadata"] | {"namespace": namespace}}

    both = [within(each, found) for each in ("production", "staging") for found in (quota(pods=1), autoscaler({}))]

    found = manifests(tmp_path, fleet(), core("Secret", "keys"), *both)

    assert [each.namespace for each in (*found.supporting, *found.autoscalers)] == ["", "production", "production"]
    assert fitted(found, Fit()).changes == [
        "Left out, as not in the Fleet's namespace: 1 ResourceQuota, 1 FleetAutoscaler for the Fleet arena"
    ]
