"""How far Agones's caches, and the watches, can be behind."""

import math

from agonize.model.quiet import PATIENCE, Quiet
from agonize.model.view import Model, View

# How much later than its effect another watch shows a cause: as a rule, and on a starved machine.
USUAL_SKEW = 2.0
WORST_SKEW = 15.0
# How long what is known of an object is kept after it has gone, for the watches that are behind.
AFTERLIFE = 30.0


class Horizon:
    """The latest time since which Agones has had so many seconds of quiet. It stands still in a fault."""

    def __init__(self, quiet: Quiet, seconds: float, start: float = -math.inf) -> None:
        self._quiet, self._seconds = quiet, seconds
        self.time = start

    def advance(self, now: float) -> float:
        # The second is for a busy Agones, whose time counts for a tenth.
        for span in (self._seconds, 10 * self._seconds):
            if now - span <= self.time:
                break
            if self._quiet.less_busy_time(self._quiet.between(now - span, now), now) > self._seconds - 0.001:
                self.time = now - span
        return self.time


class Lag(Model):
    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._horizon, self._asked = Horizon(view.quiet, PATIENCE), -math.inf

    def horizon(self, now: float) -> float:
        """By `now`, Agones has seen all that came before this time, and the watches have shown its causes."""
        if now - self._asked >= 1:
            self._asked = now
            self._horizon.advance(now)
        return self._horizon.time
