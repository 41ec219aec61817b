"""How each autoscaler and its Fleet would stand if nothing changed any more."""

from collections.abc import Iterator
from dataclasses import replace

from agonize.history.describe import title
from agonize.history.events import Event, FleetAutoscalerSeen, FleetSeen, WebhookAnswered
from agonize.model.autoscaling.decisions import REPORTED, Decisions
from agonize.model.autoscaling.outcome import Outcome, Sync
from agonize.model.autoscaling.policies import Policies
from agonize.model.autoscaling.recent import LATE, Recent, Term, Trail
from agonize.model.autoscaling.rulings import (
    FAILURE,
    REMOVAL,
    Difference,
    Ruling,
    WrongSize,
    differences,
    in_words,
    topic_of,
)
from agonize.model.autoscaling.specs import FleetKey, able, kind_of, leaves, period_of, policy_of
from agonize.model.autoscaling.stock import Stock
from agonize.model.quiet import PATIENCE
from agonize.model.view import Model, View


def patience_with(scaler: FleetAutoscalerSeen) -> float:
    """Only its timer wakes it, so a whole interval may pass before anything is even late."""
    return max(PATIENCE, period_of(scaler.object) + LATE)


class Rest(Model):
    observes = (FleetSeen, FleetAutoscalerSeen, WebhookAnswered)
    consults = (Recent, Stock, Policies, Decisions)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._now = 0.0
        self._asked_at = -1, 0.0
        self._rulings: list[Ruling] = []

    def observe(self, event: Event) -> None:
        self._now = event.time

    def rulings(self, now: float) -> list[Ruling]:
        """One for each autoscaler. One that is not `final` is about a decision that is still unexplained."""
        now = max(now, self._now)
        if self._asked_at != (self.view.events, now):
            self._asked_at = self.view.events, now
            unexplained = reversed(self.view[Decisions].unexplained())
            oldest = {each.subject.object.metadata.uid: each._replace(final=False) for each in unexplained}
            at_rest = {each.subject.object.metadata.uid: each for each in self._at_rest(now)}
            self._rulings = list((at_rest | oldest).values())
        return self._rulings

    def _at_rest(self, now: float) -> Iterator[Ruling]:
        for key, trail in self.view[Recent].trails.items():
            scalers = trail.scalers
            for term in scalers:
                yield self._on_scaler(key, trail, term, now, shared=len(scalers) > 1)
            if not scalers and trail.terms and (ended := trail.terms[-1].ended) and ended.gone:
                # Any resize since has had a ruling of its own.
                skip = "somebody else may have resized the Fleet" * self.view.coverage.observed
                yield Ruling(REMOVAL, ended, causes=(ended,), skip=skip)

    def _on_scaler(self, key: FleetKey, trail: Trail, term: Term, now: float, shared: bool) -> Ruling:
        subject, fleet = term.latest, trail.fleet
        scaler, policy = subject.object, policy_of(subject.object)
        if shared:
            return Ruling(kind_of(policy), subject, causes=(subject,), skip="several autoscalers share the Fleet")
        if scaler.terminating or (fleet and fleet.object.terminating):
            return Ruling(kind_of(policy), subject, causes=(subject,), skip="it or its Fleet is being deleted")
        sync = Sync(now - patience_with(subject), now, at_rest=True)
        outcomes = self.view[Policies].outcomes(policy, fleet, sync)
        causes = self._causes(key, trail, term, sync)
        compared = [(_differences(subject, fleet, each), each) for each in outcomes]
        if fitting := [outcome for errors, outcome in compared if not errors]:
            topic = kind_of(policy) if able(scaler) or any(each.kind == "idle" for each in fitting) else FAILURE
            skip = fitting[0].why * all(each.kind == "unknown" for each in fitting)
            return Ruling(topic, subject, causes=causes, skip=skip)

        errors, _ = min(compared, key=lambda each: (each[1].chooses_nothing, len(each[0])))
        flaw = f"{title(subject)} has not caught up: {'; '.join(map(str, errors))}"
        flaw += f", since {in_words(outcomes)}" * all(each.chooses_nothing for each in outcomes)
        otherwise = self.view[Policies].outcomes(policy, fleet, replace(sync, removes_in_use=True))
        size = scaler.status.get("desiredReplicas", 0)
        facts = WrongSize(scaler, fleet.object, "rest", size, outcomes, otherwise) if fleet else None
        skip = REPORTED * (scaler.metadata.uid in self.view[Decisions].reported)
        slight = any([each.name for each in found] == ["currentReplicas"] for found, _ in compared)
        return Ruling(topic_of(scaler, outcomes), subject, flaw, causes, skip, slight=slight, facts=facts)

    def _causes(self, key: FleetKey, trail: Trail, term: Term, sync: Sync) -> tuple[Event, ...]:
        """Its own last version, the Fleet's last that matters, and the latest of anything else that does."""
        only_counts = all(kind_of(each) == "Buffer" for each in leaves(policy_of(term.latest.object)))
        fleet = trail.recounted if only_counts or not trail.fleets else trail.fleets[-1]
        others: list[Event | None] = [
            sync.answer,
            self.view[Stock].last_change(key) if sync.consulted_servers else None,
        ]
        others += (each.ended for each in trail.terms if each.ended is not term.first)
        other = max(filter(None, others), key=lambda each: each.time, default=None)
        return tuple(filter(None, (term.latest, fleet, other)))


def _differences(scaler: FleetAutoscalerSeen, fleet: FleetSeen | None, outcome: Outcome) -> list[Difference]:
    errors = differences(scaler.object, fleet, outcome)
    if outcome.kind == "idle":  # it may keep the status that it last had
        return []
    if fleet and outcome.kind == "size" and fleet.object.spec.replicas != outcome.size:
        return [Difference("the Fleet's spec.replicas", fleet.object.spec.replicas, outcome.size), *errors]
    return errors
