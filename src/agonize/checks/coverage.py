"""What a history can and cannot prove."""

from agonize.history.events import Ended, Event, Gap, Seen, Synced

CUT_SHORT = "the history was cut short"


class Coverage:
    """Follows gaps and the end of a history. Absence proves something only where nothing was lost."""

    EVENTS = (Gap, Synced, Ended)

    def __init__(self) -> None:
        self.ended = False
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
