"""The frame for promises that Agones need only keep in time. They are judged at every quiet stretch."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, NamedTuple

from agonize.checks.base import Check
from agonize.checks.evidence import Evidence
from agonize.history.events import Ended, Event, Gap, Reconnected, Seen, Settled
from agonize.model.coverage import CUT_SHORT
from agonize.model.quiet import PATIENCE


@dataclass(slots=True)
class Standing:
    """How one object stands at this moment."""

    subject: Seen
    lapse: str  # what is wrong, as a clause that names the object; empty if nothing is
    # The last changes to what the promise depends on. Agones's time runs from the latest.
    causes: tuple[Event, ...]
    watches: tuple[type[Seen], ...]  # those that show all of that
    topic: str = ""  # tells apart several standings of one object
    patience: float = PATIENCE
    not_before: float = 0.0  # when something else stopped holding Agones up
    # False for a sidecar's own work, whose time runs on while Agones's Pods are down.
    needs_controller: bool = True
    # False if the lapse is not worth waiting for. It still counts if it has lasted.
    awaited: bool = True
    # Something that the history cannot rule out, and that would clear Agones.
    excuse: str = ""
    excuse_is_gap: bool = False
    # Why it cannot be judged at all for now, in words that name no object. Judging resumes when this is empty again.
    skip: str = ""
    facts: object = None

    @property
    def key(self) -> tuple[str, str]:
        return self.subject.object.metadata.uid, self.topic

    @property
    def since(self) -> float:
        return max(self.not_before, *[each.time for each in self.causes])


class Overdue(NamedTuple):
    standing: Standing
    quiet: float
    now: Event


class EventualCheck(Check):
    """A subclass supplies `standings`. The judge calls `take_stock` every few seconds, and at `Settled`."""

    observes: ClassVar[tuple[type[Event], ...]] = ()
    # The clean-up after `Settled` puts the promise to the test, so the last word is said at `Ended`.
    judges_clean_up: ClassVar[bool] = False

    def __init__(self) -> None:
        self._stretches: dict[tuple[str, str], float] = {}  # when the last one that was counted began
        self._blamed: set[tuple[str, str]] = set()  # until they come right
        # A watch that has died unnoticed looks like a quiet one, so these wait for the last word.
        self._held: list[Overdue] = []
        self._concluded = False

    def standings(self) -> Iterable[Standing]:
        raise NotImplementedError

    def too_young(self, standing: Standing) -> None:
        """At the last word, a lapse that nobody waited for has not lasted long enough."""
        self.not_judged("the test did not wait for it")

    def awaited(self) -> list[str]:
        waiting = (each for each in self._current() if each.lapse and each.awaited and not each.skip)
        return [each.lapse for each in waiting if each.key not in self._blamed]

    def overdue(self, time: float) -> list[Standing]:
        """The lapses that would be violations if nothing happened until then."""
        lapses = (each for each in self._current() if each.lapse and not (each.skip or each.excuse))
        visible = filter(self._visible, lapses)
        return [each for each in visible if self._quiet(each, each.since, time, False) > each.patience]

    def take_stock(self, now: Event) -> None:
        """`now` is about to happen. All that is judged came before it."""
        if isinstance(now, Gap | Reconnected):
            self._withdraw(now.watch)
            return
        caught_up = isinstance(now, Settled | Ended)
        last_word = isinstance(now, Ended) or (caught_up and not self.judges_clean_up)
        standings = list(self._current())
        self._blamed.intersection_update(each.key for each in standings if each.lapse)
        counted, self._stretches = self._stretches, {}
        for standing in standings:
            since = standing.since
            quiet = self._quiet(standing, since, now.time, caught_up)
            due = quiet > standing.patience and self._visible(standing)
            if due or last_word:
                self._stretches[key := standing.key] = since
                self._judge(standing, due, quiet, now, counted.get(key) != since)
        if caught_up:
            self._report_held()
        self._concluded |= last_word

    def conclude(self) -> None:
        """The history has no more events, and may have had no last word."""
        self._report_held()
        for standing in self._current():
            if standing.skip:
                self.not_judged(standing.skip)
            elif not standing.lapse:
                if self._visible(standing):
                    self.judged()
            elif standing.awaited and standing.key not in self._blamed:
                self._doubt(f"{standing.lapse}, and {CUT_SHORT}")

    def _current(self) -> Iterable[Standing]:
        standings = () if self._concluded else self.standings()
        watched = cache(lambda kinds: all(self.coverage.watched(kind.watch) for kind in kinds))
        return (each for each in standings if watched(each.watches))

    def _visible(self, standing: Standing) -> bool:
        return all(self.coverage.current(kind.watch) for kind in standing.watches)

    def _quiet(self, standing: Standing, since: float, time: float, caught_up: bool) -> float:
        quiet = self.view.quiet
        seconds = quiet.between(since, time) if standing.needs_controller else max(0.0, time - since)
        return seconds if caught_up else quiet.less_busy_time(seconds, time)

    def _judge(self, standing: Standing, due: bool, quiet: float, now: Event, is_new: bool) -> None:
        if standing.skip:
            if is_new:
                self.not_judged(standing.skip)
        elif not self._visible(standing):
            ref = standing.subject.object.ref
            self.cannot_tell(f"{standing.lapse or f'{ref} seems in order'}, but a gap in a watch may hide the rest")
        elif not standing.lapse:
            if is_new:
                self.judged()
        elif standing.key in self._blamed:
            return
        elif due:
            self._blamed.add(standing.key)
            self._held.append(Overdue(standing, quiet, now))
        elif standing.awaited:
            self._doubt(f"{standing.lapse}, but has had only {quiet:.0f} s of quiet")
        else:
            self.too_young(standing)

    def _withdraw(self, watch: str) -> None:
        """The watch had shown nothing since these were found, so it may have been dead already."""
        heard = self.coverage.heard.get(watch, 0.0)
        for held in [each for each in self._held if heard < each.now.time]:
            if any(kind.watch == watch for kind in held.standing.watches):
                self._held = [each for each in self._held if each is not held]
                self._blamed.discard(held.standing.key)
                self.not_judged("a watch may have been cut off")

    def _report_held(self) -> None:
        for standing, quiet, now in self._held:
            finding = f"{standing.lapse}, after {quiet:.0f} s of quiet"
            if standing.excuse:
                doubt = self.cannot_see if standing.excuse_is_gap else self.cannot_tell
                doubt(f"{finding}, but {standing.excuse}")
                continue
            self.judged()
            causes = {id(each): each for each in (standing.subject, *standing.causes)}.values()
            end = now if isinstance(now, Settled) else Evidence(now.time, f"It had been so for {quiet:.0f} s")
            self.violated(standing.subject.object.ref, f"{finding}.", *causes, end, facts=standing.facts)
        self._held.clear()

    def _doubt(self, reason: str) -> None:
        if self.coverage.observed:  # an observer stops when it likes, so something is always under way
            self.not_judged("the history ended while Agones was at work")
        else:
            self.cannot_tell(reason)
