"""When each fault was at work."""

import math
from dataclasses import dataclass

from agonize.history.describe import victims_in_words
from agonize.history.events import Event, FaultBegun, FaultHealed, FaultLanded


@dataclass
class FaultSpan:
    name: str
    victims: str
    begun: float
    healed: float = math.inf
    landed: bool = True


class FaultSpans:
    def __init__(self) -> None:
        self._by_id: dict[str, FaultSpan] = {}

    def observe(self, event: Event) -> None:
        if isinstance(event, FaultBegun):
            self._by_id[event.fault] = FaultSpan(event.name, victims_in_words(event), event.time)
        elif isinstance(event, FaultLanded) and event.fault in self._by_id:
            self._by_id[event.fault].landed = event.landed
        elif isinstance(event, FaultHealed) and event.fault in self._by_id:
            self._by_id[event.fault].healed = event.time

    def during(self, start: float, end: float) -> list[FaultSpan]:
        return [each for each in self._by_id.values() if each.landed and each.begun <= end and each.healed >= start]
