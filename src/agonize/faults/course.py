"""The life of one fault: injected, proven, undone and healed, with each step in the history."""

import math
import threading
from collections.abc import Callable
from types import TracebackType
from typing import Self

from agonize.cluster.undo import UndoLog
from agonize.errors import Inconclusive
from agonize.faults.base import Fault, NotYet, keep_trying
from agonize.faults.health import RECOVERY_LIMIT
from agonize.history.events import Effect, Event, FaultBegun, FaultHealed, FaultLanded, Victim
from agonize.record.recorder import RecordingFailed
from agonize.scenario.workspace import Refused

__tracebackhide__ = True

# Extensions and the allocator go on answering for 18 s after they are told to stop.
LANDING_LIMIT = 60.0
UNDO_LIMIT = 45.0
MOMENT_LIMIT = 30.0
_WATCH_LAG = 2.0


class Course:
    def __init__(
        self, id: str, fault: Fault, victims: list[Victim], record: Callable[[Event], None], log: UndoLog | None
    ) -> None:
        """`log` is for a fault that would outlast the test's namespace."""
        self.fired_at = math.inf
        self.delay = 0.0  # between its moment and its injection
        self._fault, self._record, self._log = fault, record, log
        effects = None if fault.effects is None else tuple(map(Effect, fault.effects))  # refuses a misspelt one
        self._begun = FaultBegun(id, fault.name, fault.action, fault.via, victims, effects)
        self._entry = f"{fault.site.namespace}-{id}"
        self._recorder = fault.site.workspace.recorder
        self._acting = threading.RLock()
        self._fired, self._over = threading.Event(), threading.Event()
        self._injected = self._in_place = self._undone = False
        self._landing: FaultLanded | None = None
        self._healing: FaultHealed | None = None

    @property
    def has_landed(self) -> bool:
        return bool(self._landing and self._landing.landed)

    def require_landed(self) -> None:
        """An aimed fault whose moment does not come is given up."""
        if not self._fired.wait(self.delay + MOMENT_LIMIT + LANDING_LIMIT):
            self.undo()
        if self._landing and not self._landing.landed:
            raise Inconclusive(f"The fault {self._fault.name} did not land: {self._landing.proof}")

    def require_healed(self) -> None:
        """Call `undo` first."""
        self._over.wait()
        if self._healing and not self._healing.healed:
            raise Inconclusive(f"The fault {self._fault.name} was not healed: {self._healing.error}")

    def fire(self) -> None:
        with self._acting:
            if self._undone:
                return
            try:
                if self._log:
                    self._log.note(self._entry, self._fault.undoings())
                self._record(self._begun)
                self._injected, self.fired_at = True, self._recorder.now()
                self._prove(self._inject_and_prove)
            finally:
                self._fired.set()
            if self._landing and not (self._fault.lasts and self.has_landed):
                self.undo()

    def _inject_and_prove(self) -> str | None:
        keep_trying(self._fault.inject, timeout=0)
        self._in_place = True
        return None if self._fault.lands_on_use else self._patiently(self._proof, LANDING_LIMIT)

    def _proof(self) -> str:
        if not (proof := self._fault.proof()):
            raise TypeError(f"proof() of {self._fault.name} must return what shows that it landed, or raise NotYet")
        return proof

    def _last_proof(self) -> str:
        if not (self._fault.lands_on_use and self._in_place):
            raise NotYet("the test ended first")
        try:
            return keep_trying(self._proof, _WATCH_LAG)
        except Exception as error:  # it must still be undone
            raise NotYet(str(error)) from None

    def _prove(self, find_proof: Callable[[], str | None]) -> None:
        try:
            if proof := find_proof():
                self._land(True, proof)
        except (NotYet, Refused) as error:
            self._land(False, str(error))

    def _land(self, landed: bool, proof: str) -> None:
        self._landing = FaultLanded(self._begun.fault, landed, proof)
        self._record(self._landing)

    def undo(self) -> None:
        with self._acting:
            if self._undone:
                return
            if not self._injected:
                self._record(self._begun)
                self._land(False, "its moment never came")
            elif self._landing is None:
                self._prove(self._last_proof)
            error = self._lift() if self._injected else ""
            threading.Thread(target=self._see_to_recovery, args=(self._recorder.now(), error), daemon=True).start()
            self._undone = True  # last, so that whatever interrupts this leaves it to be done again
            self._fired.set()

    def _lift(self) -> str:
        try:
            keep_trying(self._fault.undo, UNDO_LIMIT)
        except Exception as error:  # the other faults must still be undone
            return str(error) or repr(error)
        if self._log:
            self._log.strike(self._entry)
        return ""

    def _see_to_recovery(self, undone: float, error: str) -> None:
        try:
            if self._injected and not error:
                self._patiently(self._fault.recovered, RECOVERY_LIMIT)
        except BaseException as failure:  # pytest's own too, or the test would wait for this thread for ever
            error = str(failure) if isinstance(failure, NotYet | RecordingFailed) else repr(failure)
        self._healing = FaultHealed(self._begun.fault, not error, round(undone, 4), error, time=self._recorder.now())
        try:
            self._record(self._healing)
        finally:
            self._over.set()

    def _patiently(self, attempt: Callable[[], str | None], timeout: float) -> str | None:
        """For as long as there is a recording."""
        return keep_trying(attempt, timeout, lambda: self._recorder.wait_for(lambda: True, timeout=0))


class Injection:
    """Leaving a `with` block heals it. If it does not land or cannot be healed, the test is inconclusive."""

    def __init__(self, course: Course) -> None:
        self._course = course

    @property
    def has_landed(self) -> bool:
        return self._course.has_landed

    def landed(self) -> Self:
        """Wait until an aimed fault has landed."""
        self._course.require_landed()
        return self

    def undo(self) -> Self:
        """Undo it once it has landed, and go on while its victims recover."""
        self.landed()._course.undo()
        return self.landed()

    def heal(self) -> Self:
        """Undo it, and wait until its victims work again."""
        self.undo()._course.require_healed()
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if error is None:  # otherwise the end of the test heals it, and the error stays the test's
            self.heal()
