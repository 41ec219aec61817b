"""The frame for checks that pass on the model's rulings about autoscalers."""

from collections.abc import Iterator
from typing import ClassVar

from agonize.checks.eventual import EventualCheck, Standing
from agonize.history.describe import title
from agonize.history.events import Event, FleetAutoscalerSeen, FleetSeen, GameServerSeen, Seen
from agonize.model.autoscaling.decisions import Decisions
from agonize.model.autoscaling.recent import LATE
from agonize.model.autoscaling.rest import Rest, patience_with
from agonize.model.autoscaling.rulings import Ruling
from agonize.model.autoscaling.specs import period_of

WATCHES: tuple[type[Seen], ...] = (FleetAutoscalerSeen, FleetSeen)

_LONGEST_PERIOD_AWAITED = 5


class ScalerCheck(EventualCheck):
    """Judges each decision on its `topics` as it comes, and each autoscaler at rest."""

    observes: ClassVar[tuple[type[Event], ...]] = Decisions.observes
    consults = (Decisions, Rest)
    topics: ClassVar[tuple[str, ...]]

    def __init__(self) -> None:
        super().__init__()
        self._now = 0.0
        self._oddities: set[str] = set()

    def observe(self, event: Event) -> None:
        for ruling in self.view[Decisions].rulings:
            if ruling.topic in self.topics:
                self._pass_on(ruling)

    def take_stock(self, now: Event) -> None:
        self._now = max(self._now, now.time)
        super().take_stock(now)

    def standings(self) -> Iterator[Standing]:
        for ruling in self.view[Rest].rulings(self._now):
            if ruling.topic in self.topics:
                is_prompt = period_of(ruling.subject.object) <= _LONGEST_PERIOD_AWAITED
                of_servers = any(isinstance(each, GameServerSeen) for each in ruling.causes)
                yield Standing(
                    ruling.subject,
                    ruling.flaw,
                    ruling.causes,
                    (*WATCHES, GameServerSeen) if of_servers else WATCHES,
                    patience=patience_with(ruling.subject) if ruling.final else LATE,
                    awaited=(is_prompt and not ruling.slight) or not ruling.final,
                    excuse=ruling.excuse,
                    skip=ruling.skip,
                    facts=ruling.facts,
                )

    def _pass_on(self, ruling: Ruling) -> None:
        if ruling.skip:
            self.not_judged(ruling.skip)
            return
        self.judged()
        if ruling.flaw:
            events = {id(each): each for each in (ruling.subject, *ruling.causes)}.values()
            self.violated(ruling.subject.object.ref, f"{ruling.flaw}.", *events, facts=ruling.facts)
        elif ruling.oddity and ruling.oddity not in self._oddities:
            self._oddities.add(ruling.oddity)
            self.noticed(f"{title(ruling.subject)} chose a size that its policy does not give: {ruling.oddity}")
