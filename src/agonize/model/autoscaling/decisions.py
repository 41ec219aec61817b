"""Rules on every resize of a Fleet and every status that an autoscaler writes."""

from dataclasses import dataclass, field, replace
from typing import Literal

from agonize.history.describe import title
from agonize.history.events import Ended, Event, FleetAutoscalerSeen, FleetSeen, Gap, WebhookAnswered
from agonize.history.objects import FleetAutoscaler
from agonize.model.autoscaling.outcome import Outcome, Sync
from agonize.model.autoscaling.policies import Policies
from agonize.model.autoscaling.recent import LATE, Recent, Term, Trail, resizes
from agonize.model.autoscaling.rulings import (
    FAILURE,
    REMOVAL,
    Ruling,
    WrongSize,
    differences,
    flaw_in_itself,
    in_words,
    topic_of,
)
from agonize.model.autoscaling.specs import FleetKey, able, fleet_key, key_of, kind_of, policy_of, writes_status
from agonize.model.autoscaling.stub import FOREIGN
from agonize.model.view import Model, View

REPORTED = "the autoscaler has not been right since its last violation"
_LOG_IS_BEHIND = "the stub's log may be incomplete"
_MOST_OPEN = 8
# By then the checks, which look at least every 30 s, have reported it.
_KEPT_OPEN = LATE + 35


@dataclass(slots=True, eq=False)
class _Decision:
    key: FleetKey
    event: FleetSeen | FleetAutoscalerSeen
    before: FleetSeen | FleetAutoscalerSeen
    since: float  # it rests on nothing that was replaced earlier
    oldest_fleet: int = 0  # nor on a version of the Fleet before this one
    ruling: Ruling = field(init=False)


class Decisions(Model):
    """The watches have no common order, so a decision that nothing explains stays open for what may yet come."""

    observes = (FleetSeen, FleetAutoscalerSeen, WebhookAnswered, Gap, Ended)
    consults = (Recent, Policies)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.rulings: list[Ruling] = []  # the final ones that the latest event brought
        self.own_resize: FleetSeen | None = None  # the last that an autoscaler must have made
        self.reported: set[str] = set()  # autoscalers, until they are edited or decide right
        self._recent, self._policies = view[Recent], view[Policies]
        self._open: list[_Decision] = []
        self._fleet_seen: dict[str, int] = {}  # by each autoscaler, at the least. A cache does not go back.

    def observe(self, event: Event) -> None:
        self.rulings = []
        if self._open:
            self._review(event)
        if isinstance(event, FleetSeen):
            if (fleet := self.view.before(event)) and resizes(fleet, event):
                self._see_resize(fleet, event)
        elif isinstance(event, FleetAutoscalerSeen) and (scaler := self.view.before(event)):
            uid = event.object.metadata.uid
            if event.gone or scaler.object.spec != event.object.spec:
                self.reported.discard(uid)
                self._fleet_seen.pop(uid, None)
            if writes_status(scaler, event):
                since = self._recent.horizon(event.time)
                self._decide(_Decision(fleet_key(event.object), event, scaler, since, self._fleet_seen.get(uid, 0)))

    def unexplained(self) -> list[Ruling]:
        """The oldest first. Servers that were seen since the last review may have explained some."""
        rulings = (self._rule(each) for each in self._open)
        return [each for each in rulings if each.flaw and not each.skip]

    def _see_resize(self, before: FleetSeen, event: FleetSeen) -> None:
        key = key_of(event)
        if self._recent.trails[key].terms:
            since = self._recent.horizon(event.time)
            if not self._recent.asked_for(event, since):
                self.own_resize = None if self.view.coverage.observed else event
                self._decide(_Decision(key, event, before, since))

    def _decide(self, decision: _Decision) -> None:
        decision.ruling = ruling = self._rule(decision)
        if not ruling.flaw and not ruling.skip:
            self.reported.discard(ruling.subject.object.metadata.uid)
        if not self._closes(decision):
            if sum(each.key == decision.key for each in self._open) < _MOST_OPEN:
                self._open.append(decision)
            else:
                self.rulings.append(
                    Ruling(ruling.topic, ruling.subject, skip="earlier decisions are still unexplained")
                )

    def _review(self, event: Event) -> None:
        quiet, waiting, self._open = self.view.quiet, self._open, []
        for decision in waiting:
            decision.ruling = ruling = self._rule(decision)
            if self._closes(decision):
                continue
            waited = quiet.less_busy_time(quiet.between(decision.event.time, event.time), event.time)
            if waited <= _KEPT_OPEN and not isinstance(event, Ended):
                self._open.append(decision)
            elif ruling.skip or waited <= LATE:
                skip = ruling.skip or "the history ended just after the decision"
                self.rulings.append(Ruling(ruling.topic, ruling.subject, skip=skip))

    def _closes(self, decision: _Decision) -> bool:
        ruling = decision.ruling
        uid = ruling.subject.object.metadata.uid
        if ruling.flaw and uid in self.reported:
            ruling = Ruling(ruling.topic, ruling.subject, skip=REPORTED)
        if ruling.final:
            self.rulings.append(ruling)
            if ruling.flaw and uid in self.view.autoscalers:
                self.reported.add(uid)
        return ruling.final

    def _rule(self, decision: _Decision) -> Ruling:
        event, before = decision.event, decision.before
        if isinstance(event, FleetAutoscalerSeen) and (flaw := flaw_in_itself(event.object)):
            return Ruling(_own_topic(event.object), event, f"{title(event)} {flaw}", (before, event))
        if isinstance(event, FleetAutoscalerSeen) and self.view.coverage.untimed:
            return Ruling(_own_topic(event.object), event, skip=self._recent.blind_spot(decision.key, decision.since))
        if (trail := self._recent.trails.get(decision.key)) is None or not trail.terms:
            ruling = decision.ruling
        elif isinstance(event, FleetAutoscalerSeen):
            ruling = self._on_status(decision, event, trail)
        else:
            assert isinstance(before, FleetSeen)
            ruling = self._on_resize(before, event, decision.since, trail)
        is_status = isinstance(event, FleetAutoscalerSeen)  # a resize rests on no Fleet but the one before it
        if ruling.flaw and (reason := self._recent.blind_spot(decision.key, decision.since, needs_fleets=is_status)):
            return Ruling(ruling.topic, ruling.subject, skip=reason)
        return ruling

    def _on_status(self, decision: _Decision, event: FleetAutoscalerSeen, trail: Trail) -> Ruling:
        scaler, sync = event.object, Sync(decision.since, event.time)
        versions = _from_version(trail.fleets_since(decision.since), decision.oldest_fleet)
        current = scaler.status.get("currentReplicas") or 0
        likely = [each for each in versions if each and each.object.status.replicas == current] if able(scaler) else []
        tried: list[tuple[FleetSeen | None, list[Outcome]]] = []
        fitting: list[Outcome] = []
        for fleet in likely or versions:
            outcomes = self._policies.outcomes(policy_of(scaler), fleet, sync)
            tried.append((fleet, outcomes))
            if fits := [each for each in outcomes if not differences(scaler, fleet, each)]:
                if fleet and not fitting and self.view.autoscalers.get(scaler.metadata.uid) is event:
                    self._fleet_seen[scaler.metadata.uid] = fleet.object.version
                fitting += fits
                if any(each.kind == "size" and not each.why for each in fits):
                    break
        if fitting:
            return _allowed(_own_topic(scaler), event, fitting)

        seen_by_then = [each for each in tried if each[0] is None or each[0].time <= event.time]
        fleet, outcomes = (seen_by_then or tried)[-1]
        topic = topic_of(scaler, outcomes)
        nearest = min((differences(scaler, fleet, each) for each in _foremost(outcomes)), key=len)
        flaw = f"{title(event)} wrote a wrong status: {'; '.join(map(str, nearest))}"
        flaw += f", since {in_words(outcomes)}" * all(each.chooses_nothing for each in outcomes)
        causes = tuple(each for each in (fleet, sync.answer, event) if each and each.time <= event.time)
        facts = self._facts(scaler, fleet, "status", scaler.status.get("desiredReplicas", 0), outcomes, sync)
        excuse = _LOG_IS_BEHIND * sync.log_is_behind
        return Ruling(topic, event, flaw, causes, final=False, excuse=excuse, facts=facts)

    def _on_resize(self, before: FleetSeen, event: FleetSeen, since: float, trail: Trail) -> Ruling:
        size, sync, terms = event.object.spec.replicas, Sync(since, event.time), trail.terms_since(since)
        resized = f"{title(event)} from {before.object.spec.replicas} to {size}"
        tried = [(term, self._policies.outcomes(policy_of(term.latest.object), before, sync)) for term in terms]
        for term, outcomes in reversed(tried):
            if fitting := [each for each in outcomes if each.kind == "size" and each.size == size]:
                return _allowed(kind_of(policy_of(term.latest.object)), term.latest, fitting)

        last = next((each for each in reversed(terms) if each.first.time <= event.time), (terms or trail.terms)[-1])
        subject, topic = last.latest, kind_of(policy_of(last.latest.object)) if terms else REMOVAL
        if self.view.coverage.observed:
            return Ruling(topic, subject, skip="somebody else may have resized the Fleet")
        if vague := next((each for _, outcomes in tried for each in outcomes if each.kind == "unknown"), None):
            return _on_unknown_resize(vague, terms, before, event)
        certain = not self._recent.may_miss_an_edit(event.object.metadata.namespace, since)
        if not terms:
            subject = last.ended or subject
            flaw = f"{title(subject)} had been deleted or given another Fleet, yet something resized {resized}"
            return Ruling(REMOVAL, subject, flaw, (before, event), final=certain)
        outcomes = next(outcomes for term, outcomes in tried if term is last)
        return Ruling(
            topic_of(subject.object, outcomes),
            last.first,
            f"{title(subject)} resized {resized}, though {in_words(outcomes)}",
            (sync.answer if sync.answer else before, event),
            final=certain and not (sync.consulted_servers or sync.log_is_behind),
            excuse=_LOG_IS_BEHIND * sync.log_is_behind,
            facts=self._facts(subject.object, before, "resize", size, outcomes, sync),
        )

    def _facts(
        self,
        scaler: FleetAutoscaler,
        fleet: FleetSeen | None,
        shown_by: Literal["resize", "status"],
        size: int,
        outcomes: list[Outcome],
        sync: Sync,
    ) -> WrongSize | None:
        otherwise = self._policies.outcomes(policy_of(scaler), fleet, replace(sync, removes_in_use=True))
        return WrongSize(scaler, fleet.object, shown_by, size, outcomes, otherwise) if fleet else None


def _own_topic(scaler: FleetAutoscaler) -> str:
    return kind_of(policy_of(scaler)) if able(scaler) else FAILURE


def _from_version(versions: list[FleetSeen | None], oldest: int) -> list[FleetSeen | None]:
    places = (place for place, each in enumerate(versions) if each and each.object.version == oldest)
    return versions[next(places, 0) :]


def _foremost(outcomes: list[Outcome]) -> list[Outcome]:
    return [each for each in outcomes if not each.chooses_nothing] or outcomes


def _allowed(topic: str, subject: FleetAutoscalerSeen, fitting: list[Outcome]) -> Ruling:
    if any(each.kind == "idle" for each in fitting):
        return Ruling(kind_of(policy_of(subject.object)), subject)
    if all(each.kind == "unknown" for each in fitting):
        return Ruling(topic, subject, skip=fitting[0].why)
    is_odd = all(each.kind == "size" and each.why for each in fitting)
    return Ruling(topic, subject, oddity=fitting[0].why * is_odd)


def _on_unknown_resize(vague: Outcome, terms: list[Term], before: FleetSeen, event: FleetSeen) -> Ruling:
    """All that can be asked is that an autoscaler which has resized its Fleet does not call itself unable."""
    size, subject = event.object.spec.replicas, terms[-1].latest
    topic = kind_of(policy_of(subject.object))
    # A sync that began before an edit or a deletion cannot write its status.
    if vague.why != FOREIGN.why or len(terms) > 1 or terms[0].ended or size in terms[0].reported:
        return Ruling(topic, subject, skip=vague.why)
    if able(subject.object):
        return Ruling(topic, subject, skip=vague.why, final=False)
    flaw = f"{title(subject)} was unable to scale, yet {title(event)} was resized to {size} when nobody else had asked"
    return Ruling(FAILURE, subject, flaw, (before, event), final=False)
