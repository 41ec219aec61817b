"""Cron expressions, in the dialect of the parser that Agones uses."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import lru_cache

_SHORTHANDS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
# The longest wait for any date that exists, which is the 29th of February.
_LONGEST_WAIT = 9 * 366 * 86400


@dataclass(frozen=True)
class Cron:
    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]
    # Where both the day and the weekday are restricted, one of them is enough.
    either_day: bool

    def fires_between(self, first: float, last: float, zone: tzinfo) -> bool:
        """Both are Unix times."""
        moment, first = last // 60 * 60, max(first, last - _LONGEST_WAIT)
        while moment >= first:
            local = datetime.fromtimestamp(moment, zone)
            if not self._fires_on(local):
                # Not all the way to midnight, since the clocks may have changed in between.
                moment -= 60 * (local.minute + 1) + 3600 * max(0, local.hour - 2)
            elif local.hour not in self.hours:
                moment -= 60 * (local.minute + 1)
            elif local.minute not in self.minutes:
                moment -= 60
            else:
                return True
        return False

    def _fires_on(self, date: datetime) -> bool:
        matches = date.day in self.days, date.isoweekday() % 7 in self.weekdays
        return date.month in self.months and (any(matches) if self.either_day else all(matches))


@lru_cache(maxsize=256)
def parse_cron(text: str) -> Cron:
    """Raises `ValueError` for anything else, `@every` included."""
    minute, hour, day, month, weekday = _SHORTHANDS.get(text, text).lower().replace("?", "*").split()
    return Cron(
        _numbers(minute, 0, 59),
        _numbers(hour, 0, 23),
        _numbers(day, 1, 31),
        _numbers(month, 1, 12, _MONTHS),
        _numbers(weekday, 0, 6, _WEEKDAYS),
        either_day=all({"*", "*/1"}.isdisjoint(field.split(",")) for field in (day, weekday)),
    )


def _numbers(field: str, least: int, most: int, names: tuple[str, ...] = ()) -> frozenset[int]:
    def number(word: str) -> int:
        return least + names.index(word) if word in names else int(word)

    found: set[int] = set()
    for part in field.split(","):
        span, _, step = part.partition("/")
        low, _, high = span.partition("-")
        first = least if low == "*" else number(low)
        last = number(high) if high else most if step or low == "*" else first
        found.update(range(first, last + 1, int(step or 1)))
    return frozenset(found)
