"""A server that seems passed over may have been in a rival's hands, or have changed while the watch lagged."""

from collections import deque
from collections.abc import Iterator
from typing import Generic, TypeVar

from agonize.model.allocation.ledger import Attempt
from agonize.model.allocation.offers import Offer, Offers

_T = TypeVar("_T")


class Suspicions(Generic[_T]):
    """Holds each request, with what its check wants to say about each server, until the watch has caught up."""

    def __init__(self, offers: Offers) -> None:
        self.pending: deque[tuple[Attempt, dict[Offer, _T]]] = deque()
        self._offers = offers

    def settled(self) -> Iterator[tuple[Attempt, tuple[Offer, _T] | None]]:
        """Each with a server that really was passed over, if there is one."""
        while self.pending and self.pending[0][0].burst.number <= self._offers.caught_up:
            attempt, suspects = self.pending.popleft()
            yield attempt, next((each for each in suspects.items() if self._offers.stood(attempt, each[0])), None)
