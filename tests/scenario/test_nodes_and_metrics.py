"""The parts of `agones` that reach beyond the test's namespace, against an API server played by hand."""

from contextlib import closing
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from agonize import Refused, WaitFailed
from agonize.checks.servers.metrics import MetricsTrue
from agonize.cluster.kube import ApiError
from agonize.errors import Inconclusive, Unsupported
from agonize.history.events import FORMAT, Header, Invoked, MetricsRead
from agonize.history.file import read_history
from agonize.record.recorder import Recorder
from agonize.scenario import metrics
from agonize.scenario.node import Node
from agonize.scenario.pod_security import enforce_pod_security
from agonize.scenario.template import server_template
from agonize.scenario.workspace import Workspace

PAGE = """\
# TYPE agones_gameservers_count gauge
agones_gameservers_count{fleet_name="none",namespace="ours",type="Ready"} %d
agones_gameservers_count{fleet_name="ours",namespace="ours-too",type="Ready"} 7
agones_gameserver_state_duration_bucket{fleet_name="none",namespace="ours",type="Ready",le="+Inf"} 1
agones_nodes_count{empty="true"} 1e+00
agones_gameservers_node_count_count 4
go_goroutines 9
"""


@pytest.fixture
def workspace(tmp_path):
    with closing(
        Recorder(None, tmp_path / "history.jsonl", Header(FORMAT, "test", 0, "ours"), [MetricsTrue])
    ) as recorder:
        yield Workspace(SimpleNamespace(owned=True), Mock(), "ours", recorder)


def recorded(workspace, kind):
    return [each for each in read_history(workspace.recorder.path) if isinstance(each, kind)]


def test_a_node_is_recorded_from_its_creation_to_its_removal(workspace):
    Node(workspace, "node", {"InternalIP": "127.3.0.1"}).set_addresses(InternalIP="127.3.0.2")

    workspace.activities.close()

    assert [each.action for each in recorded(workspace, Invoked)] == ["create", "patch", "delete"]
    assert workspace.kube.create.call_args.args[1]["spec"]["unschedulable"]
    workspace.kube.delete.assert_called_once_with("/api/v1/nodes/node")


def test_a_node_is_removed_although_its_creation_went_unanswered_and_the_recording_is_over(workspace):
    workspace.kube.create.side_effect = ApiError(0, "timed out")
    with pytest.raises(ApiError):
        Node(workspace, "node", {})
    workspace.recorder.close()

    workspace.activities.close()

    workspace.kube.delete.assert_called_once_with("/api/v1/nodes/node")


def test_no_node_is_added_to_somebody_elses_cluster(workspace):
    workspace.cluster.owned = False

    with pytest.raises(Unsupported):
        Node(workspace, "node", {})

    assert workspace.kube.mock_calls == []


def test_pod_security_is_in_force_only_once_that_very_level_refuses_a_pod(workspace):
    refusals = [ApiError(403, f'violates PodSecurity "{level}:latest"') for level in ("baseline", "restricted")]
    workspace.kube.create.side_effect = [{}, *refusals]

    enforce_pod_security(workspace, "restricted", "sdk")

    assert [each.kwargs for each in workspace.kube.create.mock_calls] == [{"dryRun": "All"}] * 3


@pytest.mark.parametrize(("owned", "error"), [(False, Unsupported), (True, Refused)])
def test_an_existing_cluster_that_forbids_the_label_of_pod_security_skips_the_test(workspace, owned, error):
    workspace.cluster.owned = owned
    workspace.kube.patch.side_effect = ApiError(403, "forbidden")

    with pytest.raises(error, match="forbidden"):
        enforce_pod_security(workspace, "baseline", "sdk")


@pytest.fixture
def kube(workspace, monkeypatch):
    """Of a cluster with a controller, and one Ready server."""
    monkeypatch.setattr(metrics, "_READ_EVERY", 0.01)
    names = {"name": "a", "uid": "a", "resourceVersion": "1"}
    labelled = names | {"namespace": "agones-system", "labels": {"agones.dev/role": "controller"}}
    up = {"conditions": [{"type": "Ready", "status": "True"}]}
    up["containerStatuses"] = [{"name": "controller", "state": {"running": {}}}]
    workspace.recorder.listed("system-pod", [{"metadata": labelled, "status": up}], None)
    workspace.recorder.listed("gameserver", [{"metadata": names, "status": {"state": "Ready"}}], None)
    return workspace.kube


def test_metrics_are_read_until_they_are_right_and_only_the_tests_own_are_recorded(workspace, kube):
    kube.read.side_effect = [(PAGE % count).encode() for count in (0, 0, 1)]

    reading = metrics.Metrics(workspace).settled()

    assert reading.value("agones_gameservers_count", type="Ready") == 1
    assert "agones_gameservers_node_count_count" in reading.names("controller")
    assert [len(each.samples) for each in recorded(workspace, MetricsRead)] == [2, 2, 2]
    kube.read.assert_called_with("GET", "/api/v1/namespaces/agones-system/pods/a:8080/proxy/metrics")


def test_a_wait_for_metrics_says_which_are_wrong(workspace, kube, monkeypatch):
    monkeypatch.setattr(metrics, "_SETTLE_LIMIT", 0.05)
    kube.read.return_value = (PAGE % 2).encode()

    with pytest.raises(WaitFailed, match='type="Ready"} is 2 and should be 1'):
        metrics.Metrics(workspace).settled()


def test_a_wait_for_metrics_ends_once_the_wrong_ones_are_reported(workspace, kube, monkeypatch):
    monkeypatch.setattr("agonize.checks.servers.metrics.METRICS_PATIENCE", 0)
    kube.read.return_value = (PAGE % 2).encode()

    assert metrics.Metrics(workspace).settled().value("agones_gameservers_count", type="Ready") == 2
    assert [each.check for each in workspace.recorder.judge.violations()] == ["metrics-true"]


@pytest.mark.parametrize(
    ("owned", "status", "error"),
    [(True, 403, Unsupported), (True, 404, Unsupported), (True, 503, Inconclusive), (False, 503, Unsupported)],
)
def test_metrics_that_are_off_forbidden_or_behind_a_firewall_skip_the_test(workspace, kube, owned, status, error):
    workspace.cluster.owned = owned
    kube.read.side_effect = ApiError(status, "no")

    with pytest.raises(error):
        metrics.Metrics(workspace)


def test_the_nodes_of_an_existing_cluster_are_not_recorded(workspace, kube):
    workspace.cluster.owned = False
    kube.read.return_value = (PAGE % 1).encode()

    metrics.Metrics(workspace)

    assert [each.name for each in recorded(workspace, MetricsRead)[0].samples] == ["agones_gameservers_count"]


def test_further_containers_start_from_the_games():
    options = {"init_containers": [{"name": "setup"}], "companion": {"args": ["--port=1"]}, "never_ready": True}

    pod = server_template(options, "python")["spec"]["template"]["spec"]

    assert [(each["name"], each["image"], each["args"]) for each in pod["initContainers"] + pod["containers"]] == [
        ("setup", "python", []),
        ("game", "python", ["--never-ready"]),
        ("companion", "python", ["--port=1"]),
    ]
