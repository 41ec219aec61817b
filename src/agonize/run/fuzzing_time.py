"""How long the fuzzer is to run, by itself or in a night."""

from agonize.errors import BadInput
from agonize.load.arrivals import seconds_in

_SHORTEST, _LONGEST = 5, 7 * 86_400


def fuzzing_time(text: str, option: str) -> float:
    try:
        seconds = seconds_in(text.strip())
    except ValueError as error:
        raise BadInput(f"{option}: {error}.") from None
    if not _SHORTEST <= seconds <= _LONGEST:
        raise BadInput(f"{option} takes from {_SHORTEST}s to {_LONGEST // 3600}h, not {text.strip()[:40]}.")
    return seconds
