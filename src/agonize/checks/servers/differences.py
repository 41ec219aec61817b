"""Saying how an object differs from what it should be."""

from collections.abc import Iterable

import msgspec

# A field's name, its value, and the value that it should have.
Comparison = tuple[str, object, object]

REDACTED = "redacted:"
_SHOWN = 3


def in_words(comparisons: Iterable[Comparison]) -> str:
    """The fields whose value is not the one wanted. Empty if there are none."""
    return first_few(
        [
            f"{field} is {_shown(found)} and should be {_shown(wanted)}"
            for field, found, wanted in comparisons
            # A value is masked wherever it happens to be that of one of the test's Secrets.
            if found != wanted and REDACTED not in repr(found)
        ]
    )


def first_few(flaws: list[str]) -> str:
    more = f"; and {len(flaws) - _SHOWN} more" if len(flaws) > _SHOWN else ""
    return "; ".join(flaws[:_SHOWN]) + more


def _shown(value: object) -> str:
    return "unset" if value is None or value == "" else msgspec.json.encode(value).decode()
