"""What a history can and cannot prove."""

from typing import TypeVar

from agonize.history.events import FORMAT, Ended, Event, Gap, Header, Seen, Synced
from agonize.history.kubectl import PrintedHeader

CUT_SHORT = "the history was cut short"

_K = TypeVar("_K")
_S = TypeVar("_S", bound=Seen)


class Coverage:
    """Follows the header, the gaps and the end of a history. Absence proves something only where nothing was lost."""

    EVENTS = (Gap, Synced, Ended)

    def __init__(self) -> None:
        self.header = Header(FORMAT, "", 0)
        self.observed = False  # something else drove the cluster
        self.untimed = False  # it is saved kubectl output
        self.ended = False
        self.heard: dict[str, float] = {}  # when each watch last showed a version
        self._current: set[str] = set()
        self._broken: set[str] = set()

    def observe(self, event: Event) -> None:
        if isinstance(event, Gap):
            self._current.discard(event.watch)
            self._broken.add(event.watch)
        elif isinstance(event, Synced):
            self._current.add(event.watch)
        elif isinstance(event, Ended):
            self.ended = True
        elif isinstance(event, Header):
            self.header, self.observed, self.untimed = event, event.observed, isinstance(event, PrintedHeader)

    def gate_may_be_on(self, gate: str) -> bool:
        return self.header.gates.get(gate, True)

    @property
    def ended_whole(self) -> bool:
        """The history has its end, and a whole list has followed each gap."""
        return self.ended and self._broken <= self._current

    def watched(self, watch: str) -> bool:
        """The history has this watch at all."""
        return watch in self._current or watch in self._broken

    def current(self, watch: str) -> bool:
        """The watch has listed everything, and has lost nothing since."""
        return watch in self._current

    def unbroken(self, watch: str) -> bool:
        """The watch has shown every version since its first list."""
        return watch in self._current and watch not in self._broken


def follows_directly(event: Seen) -> bool:
    """No version can lie between this one and the last that the watch showed."""
    return event.change == "modified" or event.change == "deleted"


def repeats(event: Seen, last: Seen | None) -> bool:
    """A new list found the object as it was, so the gap hid nothing about it."""
    return (
        event.change == "listed"
        and last is not None
        and last.object.metadata.resource_version == event.object.metadata.resource_version
    )


def keep_latest(present: dict[_K, _S], key: _K, event: _S) -> _S | None:
    """Store this version, or drop the object if it is gone. Returns the version before."""
    before = present.get(key)
    if event.gone:
        present.pop(key, None)
    elif not repeats(event, before):
        present[key] = event
    return before
