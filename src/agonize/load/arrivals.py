"""When the requests of a load are due, whatever has become of the earlier ones."""

import math
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import durationpy

from agonize.errors import BadInput
from agonize.files import reading

_GO_DURATION = re.compile(r"(\d{1,9}(\.\d{1,9})?(ms|s|m|h)){1,4}")
MAX_RATE = 100_000
MAX_SECONDS = 7 * 86_400
_PROFILE_LIMIT = 2**20
_FORM = "Write duration,clients,interval_ms, as in 10m,10,500."


def seconds_in(duration: str) -> float:
    # The library also takes what Go does not, such as "10mm" for ten months.
    if not _GO_DURATION.fullmatch(duration):
        raise ValueError(f"{duration[:40]!r} is no duration such as 90s, 10m or 1h30m")
    return float(durationpy.from_str(duration).total_seconds())


@dataclass(frozen=True)
class Stretch:
    """Its repr goes into the digest by which a baseline knows a load profile, so its names must stay."""

    seconds: float
    first_rate: float
    last_rate: float
    poisson: bool = False
    together: int = 1  # requests that are due at the same moment

    def __post_init__(self) -> None:
        if not 0 < self.seconds <= MAX_SECONDS:
            raise ValueError(f"a load lasts over 0 s and up to {MAX_SECONDS // 86_400} days, not {self.seconds:g} s")
        for rate in (self.first_rate, self.last_rate):
            if not 0 <= rate <= MAX_RATE:
                raise ValueError(f"a load has 0 to {MAX_RATE:,} requests a second, not {rate:g}")

    def times(self, chance: random.Random) -> Iterator[float]:
        """Each is when the rate, added up over time, reaches the next count."""
        first, slope = self.first_rate, (self.last_rate - self.first_rate) / self.seconds
        total = (first + self.last_rate) / 2 * self.seconds
        count = chance.expovariate(1) if self.poisson else 0.0
        while count < total - 1e-9:
            time = 2 * count / (first + math.sqrt(max(0, first**2 + 2 * slope * count))) if count else 0.0
            yield from [time] * self.together
            count += chance.expovariate(1) if self.poisson else self.together


@dataclass(frozen=True)
class Arrivals:
    """Rates are in requests a second. `+` plays one after another."""

    _stretches: tuple[Stretch, ...]

    @classmethod
    def constant(cls, rate: float, seconds: float) -> "Arrivals":
        return cls((Stretch(seconds, rate, rate),))

    @classmethod
    def ramp(cls, first_rate: float, last_rate: float, seconds: float) -> "Arrivals":
        return cls((Stretch(seconds, first_rate, last_rate),))

    @classmethod
    def spike(cls, rate: float, peak: float, seconds: float, lasting: float = 1) -> "Arrivals":
        """`peak` for `lasting` seconds in the middle."""
        if lasting >= seconds:
            raise ValueError(f"a load of {seconds:g} s has no room around a spike of {lasting:g} s")
        calm = cls.constant(rate, (seconds - lasting) / 2)
        return calm + cls.constant(peak, lasting) + calm

    @classmethod
    def poisson(cls, rate: float, seconds: float) -> "Arrivals":
        return cls((Stretch(seconds, rate, rate, poisson=True),))

    @classmethod
    def from_file(cls, path: str | Path) -> "Arrivals":
        """One of upstream's scenario files, with `duration,clients,interval_ms` on each line."""
        return cls(tuple(_read_profile(Path(path))))

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self._stretches)

    @property
    def peak_rate(self) -> float:
        return max(rate for each in self._stretches for rate in (each.first_rate, each.last_rate))

    def __add__(self, other: "Arrivals") -> "Arrivals":
        return Arrivals(self._stretches + other._stretches)

    def times(self, chance: random.Random) -> Iterator[float]:
        """Seconds from the start, rising."""
        start = 0.0
        for stretch in self._stretches:
            yield from (start + time for time in stretch.times(chance))
            start += stretch.seconds


def _read_profile(path: Path) -> list[Stretch]:
    with reading(path, "the load profile", _PROFILE_LIMIT, _FORM) as saved:
        lines = re.split(r"\r\n?|\n", saved.decode("utf-8-sig"))
    stretches = []
    for number, line in enumerate(lines, 1):
        if content := line.partition("#")[0].strip():
            try:
                stretches.append(_stretch(content))
            except ValueError as error:
                raise BadInput(f"{path}:{number}: {error}. {_FORM}") from None
    if not any(each.first_rate for each in stretches):
        raise BadInput(f"The load profile {path} asks for no request. {_FORM}")
    if sum(each.seconds for each in stretches) > MAX_SECONDS:
        raise BadInput(f"The load profile {path} lasts over the limit of {MAX_SECONDS // 86_400} days.")
    return stretches


def _stretch(line: str) -> Stretch:
    """As upstream plays it: every client sends at the start of each interval."""
    parts = [part.strip() for part in line.split(",")]
    if len(parts) != 3:
        raise ValueError(f"{line[:40]!r} has {len(parts)} of the 3 fields")
    seconds, clients, interval = seconds_in(parts[0]), _whole(parts[1], "clients", 0), _whole(parts[2], "ms", 1)
    if clients > MAX_RATE:
        raise ValueError(f"{clients} clients are over the limit of {MAX_RATE:,}")
    rate = clients * 1000 / interval
    return Stretch(seconds, rate, rate, together=clients)


def _whole(text: str, what: str, least: int) -> int:
    if not re.fullmatch(r"[0-9]{1,12}", text) or int(text) < least:
        raise ValueError(f"{text[:40]!r} is no whole number of {what} from {least} up")
    return int(text)
