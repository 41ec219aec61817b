"""Checks of what must come true once things are at rest."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from agonize.checks.base import Check
from agonize.history.describe import title
from agonize.history.events import Event, Seen, Settled, SystemPodSeen
from agonize.model.quiet import PATIENCE
from agonize.model.strategy import keeps_surge


@dataclass(slots=True)
class Standing:
    """How one object stands at this moment."""

    subject: Seen
    errors: list[str]  # empty if all is well
    last_change: Seen  # to anything on which the errors depend
    watches: tuple[type[Seen], ...]  # those that show all of that
    known_fault: str | None = None
    # False if the errors are not worth waiting for. They still count if they have lasted.
    awaited: bool = True
    patience: float = PATIENCE
    # Something that the history cannot rule out, and that would clear Agones.
    excuse: str = ""
    hidden: bool = False  # that excuse is a gap


class ConvergenceCheck(Check):
    """A subclass follows the cluster in `observe`, passes `EVENTS` on to this class, and supplies `standings`."""

    EVENTS = (Settled, SystemPodSeen)
    aspect: ClassVar[str]  # what is judged of an object, such as its "status"

    def __init__(self) -> None:
        self._settled = False
        self._reported: set[str] = set()

    @property
    def keeps_surge(self) -> bool:
        return keeps_surge(self.coverage.header.gates)

    def standings(self) -> Iterable[Standing]:
        raise NotImplementedError

    def observe(self, event: Event) -> None:
        if isinstance(event, Settled):
            self._settled = True
            self._judge(event)

    def awaited(self) -> list[str]:
        return [
            f"{title(standing.subject)} to correct its {self.aspect}: {standing.errors[0]}"
            for standing in self.standings()
            if standing.errors and standing.awaited
        ]

    def finish(self) -> None:
        if not self._settled:
            self._judge(None)

    def unawaited(self, standing: Standing) -> None:
        """Errors that nobody waited for are too young to judge."""

    def _judge(self, settled: Settled | None) -> None:
        for standing in self.standings():
            if not all(self.coverage.watched(kind.watch) for kind in standing.watches):
                continue
            if not all(self.coverage.current(kind.watch) for kind in standing.watches):
                self.cannot_tell(
                    f"a gap in a watch hides what the {self.aspect} of {title(standing.subject)} should be"
                )
            elif not standing.errors:
                self.judged()
            elif settled is not None and self._quiet_for(standing, settled) > standing.patience:
                self._report(standing, settled)
            elif not standing.awaited:
                self.unawaited(standing)
            elif not self.coverage.observed:  # where the other party may be in mid-action
                self._doubt(standing, settled)

    def _quiet_for(self, standing: Standing, settled: Settled) -> float:
        return self.view.quiet.between(standing.last_change.time, settled.time)

    def _doubt(self, standing: Standing, settled: Settled | None) -> None:
        name, errors = title(standing.subject), "; ".join(standing.errors)
        if settled is None:
            self.cannot_tell(f"the history stops before {name} had time to settle: {errors}")
        else:
            quiet = self._quiet_for(standing, settled)
            self.cannot_tell(f"{name} had only {quiet:.0f} s of quiet in which to settle: {errors}")

    def _report(self, standing: Standing, settled: Settled) -> None:
        subject, last = standing.subject, standing.last_change
        if subject.object.metadata.uid in self._reported:
            return
        self._reported.add(subject.object.metadata.uid)
        quiet, errors = self._quiet_for(standing, settled), "; ".join(standing.errors)
        text = f"{self.aspect} of {title(subject)} is still wrong after {quiet:.0f} s of quiet: {errors}"
        if standing.excuse:
            (self.hidden_by_gap if standing.hidden else self.cannot_tell)(f"the {text}; but {standing.excuse}")
        else:
            evidence = [subject, *([] if last is subject else [last]), settled]
            self.violated(subject.object.ref, f"The {text}.", *evidence, known_fault=standing.known_fault)


def latest(*events: Seen | None) -> Seen:
    return max((event for event in events if event is not None), key=lambda event: event.time)
