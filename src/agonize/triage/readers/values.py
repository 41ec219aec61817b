"""Times and durations, as far as a source gives them."""

from contextlib import suppress
from datetime import UTC, datetime

_EARLIEST = 2000  # tools write the year 1 or 1970 for want of a time


def moment(text: str | None) -> float | None:
    """Without a zone it is taken for UTC."""
    with suppress(ValueError):
        found = datetime.fromisoformat(text or "")
        if found.year >= _EARLIEST:
            return found.replace(tzinfo=found.tzinfo or UTC).timestamp()
    return None


def seconds(text: str | None) -> float:
    try:
        number = float(text.replace(",", "")) if text else 0.0
    except ValueError:
        return 0.0
    return number if 0 < number < float("inf") else 0.0
