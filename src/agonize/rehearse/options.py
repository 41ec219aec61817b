"""The options of `agonize rehearse`, from the text that was typed."""

import os
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, get_args

from agonize.cluster.endpoint import Route
from agonize.errors import BadInput
from agonize.load.arrivals import MAX_RATE, MAX_SECONDS, seconds_in

Options = Mapping[str, Any]  # None for one that was not given

_NUMBER = r"(\d{1,9}(?:\.\d{1,9})?|\.\d{1,9})"
_PER = {"s": 1, "m": 60, "h": 3600}


def parsed(typed: Options) -> Options:
    options = dict(typed)
    for name, parse in _PARSERS.items():
        if (text := typed.get(name)) is not None:
            try:
                options[name] = parse(text if name == "probe" else text.strip())
            except ValueError as wanted:
                raise BadInput(f"--{name.replace('_', '-')} takes {wanted}, not {text[:40]!r}.") from None
    return options


def budgets_in(options: Options, outages: tuple[str, ...]) -> list[str]:
    """`outages` are the figures that --max-outage limits."""
    limits = [
        ("lost <= {}", options["max_lost"]),
        ("lowest_ready >= {}", options.get("min_ready")),
        ("p99 <= {}s", options.get("max_p99")),
        *((f"{figure} <= {{}}s", options["max_outage"]) for figure in outages),
        *filter(None, [options["max_refused"]]),
    ]
    own = [form.format(f"{limit:f}".rstrip("0").rstrip(".")) for form, limit in limits if limit is not None]
    return [*own, *(options["budget"] or ())]


def _duration(text: str, may_be_zero: bool = False) -> float:
    try:
        seconds = float(text) if re.fullmatch(_NUMBER, text) else seconds_in(text)
    except ValueError:
        raise ValueError("a duration such as 90s, 10m or 1h30m") from None
    if seconds > MAX_SECONDS / 8 or not (seconds or may_be_zero):
        raise ValueError(f"a duration over 0 s and up to {MAX_SECONDS // 8 // 3600}h")
    return seconds


def _percentage(text: str) -> float:
    found = re.fullmatch(rf"{_NUMBER} ?%", text)
    if not found or float(found[1]) > 100:
        raise ValueError("a percentage from 0% to 100%, with its sign")
    return float(found[1])


def _rate(text: str) -> float:
    found = re.fullmatch(rf"{_NUMBER}(?:/([smh])(?:ec|in|our)?)?", text)
    if not (found and 0 < (rate := float(found[1]) / _PER[found[2] or "s"]) <= MAX_RATE):
        raise ValueError(f"a rate such as 5, 5/s or 300/m, over 0 and up to {MAX_RATE:,} a second")
    return rate


def _refusal_limit(text: str) -> tuple[str, float]:
    is_count = text.isascii() and text.isdecimal()
    return ("refused <= {}", float(text)) if is_count else ("failure_rate <= {}%", _percentage(text))


def _message(text: str) -> bytes:
    try:
        with warnings.catch_warnings(action="error"):
            return os.fsencode(text).decode("unicode_escape").encode("latin-1")
    except (UnicodeError, DeprecationWarning):
        raise ValueError(r"text, in which \n, \xNN and \\ stand for bytes") from None


def _one_of(choices: Sequence[str], text: str) -> str:
    if text not in choices:
        raise ValueError(" or ".join(choices))
    return text


# Each raises a ValueError that says what the option takes.
_PARSERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("match_length", "duration", "timeout", "ready_timeout", "max_p99"), _duration),
    **dict.fromkeys(("max_outage", "removed_after"), partial(_duration, may_be_zero=True)),
    "probe": _message,
    "max_refused": _refusal_limit,
    "allocated": _percentage,
    "rate": _rate,
    "game": partial(_one_of, ["own", "builtin"]),
    "then": partial(_one_of, ["shutdown", "ready", "game"]),
    "route": partial(_one_of, get_args(Route)),
}
