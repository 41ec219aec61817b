"""Which of two things came first in saved kubectl output, where only the objects' own timestamps can tell.

That output is read one whole kind after another, owners first. A check that joins two kinds therefore keeps what
it needs of an owner that is gone, and takes nothing from the order in which the two were read.
"""

import math
from datetime import datetime
from typing import NamedTuple

from agonize.history.events import Event, Gap, Synced
from agonize.history.kubectl import GameServerPrinted
from agonize.model.coverage import follows_directly
from agonize.model.states import BEFORE_THE_POD
from agonize.model.view import Model, View

# Timestamps are whole seconds, and a node's clock is not the API server's.
_CLOCK_ERROR = 2


def seconds(stamp: str | None) -> float | None:
    try:
        return datetime.fromisoformat(stamp or "").timestamp()
    except ValueError:
        return None


class Span(NamedTuple):
    """When something can have happened. Where it is neither before a moment nor after, the files do not tell."""

    earliest: float = -math.inf
    latest: float = math.inf

    def is_before(self, stamp: str | None) -> bool:
        moment = seconds(stamp)
        return self == BEFORE_THE_FILES or (moment is not None and self.latest + _CLOCK_ERROR < moment)

    def is_after(self, stamp: str | None) -> bool:
        moment = seconds(stamp)
        return self == NEVER or (moment is not None and moment + _CLOCK_ERROR < self.earliest)


BEFORE_THE_FILES = Span(-math.inf, -math.inf)
NEVER = Span(math.inf, math.inf)


class ServerTimes(Model):
    """When each GameServer left Creating, and when it was shut down or deleted."""

    observes = (GameServerPrinted, Gap, Synced)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._started: dict[str, Span] = {}
        self._ended: dict[str, Span] = {}
        self._known: set[str] = set()
        self._clock = -math.inf  # the latest timestamp so far, which every later write follows
        self._lost_at: float | None = None  # the clock when the watch was lost, until it is whole again
        self._in_first_list = True

    def started(self, uid: str) -> Span:
        return self._started.get(uid) or self._not_seen(uid)

    def ended(self, uid: str) -> Span:
        return self._ended.get(uid) or self._not_seen(uid)

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerPrinted):
            self._see(event)
        elif isinstance(event, Gap | Synced) and event.watch == GameServerPrinted.watch:
            self._in_first_list = False
            if isinstance(event, Synced):
                self._lost_at = None
            elif self._lost_at is None:
                self._lost_at = self._clock

    def _see(self, event: GameServerPrinted) -> None:
        server, uid = event.object, event.object.metadata.uid
        written, deleted = seconds(event.state_written), seconds(server.metadata.deletion_timestamp)
        self._known.add(uid)
        if uid not in self._started and server.status.state not in BEFORE_THE_POD:
            self._started[uid] = self._span(event, written)
        if uid not in self._ended and server.status.state == "Shutdown":
            self._ended[uid] = self._span(event, written)
        elif uid not in self._ended and (server.terminating or event.gone):
            self._ended[uid] = self._span(event, None) if deleted is None else Span(deleted, deleted)
        if deleted is not None and deleted < (end := self._ended[uid]).latest:
            self._ended[uid] = end._replace(latest=deleted)
        stamps = written, deleted, seconds(server.metadata.creation_timestamp)
        self._clock = max([self._clock, *(stamp for stamp in stamps if stamp is not None)])

    def _span(self, event: GameServerPrinted, written: float | None) -> Span:
        """Of the change that this version is the first to show."""
        if self._in_first_list:
            return BEFORE_THE_FILES
        if written is not None and follows_directly(event):
            return Span(written, written)
        return Span(self._clock if self._lost_at is None else self._lost_at, math.inf if written is None else written)

    def _not_seen(self, uid: str) -> Span:
        if uid not in self._known:
            return Span()
        return NEVER if self._lost_at is None else Span(earliest=self._lost_at)
