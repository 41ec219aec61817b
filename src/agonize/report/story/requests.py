"""When each request of a test's loads was due, when it was answered, and how."""

import math
from array import array

from agonize.history.events import Completed, Event, Invoked
from agonize.measure.allocations import ENDINGS, ending_of


class Requests:
    """Columns, since a long load has millions."""

    def __init__(self) -> None:
        self.due = array("d")
        self.answered = array("d")  # not a number if it never was
        self.ending = array("B")  # a place in ENDINGS
        self._open: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.due)

    def observe(self, event: Event) -> None:
        if isinstance(event, Invoked) and event.due is not None:
            self._open[event.operation] = len(self)
            self.due.append(event.due)
            self.answered.append(math.nan)
            self.ending.append(ENDINGS.index("unknown"))
        elif isinstance(event, Completed) and (place := self._open.pop(event.operation, None)) is not None:
            self.answered[place] = math.nan if event.answered is None else event.answered
            self.ending[place] = ENDINGS.index(ending_of(event))
