"""A copy of a studio's manifests that fits the test cluster, and a list of what that took."""

import copy
import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import msgspec

from agonize.cluster.kube import Json
from agonize.errors import BadInput
from agonize.history.redact import LAST_APPLIED
from agonize.rehearse import pods
from agonize.rehearse.documents import Document
from agonize.rehearse.manifests import Manifests, census, is_elsewhere
from agonize.rehearse.sizes import policies_in, resize, size_of, starting_size, uses
from agonize.scenario.template import REVISION


@dataclass(frozen=True)
class Fit:
    replicas: int | None = None
    builtin_image: str | None = None  # of the built-in game, if that is to run
    own_cluster: bool = True  # agonize made it, so it has nothing of the studio's
    placement: Json | None = None  # on simulated nodes


@dataclass(frozen=True)
class Fitted:
    manifests: Manifests
    changes: list[str]


def fitted(given: Manifests, fit: Fit, earlier: Manifests | None = None) -> Fitted:
    """`earlier` is what these are rolled out over, as it was given."""
    if fit.own_cluster:
        for autoscaler in given.autoscalers:
            _require_self_contained(autoscaler)
    manifests = copy.deepcopy(given)
    for document in (manifests.fleet, *manifests.autoscalers, *manifests.companions):
        _strip(document)
    changes = [f"{manifests.fleet}: {each}" for each in _fit_template(manifests.template, fit)]
    changes += _fit_size(manifests, fit.replicas, earlier)
    if manifests.allocation and manifests.allocation.body.get("spec", {}).pop("multiClusterSetting", {}).get("enabled"):
        changes.append(f"{manifests.allocation}: multiClusterSetting removed, so that it stays in this cluster")
    for why, elsewhere in (("", False), (", as not in the Fleet's namespace", True)):
        if left_out := [each for each in given.left_out if is_elsewhere(each, given.fleet) == elsewhere]:
            changes.append(f"Left out{why}: {census(left_out)}")
    return Fitted(manifests, changes)


def images_of(manifests: Manifests, builtin: bool) -> list[str]:
    server = manifests.template.get("spec", {})
    swapped = pods.game_in(server) if builtin else None
    return [each["image"] for each in pods.containers_in(server) if each is not swapped and each.get("image")]


def _strip(document: Document) -> None:
    """Of its namespace, and of all that an API server added."""
    old = document.body.get("metadata", {})
    annotations = {key: value for key, value in old.get("annotations", {}).items() if key != LAST_APPLIED}
    document.body["metadata"] = {"name": document.name, "labels": old.get("labels", {}), "annotations": annotations}
    document.body.pop("status", None)


def _fit_template(template: Json, fit: Fit) -> Iterator[str]:
    # First, so that two templates still differ when the built-in game has replaced the image of each.
    revision = hashlib.sha256(msgspec.json.encode(template, order="sorted")).hexdigest()[:8]
    metadata, server = template.setdefault("metadata", {}), template.setdefault("spec", {})
    metadata.setdefault("annotations", {})[REVISION] = revision
    metadata.pop("namespace", None)
    yield from pods.leave_their_namespace(server)
    if fit.own_cluster:
        yield from pods.leave_their_nodes(server)
    if fit.placement:
        yield from pods.place(server, fit.placement)
    elif fit.builtin_image:
        yield from pods.swap_game(server, fit.builtin_image)


def _fit_size(manifests: Manifests, replicas: int | None, earlier: Manifests | None) -> Iterator[str]:
    spec, full = manifests.fleet.body["spec"], size_of(earlier or manifests)
    size, written = starting_size(earlier or manifests, replicas), spec.get("replicas")
    factor = Fraction(size, full or size)
    if earlier is None:
        spec["replicas"] = size
    elif manifests.autoscalers or earlier.autoscalers:
        if spec.pop("replicas", None) is not None:
            yield f"{manifests.fleet}: the new replicas are not applied, since its autoscaler sets them"
    else:
        spec["replicas"] = math.ceil(written * factor) if written and full else size
    if spec.get("replicas", written) != written:
        yield f"{manifests.fleet}: replicas {written or 0} to {spec['replicas']}"
    yield from resize(manifests, factor)


def _require_self_contained(autoscaler: Document) -> None:
    for policy in policies_in(autoscaler.body["spec"]["policy"]):
        for kind, need in (("webhook", "calls a webhook"), ("wasm", "downloads a Wasm module")):
            if uses(policy, kind):
                raise BadInput(
                    f"{autoscaler.place}: {autoscaler} {need}, and the test cluster has nothing to serve that. "
                    "Leave the autoscaler out, or rehearse with --cluster existing where it is served."
                )
