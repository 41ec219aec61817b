"""The Buffer policy."""

from collections.abc import Iterator
from typing import Any

from agonize.checks.autoscalers.scalers import Scalers, able, at_next_sync, policy, with_buffer, writes_status
from agonize.checks.fleets.eventual import EventualCheck, Finding, title
from agonize.history.events import Event, FleetAutoscalerSeen, FleetSeen


class BufferPolicy(EventualCheck):
    name = "buffer-policy"
    promise = "A Buffer autoscaler sizes its Fleet to the Allocated servers plus the buffer, within its limits."
    observes = (FleetAutoscalerSeen, FleetSeen, *EventualCheck.EVENTS)
    aspect = "scaling"

    def __init__(self) -> None:
        super().__init__()
        self._scalers = Scalers()
        self._faulty: set[str] = set()

    def observe(self, event: Event) -> None:
        if isinstance(event, FleetSeen):
            self._scalers.see_fleet(event)
        elif isinstance(event, FleetAutoscalerSeen):
            before = self._scalers.see_scaler(event)
            if before is not None and writes_status(before, event):
                self._judge_decision(before, event)
        else:
            super().observe(event)

    def findings(self) -> Iterator[Finding]:
        for scaler, fleet in self._scalers.pairs():
            settings, status = policy(scaler.object, "Buffer"), scaler.object.status
            unlimited = with_buffer(fleet.object.status.allocated_replicas, settings.get("bufferSize"))
            if unlimited is None or scaler.object.metadata.uid in self._faulty:
                continue
            least, most = _limits(settings)
            wanted = min(max(unlimited, least), most)
            figures = (
                ("the Fleet's spec.replicas", fleet.object.spec.replicas, wanted),
                ("desiredReplicas", status.get("desiredReplicas", 0), wanted),
                ("scalingLimited", status.get("scalingLimited", False), wanted != unlimited),
                ("ableToScale", able(scaler.object), True),
            )
            errors = [f"{name} is {actual} and should be {right}" for name, actual, right in figures if actual != right]
            yield at_next_sync(scaler, fleet, errors)

    def _judge_decision(self, before: FleetAutoscalerSeen, after: FleetAutoscalerSeen) -> None:
        """What holds of every decision, whichever version of the Fleet it rested on."""
        scaler, settings = after.object, policy(after.object, "Buffer")
        if not settings or not able(scaler) or scaler.metadata.uid in self._faulty:
            return
        self.judged()
        (least, most), desired = _limits(settings), scaler.status.get("desiredReplicas", 0)
        if not least <= desired <= most:
            flaw = f"outside its limits of {least} to {most}"
        elif scaler.status.get("scalingLimited") and desired not in (least, most):
            flaw = f"and calls that limited, though its limits are {least} and {most}"
        elif desired < min(with_buffer(0, settings.get("bufferSize")) or 0, most):
            flaw = f"fewer than its buffer of {settings['bufferSize']}"
        else:
            return
        self._faulty.add(scaler.metadata.uid)
        self.violated(scaler.ref, f"{title(after)} wants {desired} replicas, {flaw}.", before, after)


def _limits(settings: dict[str, Any]) -> tuple[int, int]:
    return settings.get("minReplicas", 0), settings.get("maxReplicas", 0)
