"""How long the fuzzer or a comparison is to run."""

from agonize.errors import BadInput
from agonize.load.arrivals import seconds_in

_SHORTEST, _LONGEST = 5, 7 * 86_400


def length_of(text: str, option: str) -> float:
    try:
        seconds = seconds_in(text.strip())
    except ValueError as error:
        raise BadInput(f"{option}: {error}.") from None
    if not _SHORTEST <= seconds <= _LONGEST:
        raise BadInput(f"{option} takes from {_SHORTEST}s to {_LONGEST // 3600}h, not {text.strip()[:40]}.")
    return seconds
