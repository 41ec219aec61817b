"""Finds a Ready call that the sidecar wrote twice, the second time over an allocation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from agonize.checks import states
from agonize.checks.coverage import follows_directly
from agonize.history.events import GameServerSeen, PodSeen, SdkCall, SdkLogEnded

_GAME_AND_SIDECAR = 2


class Overwrite(NamedTuple):
    before: GameServerSeen
    after: GameServerSeen
    first_written_at: float


@dataclass(slots=True)
class _Tally:
    """The game's log and the watch have no common order, so only their totals can be compared."""

    calls: int = 0
    writes: int = 0
    written_at: float = 0.0  # the last of those
    whole: bool | None = None  # whether the log holds every call; None until it ends
    overwrite: Overwrite | None = None


class Replays:
    def __init__(self) -> None:
        self._tallies: dict[str, _Tally] = {}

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
        elif after.gone and tally.overwrite is None:
            del self._tallies[uid]

    def see_pod(self, event: PodSeen, servers: dict[str, GameServerSeen]) -> None:
        """A game's log is read only after its Pod is seen. Any further container could call the SDK unlogged."""
        pod = event.object
        if event.change != "added" or len(pod.spec.containers + pod.spec.init_containers) > _GAME_AND_SIDECAR:
            return
        if (owner := pod.owner("GameServer")) and owner.uid in servers:
            self._tallies.setdefault(owner.uid, _Tally())

    def read_log(self, event: SdkCall | SdkLogEnded) -> None:
        if (tally := self._tallies.get(event.server.uid)) is None:
            return
        if isinstance(event, SdkLogEnded):
            tally.whole = event.whole and tally.whole is not False
        elif event.path.startswith(("/ready", "/reserve")):  # a reservation ends in Ready too
            tally.calls += 1

    def overwrites(self) -> Iterator[Overwrite]:
        for tally in self._tallies.values():
            if tally.overwrite and tally.whole and tally.writes > tally.calls:
                yield tally.overwrite
