"""Sizing a Fleet's sets: one of its present template, and old ones that drain."""

import math
from datetime import UTC, datetime, timedelta

from agonize.standin.holdings import added_up
from agonize.standin.objects import FLEET_LABEL, Json, name, owned_by, percentage, terminating
from agonize.standin.planted import planted
from agonize.standin.sets import EMPTY_STATUS
from agonize.standin.store import Store

_INHERITED = ("template", "scheduling", "allocationOverflow")


def reconcile(store: Store, fleet: Json) -> None:
    if terminating(fleet):
        return
    sets = [{"status": EMPTY_STATUS} | each for each in store.children(fleet, "GameServerSet")]
    fleet = _report(store, fleet, sets)
    spec = fleet["spec"]
    current = next((each for each in sets if each["spec"]["template"] == spec["template"]), None)
    old = [each for each in sets if each is not current]
    size, old_sizes = sizes(spec, current or {"spec": {"replicas": 0}, "status": EMPTY_STATUS}, old)

    wanted = {key: spec[key] for key in _INHERITED if key in spec} | {"replicas": size}
    if current is None:
        metadata = {"generateName": f"{name(fleet)}-", "labels": {FLEET_LABEL: name(fleet)}} | owned_by(fleet)
        store.create({"apiVersion": "agones.dev/v1", "kind": "GameServerSet", "metadata": metadata, "spec": wanted})
    elif current["spec"] != wanted:
        store.replace(current | {"spec": wanted})
    for each, old_size in zip(old, old_sizes, strict=True):
        if each["spec"]["replicas"] != old_size:
            store.swap(each, {"spec": {"replicas": old_size}})
        elif not old_size and not store.children(each, "GameServer"):
            store.delete(each)


def sizes(spec: Json, current: Json, old: list[Json]) -> tuple[int, list[int]]:
    """The next `replicas` of the current set, and of each old one."""
    goal = max(0, spec["replicas"] - sum(map(_in_use, old)))
    if spec["strategy"]["type"] == "Recreate" or not any(each["spec"]["replicas"] for each in old):
        return goal, [0] * len(old)

    limits, size = spec["strategy"]["rollingUpdate"], current["spec"]["replicas"]
    surge = goal if planted("ignores-max-surge") else math.ceil(_amount(limits["maxSurge"], spec["replicas"]))
    headroom = spec["replicas"] + surge - size - sum(each["status"]["replicas"] for each in old)
    working = current["status"]["readyReplicas"] + _in_use(current)
    keep = goal - working - max(1, int(_amount(limits["maxUnavailable"], spec["replicas"])))
    if planted("rollout-never-pauses"):
        keep = 0
    elif goal and not working:
        keep = max(1, keep)  # the new template may never work

    old_sizes = []
    for each in old:
        kept = max(0, min(keep, each["status"]["readyReplicas"]))
        old_sizes.append(min(each["spec"]["replicas"], _in_use(each) + kept) if kept else 0)
        keep -= kept
    return min(goal, size + max(0, min(surge, headroom))), old_sizes


def _report(store: Store, fleet: Json, sets: list[Json]) -> Json:
    if planted("late-fleet-status") and _too_young(fleet):
        store.look_again(fleet)
        return fleet
    status = added_up([EMPTY_STATUS, *(each["status"] for each in sets)])
    status.pop("shutdownReplicas", None)
    key = (fleet["metadata"]["namespace"], name(fleet))
    new_allocations = store.allocations[key] * (2 if planted("counts-allocations-twice") else 1)
    status["allocations"] = fleet.get("status", {}).get("allocations", 0) + new_allocations
    if planted("stale-fleet-status"):
        status["allocatedReplicas"] = 0
    fleet = store.report(fleet, status)
    del store.allocations[key]
    return fleet


def _too_young(fleet: Json) -> bool:
    return datetime.now(UTC) - datetime.fromisoformat(fleet["metadata"]["creationTimestamp"]) < timedelta(minutes=2)


def _in_use(server_set: Json) -> int:
    return int(server_set["status"]["allocatedReplicas"] + server_set["status"]["reservedReplicas"])


def _amount(limit: int | str, replicas: int) -> float:
    share = percentage(limit)
    return int(limit) if share is None else replicas * share / 100
