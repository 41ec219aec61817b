"""Times as Go writes them, and as upstream's scenario files have them."""

import re

import durationpy

_GO_DURATION = re.compile(r"(\d{1,9}(\.\d{1,9})?(ms|s|m|h)){1,4}")


def seconds_in(duration: str) -> float:
    # The library also takes what Go does not, such as "10mm" for ten months.
    if not _GO_DURATION.fullmatch(duration):
        raise ValueError(f"{duration[:40]!r} is no duration such as 90s, 10m or 1h30m")
    return float(durationpy.from_str(duration).total_seconds())
