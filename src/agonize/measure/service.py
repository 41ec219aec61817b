"""What the requests of loads got from a Fleet during a stretch of time, and what the Fleet kept Ready for them."""

from collections import Counter
from collections.abc import Iterable

from agonize.history.events import Completed, Event
from agonize.history.objects import Object
from agonize.measure.allocations import ending_of
from agonize.measure.figures import Figures
from agonize.measure.scaling import ScalingMeter


class ServiceMeter:
    def __init__(self, start: float, present: Iterable[Object]) -> None:
        self.endings: Counter[str] = Counter()
        self.given: Counter[str] = Counter()  # how often each server was allocated, by its name
        self._start = start
        self._scaling = ScalingMeter(start, present)

    def observe(self, event: Event) -> None:
        self._scaling.observe(event)
        if isinstance(event, Completed) and event.sent is not None and event.sent >= self._start:
            self.endings[ending_of(event)] += 1
            if event.outcome == "ok":
                self.given[event.result["gameServerName"]] += 1

    def figures(self, end: float) -> Figures:
        ready = list(self._scaling.totals().real["Ready"].spans(end))
        requests = self.endings.total()
        refused = requests - self.endings["allocated"]
        return {
            "requests": requests,
            "refused": refused,
            "failure_rate": 100 * refused / max(requests, 1),
            "lowest_ready": min(count for _, _, count in ready),
            "empty_buffer": sum(stop - start for start, stop, count in ready if not count),
            "idle_server_hours": sum((stop - start) * count for start, stop, count in ready) / 3600,
        }
