"""The versions of each GameServer that its sidecar may still be working from."""

from collections import deque

from agonize.history.events import Event, GameServerSeen
from agonize.model.coverage import repeats
from agonize.model.quiet import PATIENCE, RECONNECTION
from agonize.model.view import Model, View

# A sidecar's cache may be PATIENCE behind, and the game's log that shows it as much again.
_KEPT_SECONDS = 2 * PATIENCE + RECONNECTION


class RecentVersions(Model):
    observes = (GameServerSeen,)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._by_server: dict[str, deque[GameServerSeen]] = {}

    def of(self, uid: str) -> deque[GameServerSeen]:
        """Oldest first. Empty where no game of ours runs."""
        return self._by_server.get(uid) or deque()

    def observe(self, event: Event) -> None:
        assert isinstance(event, GameServerSeen)
        uid, header = event.object.metadata.uid, self.view.coverage.header
        if event.gone:
            self._by_server.pop(uid, None)
        elif versions := self._by_server.get(uid):
            if not repeats(event, versions[-1]):
                versions.append(event)
                while event.time - versions[1].time > _KEPT_SECONDS:
                    versions.popleft()
        elif not (header.simulated or header.observed):
            self._by_server[uid] = deque([event])
