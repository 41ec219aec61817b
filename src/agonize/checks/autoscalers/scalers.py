"""FleetAutoscalers, each with the Fleet that it scales."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from agonize.checks.coverage import repeats
from agonize.checks.fleets.eventual import Finding, latest
from agonize.checks.quiet import PATIENCE
from agonize.history.events import FleetAutoscalerSeen, FleetSeen
from agonize.history.objects import FleetAutoscaler

FleetKey = tuple[str, str]  # a namespace and a name, which is how an autoscaler finds its Fleet

_DEFAULT_PERIOD = 30
_LONGEST_PERIOD_AWAITED = 5


class Scalers:
    def __init__(self) -> None:
        self.present: dict[str, FleetAutoscalerSeen] = {}
        self._fleets: dict[FleetKey, FleetSeen] = {}

    def see_fleet(self, event: FleetSeen) -> FleetSeen | None:
        """Returns the version before."""
        key = event.object.metadata.namespace, event.object.metadata.name
        before = self._fleets.get(key)
        if event.gone:
            self._fleets.pop(key, None)
        elif not repeats(event, before):
            self._fleets[key] = event
        return before

    def see_scaler(self, event: FleetAutoscalerSeen) -> FleetAutoscalerSeen | None:
        """Returns the version before."""
        uid = event.object.metadata.uid
        before = self.present.get(uid)
        if event.gone:
            self.present.pop(uid, None)
        elif not repeats(event, before):
            self.present[uid] = event
        return before

    def pairs(self) -> Iterator[tuple[FleetAutoscalerSeen, FleetSeen]]:
        """Leaves out autoscalers that share a Fleet, since each undoes the other's work."""
        claims = Counter(fleet_key(scaler.object) for scaler in self.present.values())
        for scaler in self.present.values():
            key = fleet_key(scaler.object)
            fleet = self._fleets.get(key)
            if fleet and claims[key] == 1 and not (fleet.object.terminating or scaler.object.terminating):
                yield scaler, fleet


def fleet_key(scaler: FleetAutoscaler) -> FleetKey:
    return scaler.metadata.namespace, scaler.spec.get("fleetName", "")


def policy(scaler: FleetAutoscaler, kind: str) -> dict[str, Any]:
    """The policy's settings. Empty if it is of another kind."""
    whole = scaler.spec.get("policy") or {}
    return (whole.get(kind.lower()) or {}) if whole.get("type") == kind else {}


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


def at_next_sync(scaler: FleetAutoscalerSeen, fleet: FleetSeen, errors: list[str]) -> Finding:
    """Errors that the autoscaler's next sync must mend."""
    interval = (scaler.object.spec.get("sync") or {}).get("fixedInterval") or {}
    period = interval.get("seconds") or _DEFAULT_PERIOD
    return Finding(
        scaler,
        errors,
        latest(scaler, fleet),
        (FleetAutoscalerSeen, FleetSeen),
        awaited=period <= _LONGEST_PERIOD_AWAITED,
        patience=PATIENCE + max(0, period - _DEFAULT_PERIOD),
    )
