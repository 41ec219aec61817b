"""The Buffer policy."""

from collections.abc import Iterator
from typing import Any

from agonize.checks.autoscalers.scalers import ScalerCheck, able, at_next_sync, policy, with_buffer, writes_status
from agonize.checks.fleets.eventual import Finding, title
from agonize.history.events import FleetAutoscalerSeen


class BufferPolicy(ScalerCheck):
    name = "buffer-policy"
    promise = "A Buffer autoscaler sizes its Fleet to the Allocated servers plus the buffer, within its limits."

    def findings(self) -> Iterator[Finding]:
        for scaler, fleet in self.pairs():
            settings, status = policy(scaler.object, "Buffer"), scaler.object.status
            unlimited = with_buffer(fleet.object.status.allocated_replicas, settings.get("bufferSize"))
            if unlimited is None or scaler.object.metadata.uid in self.blamed:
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

    def scaler_changed(self, before: FleetAutoscalerSeen | None, event: FleetAutoscalerSeen) -> None:
        """What holds of every decision, whichever version of the Fleet it rested on."""
        scaler, settings = event.object, policy(event.object, "Buffer")
        if before is None or not writes_status(before, event):
            return
        if not settings or not able(scaler) or scaler.metadata.uid in self.blamed:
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
        self.blame(f"{title(event)} wants {desired} replicas, {flaw}.", before, event)


def _limits(settings: dict[str, Any]) -> tuple[int, int]:
    return settings.get("minReplicas", 0), settings.get("maxReplicas", 0)
