"""What all the objects that a scenario holds have in common."""

import json
from collections.abc import Callable
from typing import Any, ClassVar, Generic, Self

from agonize.cluster.kube import Resource
from agonize.record.world import Tracked, View
from agonize.scenario.workspace import Goal, Workspace

__tracebackhide__ = True


class Handle(Generic[View]):
    """Its properties show the latest version that the watch has delivered."""

    _resource: ClassVar[Resource]

    def __init__(self, workspace: Workspace, tracked: Tracked[View]) -> None:
        self._workspace = workspace
        self._tracked = tracked

    @property
    def name(self) -> str:
        return self._tracked.view.metadata.name

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.manifest["metadata"].get("labels", {}))

    @property
    def annotations(self) -> dict[str, str]:
        return dict(self.manifest["metadata"].get("annotations", {}))

    @property
    def manifest(self) -> dict[str, Any]:
        return self._tracked.manifest

    @property
    def status(self) -> dict[str, Any]:
        status: dict[str, Any] = self.manifest.get("status", {})
        return status

    def shows(self, timeout: float | None = None, **parts: dict[str, Any]) -> Self:
        """Wait until it has these `labels`, `annotations`, `spec` or `status`, among others."""

        def found() -> dict[str, Any]:
            manifest = self._tracked.manifest
            return {name: _part((manifest | manifest["metadata"]).get(name), shape) for name, shape in parts.items()}

        return self._await(
            f"to show {json.dumps(parts)}",
            lambda: found() == parts,
            timeout,
            impossible=lambda: "it is gone" if self._tracked.gone else None,
            seen=lambda: json.dumps(found()),
        )

    def patch(self, changes: dict[str, Any]) -> Self:
        """Send a JSON merge patch. With a `metadata.resourceVersion` in it, it is a compare-and-swap."""
        self._workspace.patch(self._resource, self._tracked.view, changes)
        return self

    def delete(self) -> Self:
        self._workspace.delete(self._resource, self._tracked.view)
        return self

    def gone(self, timeout: float | None = None) -> Self:
        """Wait until the object no longer exists."""
        return self._await("to be gone", lambda: self._tracked.gone, timeout)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handle) and other._tracked is self._tracked

    def __hash__(self) -> int:
        return hash(self._tracked.view.metadata.uid)

    def __repr__(self) -> str:
        return f"<{self._resource.kind} {self.name}>"

    def _await(
        self,
        wanted: str,
        reached: Callable[[], object],
        timeout: float | None = None,
        impossible: Callable[[], str | None] = lambda: None,
        seen: Callable[[], str | None] | None = None,
    ) -> Self:
        """If the wait fails, it tells what was `seen` before the object's own account."""
        account = (lambda: f"{seen()}\n{self._account()}") if seen else self._account
        goal = Goal(f"{self.name} {wanted}", reached, account, impossible, self._last_state, self._tracked)
        self._workspace.wait(goal, timeout)
        return self

    def _last_state(self) -> str | None:
        """Of the first server in the account."""
        return None

    def _account(self) -> str:
        """What may explain a wait that failed."""
        warnings = self._workspace.world.warnings(self.name)[-3:]
        return "\n".join(f"{event.reason}: {event.message}" for event in warnings) or "No warning Events."


def _part(whole: Any, shape: Any) -> Any:
    """As much of `whole` as `shape` has keys for."""
    if isinstance(shape, dict):
        return {key: _part(whole.get(key) if isinstance(whole, dict) else None, each) for key, each in shape.items()}
    # Go writes an empty list as null.
    return [] if whole is None and shape == [] else whole
