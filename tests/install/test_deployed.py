"""What the checks are told of an Agones: how large its lists may be, and which gates are really on."""

import json

import pytest

from agonize.cluster.kube import ApiError
from agonize.install.deployed import find_controller, observed_header


def crd(maximum, name="gameservers.agones.dev"):
    lists = {"additionalProperties": {"properties": {"capacity": {"maximum": maximum}}}}
    schema = {"openAPIV3Schema": {"properties": {"status": {"properties": {"lists": lists}}}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name},
        "spec": {"versions": [{"schema": schema}]},
    }


class Installed:
    def __init__(self, definition, version="1.62.0"):
        self.definition, self.version = definition, version

    def get(self, path):
        if self.definition and path.endswith(f"/customresourcedefinitions/{self.definition['metadata']['name']}"):
            return self.definition
        raise ApiError(403, "forbidden")

    def items(self, path):
        env = [{"name": "SIDECAR_IMAGE", "value": "sdk"}, {"name": "FEATURE_GATES", "value": "CountsAndLists=false"}]
        container = {"image": f"controller:{self.version}", "env": env}
        return [{"metadata": {}, "spec": {"template": {"spec": {"containers": [container]}}}}]


@pytest.mark.parametrize("limit", [20, 2_000_000])
def test_a_charts_limit_is_read_from_the_crd_that_it_renders(build, chart, tmp_path, limit):
    template = json.dumps(crd("LIMIT")).replace('"LIMIT"', " {{ .Values.gameservers.lists.maxItems }} ")
    (chart / "templates/crd.yaml").write_text(template)
    (chart / "templates/other.yaml").write_text(json.dumps(crd(7, "fleets.agones.dev")))
    values = tmp_path / "values.yaml"
    values.write_text(f"gameservers: {{lists: {{maxItems: {limit}}}}}")

    assert build(values=(str(values),)).rendering.list_limit == limit


def test_a_chart_without_the_crd_has_no_known_limit(build):
    assert build().rendering.list_limit is None


@pytest.mark.parametrize(("definition", "limit"), [(crd(5000), 5000), (crd(1) | {"spec": {}}, None), (None, None)])
def test_a_watched_clusters_limit_is_recorded_if_it_can_be_read(definition, limit):
    assert observed_header(find_controller(Installed(definition))).list_limit == limit


@pytest.mark.parametrize(("version", "on"), [("1.61.0", False), ("1.62.0", True)])
def test_a_watched_clusters_stable_gate_is_recorded_as_on(version, on):
    assert observed_header(find_controller(Installed(None, version))).gates == {"CountsAndLists": on}
