"""Reading a FleetAutoscaler's spec and status."""

from collections.abc import Iterator
from typing import Any

from agonize.history.events import FleetAutoscalerSeen, FleetSeen
from agonize.history.objects import FleetAutoscaler

Json = dict[str, Any]
FleetKey = tuple[str, str]  # a namespace and a name, which is how an autoscaler finds its Fleet

DEFAULT_PERIOD = 30


def key_of(fleet: FleetSeen) -> FleetKey:
    return fleet.object.metadata.namespace, fleet.object.metadata.name


def fleet_key(scaler: FleetAutoscaler) -> FleetKey:
    return scaler.metadata.namespace, scaler.spec.get("fleetName", "")


def period_of(scaler: FleetAutoscaler) -> int:
    interval = (scaler.spec.get("sync") or {}).get("fixedInterval") or {}
    return interval.get("seconds") or DEFAULT_PERIOD


def policy_of(scaler: FleetAutoscaler) -> Json:
    return scaler.spec.get("policy") or {}


def kind_of(policy: Json) -> str:
    return str(policy.get("type", ""))


def settings_of(policy: Json) -> Any:
    """The part that its type names. A policy may keep the parts of other types, which count for nothing."""
    return policy.get(kind_of(policy).lower()) or {}


def leaves(policy: Json) -> Iterator[Json]:
    """The policies that choose a size, from within any Schedule or Chain."""
    if kind_of(policy) == "Schedule":
        yield from leaves(settings_of(policy).get("policy") or {})
    elif kind_of(policy) == "Chain":
        for entry in settings_of(policy):
            yield from leaves(entry or {})
    else:
        yield policy


def able(scaler: FleetAutoscaler) -> bool:
    """One whose policy has failed from the start has no status at all."""
    return bool(scaler.status.get("ableToScale"))


def writes_status(before: FleetAutoscalerSeen, after: FleetAutoscalerSeen) -> bool:
    """Such a write is a compare-and-swap, so it was worked out from the spec beside it."""
    return after.change == "modified" and before.object.status != after.object.status


def with_buffer(in_use: int, size: object) -> int | None:
    """The total that leaves a buffer of this size, a number or a percentage of that total. None if it is neither."""
    match size:
        case int():
            return in_use + size
        case str() if (digits := size.removesuffix("%")) != size and digits.isdecimal() and int(digits) < 100:
            return -(-in_use * 100 // (100 - int(digits)))
    return None
