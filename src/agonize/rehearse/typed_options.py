"""The options of a rehearsal as people type them, and the limits among them as budgets."""

import re
from collections.abc import Mapping
from typing import Any

from agonize.errors import BadInput
from agonize.load.arrivals import MAX_RATE, MAX_SECONDS
from agonize.load.profiles import seconds_in

_NUMBER = r"(\d{1,9}(?:\.\d{1,9})?|\.\d{1,9})"
_PER = {"s": 1, "m": 60, "h": 3600}


class TypedOptions:
    """Each reader gives None for an option that was not given."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = given

    def duration(self, name: str, may_be_zero: bool = False) -> float | None:
        if (text := self._text(name)) is None:
            return None
        try:
            seconds = float(text) if re.fullmatch(_NUMBER, text) else seconds_in(text)
        except ValueError:
            raise self._wrong(name, "a duration such as 90s, 10m or 1h30m") from None
        if seconds > MAX_SECONDS / 8 or not (seconds or may_be_zero):
            raise self._wrong(name, f"a duration over 0 s and up to {MAX_SECONDS // 8 // 3600}h")
        return seconds

    def percentage(self, name: str) -> float | None:
        if (text := self._text(name)) is None:
            return None
        found = re.fullmatch(rf"{_NUMBER} ?%", text)
        if not found or float(found[1]) > 100:
            raise self._wrong(name, "a percentage from 0% to 100%, with its sign")
        return float(found[1])

    def rate(self, name: str) -> float | None:
        if (text := self._text(name)) is None:
            return None
        found = re.fullmatch(rf"{_NUMBER}(?:/([smh])(?:ec|in|our)?)?", text)
        if not (found and 0 < (rate := float(found[1]) / _PER[found[2] or "s"]) <= MAX_RATE):
            raise self._wrong(name, f"a rate such as 5, 5/s or 300/m, over 0 and up to {MAX_RATE:,} a second")
        return rate

    def choice(self, name: str, *choices: str) -> Any:
        if (text := self._text(name)) not in (None, *choices):
            raise self._wrong(name, " or ".join(choices))
        return text

    def budgets(self, outages: tuple[str, ...]) -> list[str]:
        """`outages` are the figures that --max-outage limits."""
        outage, p99 = self.duration("max_outage", may_be_zero=True), self.duration("max_p99")
        limits = [
            ("lost <= {}", self.given["max_lost"]),
            ("lowest_ready >= {}", self.given.get("min_ready")),
            ("p99 <= {}s", p99),
            *((f"{figure} <= {{}}s", outage) for figure in outages),
        ]
        if (refused := self._text("max_refused")) and refused.isascii() and refused.isdecimal():
            limits.append(("refused <= {}", float(refused)))
        else:
            limits.append(("failure_rate <= {}%", self.percentage("max_refused")))
        return [form.format(f"{limit:f}".rstrip("0").rstrip(".")) for form, limit in limits if limit is not None]

    def _text(self, name: str) -> str | None:
        text: str | None = self.given.get(name)
        return text and text.strip()

    def _wrong(self, name: str, wanted: str) -> BadInput:
        return BadInput(f"--{name.replace('_', '-')} takes {wanted}, not {self.given[name][:40]!r}.")
