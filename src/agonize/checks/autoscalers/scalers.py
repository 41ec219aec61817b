"""FleetAutoscalers, each with the Fleet that it scales."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, ClassVar

from agonize.checks.fleets.eventual import ConvergenceCheck, Standing, latest
from agonize.history.events import Event, FleetAutoscalerSeen, FleetSeen
from agonize.history.objects import FleetAutoscaler
from agonize.model.coverage import keep_latest
from agonize.model.quiet import PATIENCE

FleetKey = tuple[str, str]  # a namespace and a name, which is how an autoscaler finds its Fleet

_DEFAULT_PERIOD = 30
_LONGEST_PERIOD_AWAITED = 5


class ScalerCheck(ConvergenceCheck):
    observes: ClassVar[tuple[type[Event], ...]] = (FleetAutoscalerSeen, FleetSeen, *ConvergenceCheck.EVENTS)
    aspect = "scaling"

    def __init__(self) -> None:
        super().__init__()
        self.blamed: set[str] = set()  # each autoscaler is reported once
        self._scalers: dict[str, FleetAutoscalerSeen] = {}
        self._fleets: dict[FleetKey, FleetSeen] = {}

    def fleet_changed(self, before: FleetSeen | None, event: FleetSeen) -> None:
        """A Fleet has a new version."""

    def scaler_changed(self, before: FleetAutoscalerSeen | None, event: FleetAutoscalerSeen) -> None:
        """An autoscaler has a new version."""

    def observe(self, event: Event) -> None:
        if isinstance(event, FleetSeen):
            key = event.object.metadata.namespace, event.object.metadata.name
            self.fleet_changed(keep_latest(self._fleets, key, event), event)
        elif isinstance(event, FleetAutoscalerSeen):
            self.scaler_changed(keep_latest(self._scalers, event.object.metadata.uid, event), event)
        else:
            super().observe(event)

    def blame(self, message: str, cause: Event, scaler: FleetAutoscalerSeen) -> None:
        if scaler.object.metadata.uid not in self.blamed:
            self.blamed.add(scaler.object.metadata.uid)
            self.violated(scaler.object.ref, message, cause, scaler)

    def pairs(self) -> Iterator[tuple[FleetAutoscalerSeen, FleetSeen]]:
        """Leaves out autoscalers that share a Fleet, since each undoes the other's work."""
        claims = Counter(fleet_key(scaler.object) for scaler in self._scalers.values())
        for scaler in self._scalers.values():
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


def at_next_sync(scaler: FleetAutoscalerSeen, fleet: FleetSeen, errors: list[str]) -> Standing:
    """Errors that the autoscaler's next sync must mend."""
    interval = (scaler.object.spec.get("sync") or {}).get("fixedInterval") or {}
    period = interval.get("seconds") or _DEFAULT_PERIOD
    return Standing(
        scaler,
        errors,
        latest(scaler, fleet),
        (FleetAutoscalerSeen, FleetSeen),
        awaited=period <= _LONGEST_PERIOD_AWAITED,
        patience=PATIENCE + max(0, period - _DEFAULT_PERIOD),
    )
