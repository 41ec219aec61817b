"""Whose failure it is: what a history, the API server and the machine show, and which failures that explains."""

from types import SimpleNamespace

import pytest
from fault_steps import API_SERVER, begun, component, component_pod, node
from history_builder import complete, deleted, gap, history, wait
from pod_builder import pod

from agonize.cluster.kube import ApiError
from agonize.report.environment import environment, troubles_in
from agonize.run import causes
from agonize.run.causes import OutOfTime, cause_of
from agonize.scenario.workspace import WaitFailed

UNPULLED = pod("Pending", game={"state": {"waiting": {"reason": "ImagePullBackOff", "message": "no such tag"}}})
CONTROLLER = component_pod("controller")


class Waiting(OutOfTime):
    was_waiting = True


def unscheduled(message):
    return pod("Pending", conditions=[{"type": "PodScheduled", "status": "False", "message": message}])


def note(reason, message=""):
    fields = {"involvedObject": {"kind": "Pod", "name": "a"}, "reason": reason, "message": message}
    return {"type": "event", "object": {"metadata": {"name": "n", "uid": "n"}} | fields}


@pytest.mark.parametrize(
    ("steps", "names"),
    [
        ([pod()], []),
        ([UNPULLED], ["image-pull"]),
        ([UNPULLED, pod()], []),
        ([UNPULLED, deleted(UNPULLED)], []),
        ([wait(60), UNPULLED], []),
        ([unscheduled("0/2 nodes are available: 2 Insufficient cpu.")], ["no-room"]),
        ([unscheduled("2 node(s) didn't match Pod's node affinity/selector.")], []),
        ([begun("drain", node()), unscheduled("1 Too many pods.")], []),
        ([complete("op", "failed") | {"error": "429: Too many requests, please try again later."}], ["throttled"]),
        ([complete("op", "failed") | {"error": "429: it would violate the pod's disruption budget"}], []),
        ([note("Evicted", "The node was low on resource: memory.")], ["starved"]),
        ([note("NodeNotReady")], ["restarted"]),
        ([begun("kill", node()), note("NodeNotReady")], []),
        ([gap("pod")], ["equipment"]),
        ([begun("kill", API_SERVER), gap("pod")], []),
        ([CONTROLLER, deleted(CONTROLLER)], ["restarted"]),
        ([CONTROLLER, begun("delete", component("controller")), deleted(CONTROLLER)], []),
        ([CONTROLLER, begun("delete", component("allocator")), deleted(CONTROLLER)], ["restarted"]),
        ([component_pod("controller", deleting=True), deleted(CONTROLLER)], []),
    ],
)
def test_history_shows_the_troubles_that_stood_at_the_failure_and_were_not_the_tests_doing(steps, names):
    assert [cause.name for cause in troubles_in(history(*steps), until=30)] == names


@pytest.mark.parametrize(
    ("error", "alone", "amid_trouble"),
    [
        (AssertionError("assert 1 == 2"), "test/assertion", "test/assertion"),
        (AssertionError("assert 'too many requests' == ''"), "test/assertion", "test/assertion"),
        (KeyError("port"), "test/error", "test/error"),
        (OutOfTime("in a loop"), "test/time-limit", "test/time-limit"),
        (Waiting("waiting for a"), "test/time-limit", "environment/image-pull"),
        (WaitFailed("Waited 90 s"), "test/assertion", "environment/image-pull"),
        (ApiError(422, "invalid"), "test/error", "environment/image-pull"),
        (ApiError(0, "connection refused"), "environment/equipment", "environment/image-pull"),
        (ApiError(429, "Too many requests"), "environment/throttled", "environment/image-pull"),
    ],
)
def test_trouble_explains_only_a_failure_that_depends_on_the_cluster(error, alone, amid_trouble):
    troubles = [environment("starved", "busy"), environment("image-pull", "no such tag")]

    causes = [cause_of(error), cause_of(error, troubles)]

    assert [f"{cause.kind}/{cause.name}" for cause in causes] == [alone, amid_trouble]


@pytest.mark.parametrize(
    ("counts", "says"),
    [
        ((5, 5), None),
        ((5, 12), "the API server turned away 7 requests of the priority level workload-low with 429"),
        ((None, 12), None),
    ],
)
def test_throttling_is_what_the_api_server_rejected_meanwhile(counts, says):
    counts = iter(counts)

    def read(method, path):
        if (count := next(counts)) is None:
            raise ApiError(403, "forbidden")
        return f"PriorityLevelName, RejectedRequests\nexempt,  <none>\nworkload-low,  {count}\n".encode()

    assert causes.Throttling(SimpleNamespace(read=read)).since_then() == says


@pytest.mark.parametrize(
    ("load", "free", "says"),
    [
        (12, 4000, None),
        (70, 4000, "this machine had a load of 70 on 2 cores"),
        (1, 100, "this machine had 100 MiB free of 8000"),
    ],
)
def test_machine_is_starved_only_when_far_beyond_busy(monkeypatch, load, free, says):
    monkeypatch.setattr(causes.os, "getloadavg", lambda: (load, 0, 0))
    monkeypatch.setattr(causes.os, "cpu_count", lambda: 2)
    monkeypatch.setattr(
        causes.psutil, "virtual_memory", lambda: SimpleNamespace(available=free << 20, total=8000 << 20)
    )

    assert causes.starvation(None) == says
