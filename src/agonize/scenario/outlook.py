"""Tells when the checks have proved that waiting is of no more use.

It gives up only where the history already holds a violation, or is bound to, so the test fails either way.
"""

import time
from dataclasses import dataclass
from typing import Any

from agonize.cluster.kube import ApiError
from agonize.history import events, objects
from agonize.record.recorder import Recorder, RecordingFailed
from agonize.record.world import Tracked, World

LOOK_EVERY = 1.0
# What was wrong before a wait began need not be what holds it up.
GRACE = 5.0
# Asking what is overdue looks at every object, so it is rarer where there are thousands.
_SHARE_FOR_LOOKING = 0.003


@dataclass
class Progress:
    """Of one wait."""

    subject: Tracked[Any]
    began: float
    moved: float  # when the subject last changed, or was first found to have a violation
    version: objects.Object | None = None


class Outlook:
    def __init__(self, recorder: Recorder) -> None:
        # A known fault's own scenario may pass with violations, and which are excused shows only at its end.
        self.expects_violations = False
        self._recorder = recorder
        self._overdue: list[tuple[str, str]] = []
        self._next_look = 0.0

    def follow(self, subject: Tracked[Any]) -> Progress:
        return Progress(subject, began=self._recorder.now(), moved=self._recorder.now())

    def hopeless(self, wait: Progress) -> str | None:
        """Why the wait should end. Call it every second or so."""
        if self.expects_violations:
            return None
        recorder = self._recorder
        with recorder.changed:
            now, subject = recorder.now(), wait.subject.view
            violation = recorder.judge.first_violation(subject.ref)
            if not violation or subject is not wait.version:
                wait.moved, wait.version = now, subject if violation else None
            elif now - wait.moved >= GRACE:
                return f"{violation.check}: {violation.message.removesuffix('.')}"
            if now - wait.began < GRACE or not self._lapse_near(subject):
                return None
        return self._lapse_near(subject) if self._confirm() else None

    def settle(self, limit: float, limit_once_failed: float) -> None:
        """Wait until nothing is awaited but what is overdue. The caller holds `changed`."""
        recorder, judge = self._recorder, self._recorder.judge
        began = time.monotonic()
        while not recorder.wait_for(lambda: not judge.awaited(), min(LOOK_EVERY, began + limit - time.monotonic())):
            overdue = self._look()
            if not self.expects_violations and (judge.first_violation() or overdue):
                limit = min(limit, time.monotonic() - began + limit_once_failed)
            if time.monotonic() - began >= limit or (overdue and not judge.worth_awaiting(recorder.now())):
                return

    def _look(self) -> list[tuple[str, str]]:
        if (now := self._recorder.now()) >= self._next_look:
            before = time.thread_time()
            self._overdue = self._recorder.judge.overdue(now)
            self._next_look = now + (time.thread_time() - before) / _SHARE_FOR_LOOKING
        return self._overdue

    def _confirm(self) -> bool:
        """A watch that has died unnoticed looks like an Agones that does nothing."""
        try:
            self._recorder.catch_up()
        except (ApiError, RecordingFailed):
            return False
        self._next_look = 0.0
        return True

    def _lapse_near(self, subject: objects.Object) -> str | None:
        with self._recorder.changed:
            overdue = self._look()
            family = _family_of(subject, self._recorder.world) if overdue else ()
        return next((f"{lapse}, for too long" for ref, lapse in overdue if ref in family), None)


def _family_of(subject: objects.Object, world: World) -> set[str]:
    """The object, those that it belongs to, and for a Fleet those that belong to it."""
    metadata = subject.metadata
    names = {metadata.name, _fleet_of(subject), *(owner.name for owner in metadata.owner_references)}
    if isinstance(subject, objects.Fleet):
        scalers = world.present(events.FleetAutoscalerSeen.watch, objects.FleetAutoscaler)
        others: list[Tracked[Any]] = [*world.servers(), *world.sets(), *scalers]
        names.update(each.view.metadata.name for each in others if _fleet_of(each.view) == metadata.name)
    return {f"{metadata.namespace}/{name}" for name in names if name}


def _fleet_of(found: objects.Object) -> str | None:
    if isinstance(found, objects.FleetAutoscaler):
        return found.spec.get("fleetName")
    return found.metadata.labels.get(objects.FLEET_LABEL)
