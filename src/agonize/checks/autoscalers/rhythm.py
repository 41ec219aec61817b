"""How often an autoscaler syncs, which only the requests to a webhook show."""

from dataclasses import dataclass, field
from itertools import pairwise

from agonize.checks.base import Check
from agonize.history.describe import title
from agonize.history.events import Event, FleetAutoscalerSeen, FleetSeen, WebhookAnswered
from agonize.model.autoscaling.outcome import Outcome
from agonize.model.autoscaling.recent import LATE, Recent
from agonize.model.autoscaling.specs import able, kind_of, period_of, policy_of, settings_of
from agonize.model.autoscaling.stub import Stubs, address_in, address_of, request_in, said

# A late sync makes one pause long and the next two short. A wrong timer makes them all wrong, and all alike.
_PAUSES = 4
_SHORT = 0.75
_LONG, _LONG_MARGIN = 1.25, 0.5
_ALIKE = 1.1


@dataclass(slots=True)
class _Run:
    """The last requests while neither an autoscaler nor its Fleet has changed."""

    scaler: FleetAutoscalerSeen
    fleet: FleetSeen
    requests: list[WebhookAnswered] = field(default_factory=list)
    reported: bool = False


class SyncInterval(Check):
    name = "sync-interval"
    promise = "An autoscaler syncs once in each of its intervals, no more and no less often."
    observes = (WebhookAnswered, FleetAutoscalerSeen)
    consults = (Recent, Stubs)

    def __init__(self) -> None:
        self._runs: dict[str, _Run] = {}  # by the autoscaler's UID

    def observe(self, event: Event) -> None:
        if isinstance(event, FleetAutoscalerSeen):
            self._runs.pop(event.object.metadata.uid, None)
        elif isinstance(event, WebhookAnswered) and (run := self._run_of(event)):
            if obstacle := self._obstacle(run, event):
                run.requests.clear()
                self.not_judged(obstacle)
            else:
                run.requests = [*run.requests[-_PAUSES:], event]
                if len(run.requests) > _PAUSES:
                    self._judge(run)

    def _run_of(self, answer: WebhookAnswered) -> _Run | None:
        request = request_in(answer)
        trail = self.view[Recent].trails.get((str(request.get("namespace")), str(request.get("name"))))
        if trail is None or trail.fleet is None or len(trail.scalers) != 1:
            return None
        scaler = trail.scalers[0].latest
        policy = policy_of(scaler.object)
        if kind_of(policy) != "Webhook" or address_in(settings_of(policy)) != address_of(answer):
            return None
        run = self._runs.get(scaler.object.metadata.uid)
        if run is None or run.fleet is not trail.fleet:
            run = self._runs[scaler.object.metadata.uid] = _Run(scaler, trail.fleet)
        return run

    def _obstacle(self, run: _Run, answer: WebhookAnswered) -> str:
        """Agones retries a sync that fails, and keeps the old interval until its cache shows an edit."""
        scaler, size = run.scaler.object, run.fleet.object.spec.replicas
        agreed = said(answer) in (Outcome("size", size), Outcome("declined"))
        if not (agreed and able(scaler) and scaler.status.get("desiredReplicas") == size):
            return "the sync may have been a retry"
        began, changed = self.view[Stubs].began(answer), max(run.scaler.time, run.fleet.time)
        if self.view.quiet.less_busy_time(self.view.quiet.between(changed, began), began) < LATE:
            return "the autoscaler, its Fleet or the controller had just changed"
        if self.view[Recent].may_miss_an_edit(scaler.metadata.namespace, began - LATE):
            return "an edit was under way"
        return ""

    def _judge(self, run: _Run) -> None:
        period, pairs = period_of(run.scaler.object), list(pairwise(run.requests))
        pauses = [after.start - before.start for before, after in pairs]
        idle = min(after.start - before.end for before, after in pairs)
        too_often = max(pauses) < _SHORT * period
        too_seldom = idle > _LONG * period + _LONG_MARGIN and max(pauses) < _ALIKE * min(pauses)
        self.judged()
        if (too_often or too_seldom) and not run.reported:
            rhythm = f"called its webhook every {sum(pauses) / len(pauses):.1f} s, though its interval is {period} s"
            self.violated(run.scaler.object.ref, f"{title(run.scaler)} {rhythm}.", run.scaler, *run.requests[-3:])
        run.reported = too_often or too_seldom
