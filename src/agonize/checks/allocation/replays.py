"""Finds a Ready call that the sidecar wrote twice, the second time over an allocation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from agonize.history.events import GameServerSeen, PodSeen, SdkCall, SdkLogEnded
from agonize.model import states
from agonize.model.coverage import follows_directly
from agonize.model.pods import has_unlogged_callers
from agonize.model.view import View

WAYS_TO_READY = ("/ready", "/reserve")  # a reservation ends in Ready too


class Overwrite(NamedTuple):
    before: GameServerSeen
    after: GameServerSeen
    written_before: float


@dataclass(slots=True)
class _ReadyCalls:
    """The game's log and the watch have no common order, so only their totals can be compared."""

    only_caller: bool
    calls: int = 0
    writes: int = 0
    written_at: float = 0.0  # the last of those
    whole: bool | None = None  # whether the log holds every call; None until it ends
    overwrite: Overwrite | None = None

    @property
    def unexplained(self) -> Overwrite | None:
        return self.overwrite if self.writes > self.calls else None


@dataclass(slots=True)
class Replays:
    view: View
    _tallies: dict[str, _ReadyCalls] = field(default_factory=dict)

    def see_server(self, before: GameServerSeen | None, after: GameServerSeen) -> None:
        uid = after.object.metadata.uid
        tally = self._tallies.get(uid)
        if tally is None:
            return
        if before and after.object.status.state == "RequestReady" != (left := before.object.status.state):
            if after.writer in states.SIDECAR:
                tally.writes += 1
                if left == "Allocated" and follows_directly(after):
                    tally.overwrite = Overwrite(before, after, tally.written_at)
                tally.written_at = after.time
        elif after.gone and not tally.unexplained:
            del self._tallies[uid]

    def see_pod(self, event: PodSeen) -> None:
        """A game's log is read only after its Pod is seen."""
        pod = event.object
        if event.change == "added" and (owner := pod.owner("GameServer")) and owner.uid in self.view.servers:
            self._tallies.setdefault(owner.uid, _ReadyCalls(not has_unlogged_callers(pod)))

    def read_log(self, event: SdkCall | SdkLogEnded) -> None:
        if (tally := self._tallies.get(event.server.uid)) is None:
            return
        if isinstance(event, SdkLogEnded):
            tally.whole = event.whole and tally.whole is not False
        elif event.path.startswith(WAYS_TO_READY):
            tally.calls += 1

    def overwrites(self) -> Iterator[tuple[Overwrite, bool]]:
        """Those that no logged call answers for, and whether the history holds every call."""
        for tally in self._tallies.values():
            if overwrite := tally.unexplained:
                yield overwrite, bool(tally.whole) and tally.only_caller and self.view.coverage.ended
