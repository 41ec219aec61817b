"""Finding the highest rate that holds."""

from collections.abc import Callable

from agonize.load.arrivals import MAX_RATE

_PRECISION = 0.2
_LOWEST_RATE = 1.0


def highest_rate(holds: Callable[[float], bool], first: float, limit: float = MAX_RATE) -> float:
    """Double until it fails, then halve the gap to within a fifth. Zero if not even one request a second holds."""
    good, bad, rate = 0.0, None, min(first, limit)
    while True:
        good, bad = (rate, bad) if holds(rate) else (good, rate)
        if bad is None:
            if rate >= limit:
                return good
            rate = min(2 * rate, limit)
        elif bad - good <= _PRECISION * bad or bad <= _LOWEST_RATE:
            return good
        else:
            rate = max((good + bad) / 2, _LOWEST_RATE)
