"""How far Agones's caches, and the watches, can be behind."""

import math

from agonize.model.quiet import PATIENCE
from agonize.model.view import Model, View

# How much later than its effect another watch shows a cause: as a rule, and on a starved machine.
USUAL_SKEW = 2.0
WORST_SKEW = 15.0
# How long what is known of an object is kept after it has gone, for the watches that are behind.
AFTERLIFE = 30.0
# The second is for a busy Agones, whose time counts for a tenth.
_SPANS = (PATIENCE + 0.01, 10 * PATIENCE + 0.1)


class Lag(Model):
    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._horizon = self._asked = -math.inf

    def horizon(self, now: float) -> float:
        """By `now`, Agones has seen all that came before this time, and the watches have shown its causes."""
        if now - self._asked >= 1:
            self._asked, quiet = now, self.view.quiet
            for span in _SPANS:
                if quiet.less_busy_time(quiet.between(now - span, now), now) >= PATIENCE:
                    self._horizon = max(self._horizon, now - span)
        return self._horizon
