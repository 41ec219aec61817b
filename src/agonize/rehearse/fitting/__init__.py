"""A copy of a studio's manifests that fits the test cluster, and a list of what that took."""

import copy
import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import msgspec

from agonize.cluster.kube import RESOURCE_QUOTAS, Json
from agonize.history.objects import REVISION
from agonize.history.redact import LAST_APPLIED
from agonize.record.tap.container import add_tap
from agonize.rehearse.documents import Document
from agonize.rehearse.fitting import pod
from agonize.rehearse.fitting.game import made_of_the_game, runs_the_builtin_game, swap_game
from agonize.rehearse.fitting.policies import fit_schedules, require_self_contained
from agonize.rehearse.fitting.requests import Room, shrink_requests
from agonize.rehearse.fitting.size import fit_size
from agonize.rehearse.manifests import Manifests, census, is_elsewhere


@dataclass(frozen=True)
class Fit:
    replicas: int | None = None
    builtin_image: str | None = None  # of the built-in game, if that is to run
    own_cluster: bool = True  # agonize made it, so it has nothing of the studio's
    placement: Json | None = None  # on simulated nodes
    activate: Sequence[str] = ()  # Schedules
    tap_image: str | None = None  # if the SDK calls of their own game are to be recorded
    port_ranges: Collection[str] = ()  # empty if they are not known
    # How much of each resource the Pods may still ask for, where that is less than all.
    shares: Mapping[str, Fraction] = field(default_factory=dict)
    room: Room | None = None


class Fitted(NamedTuple):
    manifests: Manifests
    changes: list[str]


def fitted(given: Manifests, fit: Fit, earlier: Manifests | None = None) -> Fitted:
    """`earlier` is what these are rolled out over, as it was given."""
    if fit.own_cluster:
        for autoscaler in given.autoscalers:
            require_self_contained(autoscaler)
    manifests, earlier = copy.deepcopy((given, earlier))
    for document in (manifests.fleet, *manifests.autoscalers, *manifests.supporting):
        _strip(document)
    changes = [f"{manifests.fleet}: {each}" for each in _fit_template(manifests, fit)]
    changes += fit_schedules(manifests, fit.activate)
    if earlier:  # it sets the size, and an active Schedule has a say in that
        list(fit_schedules(earlier, fit.activate))
    changes += fit_size(manifests, fit.replicas, earlier)
    changes += shrink_requests(manifests, fit.shares, fit.room) if fit.room else ()
    changes += _without_priority_scopes(manifests) if fit.own_cluster else ()
    if manifests.allocation and manifests.allocation.body.get("spec", {}).pop("multiClusterSetting", {}).get("enabled"):
        changes.append(f"{manifests.allocation}: multiClusterSetting removed, so that it stays in this cluster")
    for why, elsewhere in (("", False), (", as not in the Fleet's namespace", True)):
        if left_out := [each for each in given.left_out if is_elsewhere(each, given.fleet) == elsewhere]:
            changes.append(f"Left out{why}: {census(left_out)}")
    return Fitted(manifests, changes)


def images_of(manifests: Manifests, builtin: bool = False) -> list[str]:
    server = manifests.template.get("spec", {})
    swapped = made_of_the_game(server) if builtin else []
    return [each["image"] for each in pod.containers_in(server) if each not in swapped and each.get("image")]


def _strip(document: Document) -> None:
    """Of its namespace, and of all that an API server added."""
    old = document.body.get("metadata", {})
    annotations = {key: value for key, value in old.get("annotations", {}).items() if key != LAST_APPLIED}
    document.body["metadata"] = {"name": document.name, "labels": old.get("labels", {}), "annotations": annotations}
    document.body.pop("status", None)


def _fit_template(manifests: Manifests, fit: Fit) -> Iterator[str]:
    """In place, so that its Pods can run in the test cluster. Each step says what it did."""
    template = manifests.template
    # First, so that two templates still differ when the built-in game has replaced the image of each.
    revision = hashlib.sha256(msgspec.json.encode(template, order="sorted")).hexdigest()[:8]
    metadata, server = template.setdefault("metadata", {}), template.setdefault("spec", {})
    metadata.setdefault("annotations", {})[REVISION] = revision
    metadata.pop("namespace", None)
    yield from pod.leave_their_namespace(server)
    if fit.own_cluster:
        yield from pod.leave_their_nodes(server)
        yield from pod.use_known_ranges(server, fit.port_ranges) if fit.port_ranges else ()
    if fit.placement:
        yield from pod.place(server, fit.placement)
    elif fit.builtin_image:
        yield from pod.do_without(server, {(each.kind, each.name) for each in manifests.supporting})
        yield from swap_game(server, fit.builtin_image)
    elif fit.tap_image and pod.game_in(server) and not runs_the_builtin_game(server):
        has_a_floor = any(each.get("min") or each.get("maxLimitRequestRatio") for each in manifests.limits)
        add_tap(server, fit.tap_image, free=not has_a_floor)
        yield "a container beside the game listens to its SDK calls"


def _without_priority_scopes(manifests: Manifests) -> Iterator[str]:
    """The Pods have lost their class, and such a quota would no longer hold them."""
    for quota in manifests.of_kind(RESOURCE_QUOTAS):
        if "PriorityClass" in str(quota.body["spec"].get("scopeSelector")):
            del quota.body["spec"]["scopeSelector"]
            yield f"{quota}: scopeSelector removed, since the Pods have no priority class"
