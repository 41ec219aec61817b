"""Puts a studio's objects into the test's namespace, as `kubectl apply` would."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agonize.cluster.kube import (
    ALLOCATIONS,
    CONFIG_MAPS,
    FLEET_AUTOSCALERS,
    FLEETS,
    RESOURCE_QUOTAS,
    SECRETS,
    ApiError,
    Json,
)
from agonize.errors import BadInput, Unavailable
from agonize.history.events import Target
from agonize.record.world import Tracked
from agonize.rehearse.documents import Document
from agonize.rehearse.manifests import RESOURCES, Manifests
from agonize.scenario.quota import wait_until_in_force
from agonize.scenario.template import replacing
from agonize.scenario.workspace import Refused, Workspace

__tracebackhide__ = True

_WATCHED = (FLEETS.kind, FLEET_AUTOSCALERS.kind)
_UNRECORDED = (SECRETS.kind, CONFIG_MAPS.kind)


class Applier:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._applied: dict[tuple[str, str], Json] = {}
        self._tracked: dict[tuple[str, str], Tracked[Any]] = {}

    def vet(self, manifests: Manifests) -> None:
        """Learn at once what would be refused, an unknown field included. Nothing is stored."""
        for document in (manifests.fleet, *manifests.autoscalers, *manifests.supporting):
            path = RESOURCES[document.kind].path(self._workspace.namespace)
            with _explained(document):
                self._workspace.kube.create(path, document.body, dryRun="All", fieldValidation="Strict")
        if manifests.allocation:  # the namespace has no server yet that it could take
            request = ALLOCATIONS.manifest(spec=manifests.allocation.body.get("spec", {}))
            with _explained(manifests.allocation):
                self._workspace.kube.create(ALLOCATIONS.path(self._workspace.namespace), request)

    def apply(self, document: Document) -> None:
        key = document.kind, document.name
        earlier, self._applied[key] = self._applied.get(key), document.body
        if earlier != document.body:
            with _explained(document):
                self._create(document) if earlier is None else self._patch(document, earlier)

    def tracked(self, document: Document) -> Tracked[Any]:
        return self._tracked[document.kind, document.name]

    def _create(self, document: Document) -> None:
        workspace, resource, body = self._workspace, RESOURCES[document.kind], document.body
        if document.kind in _WATCHED:
            self._tracked[document.kind, document.name] = workspace.create(resource, body)
            return
        with workspace.performing("create", self._target(document), {} if document.kind in _UNRECORDED else body):
            workspace.kube.create(resource.path(workspace.namespace), body)
        if resource is RESOURCE_QUOTAS and body["spec"].get("hard"):
            wait_until_in_force(workspace.kube, workspace.namespace, body)

    def _patch(self, document: Document, earlier: Json) -> None:
        workspace, resource, patch = self._workspace, RESOURCES[document.kind], replacing(earlier, document.body)
        if document.kind in _WATCHED:
            if "replicas" not in document.body["spec"]:  # they are the autoscaler's
                patch["spec"].pop("replicas", None)
            workspace.patch(resource, self.tracked(document).view, patch)
            return
        with workspace.performing("patch", self._target(document), {} if document.kind in _UNRECORDED else patch):
            workspace.kube.patch(resource.path(workspace.namespace, document.name), patch)

    def _target(self, document: Document) -> Target:
        return Target(document.kind, self._workspace.namespace, document.name)


@contextmanager
def _explained(document: Document) -> Iterator[None]:
    """With no traceback, whose arguments would show a Secret."""
    try:
        yield
    except Refused as error:
        raise BadInput(f"{document.place}: {error}") from None
    except ApiError as error:
        if error.refused or "admission webhook" in error.message:
            raise BadInput(f"{document.place}: {document} is refused: {error.message}") from None
        raise Unavailable(f"Cannot apply {document}: {error}") from None
