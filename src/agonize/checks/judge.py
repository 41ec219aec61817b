"""Runs checks over a history and adds up their answers."""

import gc
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from msgspec import Struct

from agonize.checks.base import Account, Check, Tally, Verdict, Violation, made, worst
from agonize.checks.eventual import EventualCheck
from agonize.checks.recognition import recognised
from agonize.history.events import Broken, Ended, Event, Gap, Reconnected, Settled
from agonize.history.redact import redact_text
from agonize.history.standin import caveat_for
from agonize.model.versions import RecentVersions
from agonize.model.view import Model, View

CRASHED = "the check crashed"

_TURNING_POINTS = frozenset({Settled, Ended, Gap, Reconnected})
# Taking stock looks at every object, so it is rarer where there are many.
_SECONDS_BETWEEN_LOOKS = (2.0, 30.0)
_OBJECTS_A_SECOND = 25
_NEW_OBJECTS_BETWEEN_COLLECTIONS = 50_000

_C = TypeVar("_C", bound=Check)
_T = TypeVar("_T")


class Judgement(Struct, frozen=True):
    verdict: Verdict
    events: int
    checks: dict[str, Verdict]
    violations: list[Violation]
    doubts: list[str]  # why each unknown check could not tell
    notices: list[str] = []
    caveat: str | None = None
    tallies: dict[str, Tally] = {}


class Judge:
    def __init__(self, checks: Iterable[type[Check]]) -> None:
        self.view = view = View()
        view.add(RecentVersions)
        self._accounts: list[tuple[Check, Account]] = []
        for kind in checks:
            for model in kind.consults:
                view.add(model)
            account = Account(view)
            self._accounts.append((made(kind, account), account))
        self._working: list[Model | Check] = [*view.models.values(), *(check for check, _ in self._accounts)]
        self._observers: dict[type[Event], list[tuple[Model | Check, Callable[[Event], None]]]] = {}
        self._doubts: list[str] = []
        self._last_look, self._next_look, self._versions_then = 0.0, _SECONDS_BETWEEN_LOOKS[0], 0

    def observe(self, event: Event) -> None:
        kind = type(event)
        if event.time >= self._next_look or kind in _TURNING_POINTS:
            self._take_stock(event)
        self.view.apply(event)
        if type(event) is Broken:
            self._doubts.append(f"the recording failed: {event.reason}")
        observers = self._observers.get(kind)
        if observers is None:
            observers = [(each, each.observe) for each in self._working if issubclass(kind, each.observes)]
            self._observers[kind] = observers
        for observer, observe in observers:
            try:
                observe(event)
            except Exception as error:
                self._retire(observer, error)

    def awaited(self) -> list[str]:
        return self._ask(Check, lambda check: [f"{check.name}: {goal}" for goal in check.awaited()])

    def overdue(self, time: float) -> list[tuple[str, str]]:
        """Each object that Agones has left wrong for too long by then, and what is wrong with it.

        Each will be a violation whatever comes next, unless a watch turns out to have been cut off.
        """
        # A lapse that became due since the last look may yet come right before the next, and would then pass.
        time = time if time >= self._next_look else self._last_look
        return self._ask(
            EventualCheck,
            lambda check: [(each.subject.object.ref, f"{check.name}: {each.lapse}") for each in check.overdue(time)],
        )

    def worth_awaiting(self, time: float) -> list[str]:
        """What is awaited, and not yet overdue."""
        overdue = {lapse for _, lapse in self.overdue(time)}
        return [goal for goal in self.awaited() if goal not in overdue]

    def first_violation(self, ref: str | None = None) -> Violation | None:
        """Of this object, or of any. It is quick, since it looks for no known fault."""
        found = (finding.violation for _, account in self._accounts for finding in account.findings)
        return next((each for each in found if ref in (None, each.object)), None)

    def violations(self) -> list[Violation]:
        """Those found so far."""
        return [recognised(finding, self.view) for _, account in self._accounts for finding in account.findings]

    def finish(self) -> Judgement:
        self._ask(EventualCheck, lambda check: check.conclude())
        self._ask(Check, lambda check: check.finish())
        if self.view.faults.caused_every_gap:
            for _, account in self._accounts:
                account.overlook_gaps()
        named = [(check.name, account) for check, account in self._accounts]
        return Judgement(
            verdict=worst(["unknown" if self._doubts else "not-checked", *(each.verdict for _, each in named)]),
            events=self.view.events,
            checks={name: each.verdict for name, each in named},
            violations=self.violations(),
            doubts=self._doubts
            + [f"{name}: {doubt}" for name, each in named for doubt in each.doubts + each.gap_doubts],
            notices=[f"{name}: {notice}" for name, each in named for notice in each.notices],
            caveat=caveat_for(self.view.coverage.header.system),
            tallies={name: _tally(each) for name, each in named if each.judged or each.skipped},
        )

    def _take_stock(self, now: Event) -> None:
        view = self.view
        if now.time >= self._next_look:
            view.quiet.note_rate(view.server_versions - self._versions_then, self._last_look, now.time)
            least, most = _SECONDS_BETWEEN_LOOKS
            pause = min(max(least, (len(view.servers) + len(view.sets)) / _OBJECTS_A_SECOND), most)
            self._last_look, self._next_look, self._versions_then = now.time, now.time + pause, view.server_versions
        if isinstance(now, Reconnected):  # what it missed is about to follow
            self._next_look = max(self._next_look, now.time + _SECONDS_BETWEEN_LOOKS[0])
        self._ask(EventualCheck, lambda check: check.take_stock(now))

    def _ask(self, kind: type[_C], question: Callable[[_C], list[_T] | None]) -> list[_T]:
        answers: list[_T] = []
        for check in self._working:
            if isinstance(check, kind):
                try:
                    answers += question(check) or ()
                except Exception as error:
                    self._retire(check, error)
        return answers

    def _retire(self, crashed: Model | Check, error: Exception) -> None:
        """What crashed has not said yes, and neither its state nor what rests on that can be trusted."""
        self._working = [other for other in self._working if other is not crashed]
        self._observers.clear()
        for check, account in self._accounts:
            if check is crashed:
                account.doubts.append(f"{CRASHED}: {error!r}")
        for dependant in self._working:
            if type(crashed) in dependant.consults:
                self._retire(dependant, error)


def _tally(account: Account) -> Tally:
    """The reasons become keys in saved files, where redaction looks only at values."""
    skipped = Counter[str]()
    for reason, count in account.skipped.items():
        skipped[redact_text(str(reason))] += count
    return Tally(account.judged, dict(skipped.most_common()))


def judge(events: Iterable[Event], checks: Iterable[type[Check]]) -> Judgement:
    running = Judge(checks)
    with rare_collections():
        for event in events:
            running.observe(event)
        return running.finish()


@contextmanager
def rare_collections() -> Iterator[None]:
    """Events hold no cycles, yet searching them for some would take a sixth of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(_NEW_OBJECTS_BETWEEN_COLLECTIONS, *usual[1:])
    try:
        yield
    finally:
        if usual[0] != _NEW_OBJECTS_BETWEEN_COLLECTIONS:  # or another thread is judging, and restores it
            gc.set_threshold(*usual)
