"""How many seats the players of sessions use, over time."""

from collections.abc import Iterable

from agonize.history.events import GameServerSeen
from agonize.history.objects import GameServer
from agonize.measure.scaling import Series
from agonize.model.allocation.sessions import Seats


class SeatMeter:
    def __init__(self, seats: Seats, start: float, present: Iterable[GameServer] = ()) -> None:
        self.seats = seats
        # On Allocated servers: what is in use, and what there is. Then what there is on Ready ones too.
        self.used, self.allocated, self.offered = Series(start), Series(start), Series(start)
        self.were_taken = self.were_freed = False  # on a server that stayed Allocated
        self._held: dict[str, tuple[int, int, int]] = {}
        for server in present:
            self._see(start, server, gone=False)

    def observe(self, event: GameServerSeen) -> None:
        self._see(event.time, event.object, event.gone)

    def packing(self, start: float, end: float) -> float | None:
        """The percentage of Allocated servers' seats that were in use. None if there were none."""

        def over_time(series: Series) -> float:
            return sum(count * max(0, min(stop, end) - max(since, start)) for since, stop, count in series.spans(end))

        return 100 * over_time(self.used) / room if end > start and (room := over_time(self.allocated)) else None

    def _see(self, time: float, server: GameServer, gone: bool) -> None:
        before, now = self._held.pop(server.metadata.uid, (0, 0, 0)), (0, 0, 0)
        if not gone and server.live and (state := server.status.state) in ("Ready", "Allocated"):
            used, room = self.seats.on(server)
            now = self._held[server.metadata.uid] = (used, room, room) if state == "Allocated" else (0, 0, room)
        if before[1] and now[1]:
            self.were_taken |= now[0] > before[0]
            self.were_freed |= now[0] < before[0]
        for series, old, new in zip((self.used, self.allocated, self.offered), before, now, strict=True):
            series.set(time, series.last + new - old)
