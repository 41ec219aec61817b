"""Agones's metrics. `metrics-true` compares each reading with the history, and `settled` waits until they agree."""

import pytest

pytestmark = [pytest.mark.component("metrics"), pytest.mark.pods(0), pytest.mark.needs("real-agones")]

# These name no namespace, so all that a test can know is that they are there.
OF_THE_WHOLE_CLUSTER = {
    "agones_gameserver_creation_duration_count",
    "agones_gameservers_node_count_count",
    "agones_nodes_count",
    "agones_k8s_client_http_request_total",
    "agones_k8s_client_http_request_duration_seconds_count",
    "agones_k8s_client_workqueue_depth",
    "agones_k8s_client_workqueue_items_total",
    "agones_k8s_client_workqueue_latency_seconds_count",
    "agones_k8s_client_workqueue_longest_running_processor",
    "agones_k8s_client_workqueue_retries_total",
    "agones_k8s_client_workqueue_unfinished_work_seconds",
    "agones_k8s_client_workqueue_work_duration_seconds_count",
}


@pytest.mark.disruptive  # as is any test that removes an autoscaler
@pytest.mark.needs("allocator")
@pytest.mark.gates(CountsAndLists=True, ProcessorAllocator=False)
def test_metrics_follow_a_fleet_and_its_autoscaler_and_go_with_them(agones):
    # No two figures of one metric are the same, so that none can pass for another.
    holdings = {"counters": {"rooms": {"count": 1, "capacity": 7}}, "lists": {"maps": {"capacity": 5, "values": ["a"]}}}
    fleet = agones.fleet(agones.namespace, replicas=3, development="127.0.0.1", **holdings).ready()
    match = agones.allocate(fleet, spec={"counters": {"rooms": {"action": "Increment", "amount": 3}}})
    agones.allocate(fleet, spec={"scheduling": "Distributed"}, route="rest")
    policy = {"type": "Buffer", "buffer": {"bufferSize": 4, "minReplicas": 5, "maxReplicas": 9}}
    autoscaler = agones.autoscaler(fleet.ready(), policy, every=600)
    fleet.shows(spec={"replicas": 6}).has(4, "Ready")[0].patch({"status": {"state": "Reserved"}})
    match.server.patch({"metadata": {"labels": {"round": "2"}}})  # which is no allocation
    fleet.ready()
    first = agones.metrics().settled()

    autoscaler.patch({"spec": {"policy": {"buffer": {"bufferSize": "30%", "minReplicas": 6}}}})
    autoscaler.shows(status={"scalingLimited": True})
    limited = agones.metrics().settled()

    autoscaler.patch({"spec": {"fleetName": "missing"}}).shows(status={"ableToScale": False})
    fleet.scale(1).settled()
    shrunk = agones.metrics().settled()

    autoscaler.delete().gone()
    unmanaged = agones.metrics().settled()

    servers = fleet.servers()
    fleet.delete().gone()
    for server in servers:
        server.gone()
    last = agones.metrics().settled()

    # Only now, so that one wrong figure hides no later one.
    assert first.value("agones_gameserver_allocations_duration_seconds_count") == 2
    assert first.names("controller") >= OF_THE_WHOLE_CLUSTER
    assert "agones_gameserver_allocations_retry_total_count" in first.names("extensions") & first.names("allocator")
    assert limited.value("agones_fleet_autoscalers_limited") == 1
    assert shrunk.value("agones_fleets_replicas_count", type="total") == 3
    assert unmanaged.value("agones_fleet_autoscalers_buffer_size") == 0
    assert last.value("agones_gameservers_count") == 0


def test_changes_of_state_are_counted_and_timed(agones):
    def is_counted():
        server = agones.server(pod={"nodeSelector": {"agonize.dev/nowhere": "true"}})
        server.becomes("Starting").stays("Starting", seconds=1)
        server.patch({"status": {"state": "Scheduled"}}).patch({"status": {"state": "Unhealthy"}})
        metrics = agones.metrics()

        def stays(figure, state):
            return metrics.value(f"agones_gameserver_state_duration_{figure}", type=state, fleet_name="none")

        # The later stay is the shorter one, unless Agones times both from the server's creation.
        return (
            stays("count", "Scheduled") >= stays("count", "Starting")
            and 0 < stays("sum", "Scheduled") < stays("sum", "Starting")
            and metrics.value("agones_gameservers_total", type="Unhealthy", fleet_name="none")
        )

    # Whenever any test deletes a Fleet, Agones starts these two from nothing.
    assert any(is_counted() for _ in range(15))
