"""A node that exists only in the API, so that a scenario can choose its addresses."""

from contextlib import suppress
from typing import Any, Self

from agonize.cluster.kube import NODES, ApiError, Json
from agonize.cluster.simulated.nodes import SIMULATED_LABEL
from agonize.errors import CannotWrite, Unsupported
from agonize.history.events import Target
from agonize.record.recorder import RecordingFailed
from agonize.scenario.workspace import Workspace

__tracebackhide__ = True


class Node:
    """It has no kubelet, and the scheduler sends it nothing. It goes when the test ends."""

    def __init__(self, workspace: Workspace, name: str, addresses: dict[str, str]) -> None:
        if not workspace.cluster.owned:
            raise Unsupported("it needs a node of its own, which is not added to an existing cluster")
        self.name = name
        self._workspace = workspace
        self._target = Target(NODES.kind, "", name)
        manifest = NODES.manifest(
            # By this label the harness leaves it out as a way to the allocator, and removes it after a killed run.
            metadata={"name": name, "labels": {SIMULATED_LABEL: workspace.namespace}},
            spec={"unschedulable": True, "taints": [{"key": SIMULATED_LABEL, "effect": "NoSchedule"}]},
            status=_status(addresses),
        )
        workspace.activities.callback(self._remove)  # first, since a request that fails may have been stored
        with workspace.performing("create", self._target, manifest):
            workspace.kube.create(NODES.path(), manifest)

    @property
    def options(self) -> dict[str, Any]:
        """What puts a server here, as in `agones.server(**node.options)`. Its game never runs."""
        # With a grace period, the Pod's deletion would wait for a kubelet.
        return {"pod": {"nodeName": self.name, "terminationGracePeriodSeconds": 0}, "health": {"disabled": True}}

    def set_addresses(self, **addresses: str) -> Self:
        patch = {"status": _status(addresses)}
        with self._workspace.performing("patch", self._target, {"patch": patch, "subresource": "status"}):
            self._workspace.kube.patch(NODES.path("", self.name, "status"), patch)
        return self

    def _remove(self) -> None:
        kube, path = self._workspace.kube, NODES.path("", self.name)
        try:
            with self._workspace.operations.perform("delete", self._target, {}):
                kube.delete(path)
        except (ApiError, CannotWrite, RecordingFailed):
            with suppress(ApiError):  # the next run deletes what this leaves
                kube.delete(path)


def _status(addresses: dict[str, str]) -> Json:
    return {"addresses": [{"type": kind, "address": address} for kind, address in addresses.items()]}
