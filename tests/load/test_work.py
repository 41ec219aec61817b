"""The work of a mock Agones, whose metrics a test moves on."""

from contextlib import closing
from unittest.mock import Mock

import pytest

from agonize import ApiError, Stress
from agonize.history.events import FORMAT, Completed, Header
from agonize.record.recorder import Recorder
from agonize.scenario.workspace import Workspace
from agonize.settings import Settings

PAGE = """# TYPE agones_k8s_client_http_request_total counter
agones_k8s_client_http_request_total{{status_code="200",verb="GET"}} {reads}
agones_k8s_client_http_request_total{{status_code="201",verb="POST"}} {writes}
agones_k8s_client_http_request_total{{status_code="409",verb="PUT"}} {conflicts}
process_cpu_seconds_total {cpu}
process_resident_memory_bytes {memory}e+06
process_start_time_seconds {started}
"""
IDLE = {"reads": 10, "writes": 5, "conflicts": 0, "cpu": 1.0, "memory": 50, "started": 1e9}


class Rig:
    def __init__(self, recorder):
        self.recorder, self.workspace = recorder, Workspace(None, Mock(), "test", recorder)
        self.workspace.kube.stream = self._page
        self.usage = {}
        for name, role in (("a", "controller"), ("b", "controller"), ("c", "allocator")):
            self.usage[name] = dict(IDLE)
            self._see("system-pod", "added", name, labels={"agones.dev/role": role})

    def phase(self, is_alone=True):
        return Stress(self.workspace, Mock(), Settings(), "test", None, Mock(), is_alone).phase("up")

    def server(self, name, *states, change="added"):
        for state in states:
            self._see("gameserver", change, name, status={"state": state})
            change = "modified"

    def _see(self, watch, change, name, labels=None, **fields):
        metadata = {"name": name, "uid": name, "resourceVersion": "1", "labels": labels or {}}
        self.recorder.changed_object(watch, change, {"metadata": metadata, **fields})

    def _page(self, path, patience):
        if not (usage := self.usage[path.split("/")[-3].partition(":")[0]]):
            raise ApiError(0, "timed out")
        lines = PAGE.format(**usage).encode().splitlines(keepends=True)
        return [line for line in lines if usage["reads"] or b"request_total" not in line]


@pytest.fixture
def rig(tmp_path):
    with closing(Recorder(None, tmp_path / "history.jsonl", Header(FORMAT, "test", 0), checks=())) as recorder:
        rig = Rig(recorder)
        with rig.workspace.activities:
            yield rig


def test_replicas_are_added_up_and_shared_among_new_servers_and_allocations(rig):
    rig.server("early", "Starting")
    rig.server("reused", "Creating", "Ready", "Allocated")

    with rig.phase() as figures:
        rig.server("early", "Ready", change="modified")
        rig.server("reused", "RequestReady", "Ready", change="modified")
        rig.server("new", "Creating", "Ready", "Allocated")
        rig.recorder.record(Completed("load1-1", "ok", {"state": "Allocated"}))
        rig.usage["a"] |= {"reads": 12, "writes": 13, "conflicts": 4, "cpu": 1.25, "memory": 80}
        rig.usage["b"] |= {"writes": 7, "memory": 40}

    assert {name.removeprefix("controller."): value for name, value in figures.items() if "allocator" not in name} == {
        "stored_writes": 6,
        "stored_writes_per_server": 3,
        "stored_writes_per_allocation": 6,
        "api_requests": 16,
        "api_requests_per_server": 8,
        "api_requests_per_allocation": 16,
        "api_writes": 10,
        "api_writes_per_server": 5,
        "api_writes_per_allocation": 10,
        "conflicts": 4,
        "conflicts_per_server": 2,
        "conflicts_per_allocation": 4,
        "cpu": 0.25,
        "cpu_per_server": 125,
        "cpu_per_allocation": 250,
        "peak_memory": 120,
    }


@pytest.mark.parametrize("later", [IDLE | {"started": 2e9, "cpu": 9}, IDLE | {"writes": 0}, None])
def test_no_program_has_figures_if_one_restarted_or_does_not_answer(rig, later):
    with rig.phase() as figures:
        rig.usage["b"] = later

    assert figures == {"stored_writes": 0}
    assert "was not counted" in rig.workspace.findings.notices[0]


@pytest.mark.parametrize(("silent", "requests"), [("c", 0), ("a", None)])
def test_only_a_program_that_may_leave_its_work_to_the_processor_may_show_no_requests(rig, silent, requests):
    rig.usage[silent]["reads"] = 0

    with rig.phase() as figures:
        pass

    assert figures.get("controller.api_requests") == figures.get("allocator.api_requests") == requests
    assert bool(rig.workspace.findings.notices) == (requests is None)


def test_no_program_is_asked_under_a_fault(rig):
    with rig.phase() as figures:
        rig.workspace.findings.faults.append({"name": "pause-controller"})
        rig.usage.clear()

    assert (figures, rig.workspace.findings.notices) == ({"stored_writes": 0}, [])


def test_nothing_is_counted_beside_other_tests(rig):
    with rig.phase(is_alone=False) as figures:
        rig.usage["a"]["writes"] += 1

    assert figures == {}
