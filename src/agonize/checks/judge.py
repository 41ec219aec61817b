"""Runs checks over a history and adds up their answers."""

from collections.abc import Iterable

from msgspec import Struct

from agonize.checks.base import Check, Verdict, Violation, worst
from agonize.checks.coverage import Coverage
from agonize.checks.disruptions import Disruptions
from agonize.history.events import Broken, Event, Header
from agonize.history.kubectl import PrintedHeader
from agonize.history.standin import caveat_for

_FOR_THE_JUDGE = Disruptions.EVENTS | {*Coverage.EVENTS, Broken, Header, PrintedHeader}


class Judgement(Struct, frozen=True):
    verdict: Verdict
    events: int
    checks: dict[str, Verdict]
    violations: list[Violation]
    doubts: list[str]  # why each unknown check could not tell
    notices: list[str] = []
    caveat: str | None = None


class Judge:
    def __init__(self, checks: Iterable[type[Check]]) -> None:
        self._checks = [check() for check in checks]
        self._coverage = Coverage()
        self._faults = Disruptions(self._coverage)
        for check in self._checks:
            check.faults = self._faults
            if isinstance(check.coverage, Coverage):  # a user's check may have another use for the name
                check.coverage = self._coverage
        self._working = list(self._checks)
        self._observers: dict[type[Event], list[Check]] = {}
        self._events = 0
        self._doubts: list[str] = []

    def observe(self, event: Event) -> None:
        self._events += 1
        kind = type(event)
        if kind in _FOR_THE_JUDGE:
            self._coverage.observe(event)
            self._faults.observe(event)
            if isinstance(event, Broken):
                self._doubts.append(f"the recording failed: {event.reason}")
        observers = self._observers.get(kind)
        if observers is None:
            observers = [check for check in self._working if issubclass(kind, check.observes)]
            self._observers[kind] = observers
        for check in observers:
            try:
                check.observe(event)
            except Exception as error:
                self._retire(check, error)

    def awaited(self) -> list[str]:
        goals: list[str] = []
        for check in self._working:
            try:
                goals += [f"{check.name}: {goal}" for goal in check.awaited()]
            except Exception as error:
                self._retire(check, error)
        return goals

    def finish(self) -> Judgement:
        for check in self._working:
            try:
                check.finish()
            except Exception as error:
                self._retire(check, error)
        if self._faults.caused_every_gap:
            for check in self._checks:
                check.overlook_gaps()
        return Judgement(
            verdict=worst(["unknown" if self._doubts else "not-checked", *(check.verdict for check in self._checks)]),
            events=self._events,
            checks={check.name: check.verdict for check in self._checks},
            violations=[violation for check in self._checks for violation in check.violations],
            doubts=self._doubts + [f"{check.name}: {doubt}" for check in self._checks for doubt in check.doubts],
            notices=[f"{check.name}: {notice}" for check in self._checks for notice in check.notices],
            caveat=caveat_for(self._coverage.header.system),
        )

    def _retire(self, check: Check, error: Exception) -> None:
        """A check that crashed has not said yes, and its state can no longer be trusted."""
        check.cannot_tell(f"the check crashed: {error!r}")
        self._working = [other for other in self._working if other is not check]
        self._observers.clear()


def judge(events: Iterable[Event], checks: Iterable[type[Check]]) -> Judgement:
    running = Judge(checks)
    for event in events:
        running.observe(event)
    return running.finish()
