"""Reading upstream's scenario files, and times as they are written there."""

import re
from pathlib import Path

import durationpy

from agonize.load.arrivals import MAX_RATE, MAX_SECONDS, Stretch

SIZE_LIMIT = 2**20
_GO_DURATION = re.compile(r"(\d{1,9}(\.\d{1,9})?(ms|s|m|h)){1,4}")
_FORM = "Write duration,clients,interval_ms, as in 10m,10,500."


def seconds_in(duration: str) -> float:
    # The library also takes what Go does not, such as "10mm" for ten months.
    if not _GO_DURATION.fullmatch(duration):
        raise ValueError(f"{duration[:40]!r} is no duration such as 90s, 10m or 1h30m")
    return float(durationpy.from_str(duration).total_seconds())


def read_profile(path: Path) -> list[Stretch]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise ValueError(f"Cannot read the load profile {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"The load profile {path} is not UTF-8 text. Save it as that.") from None
    if len(text) > SIZE_LIMIT:
        raise ValueError(f"The load profile {path} is over the limit of {SIZE_LIMIT >> 20} MiB.")
    stretches = []
    for number, line in enumerate(text.split("\n"), 1):
        if content := line.partition("#")[0].strip():
            try:
                stretches.append(_stretch(content))
            except ValueError as error:
                raise ValueError(f"{path}:{number}: {error}. {_FORM}") from None
    if not any(each.first_rate for each in stretches):
        raise ValueError(f"The load profile {path} asks for no request. {_FORM}")
    if sum(each.seconds for each in stretches) > MAX_SECONDS:
        raise ValueError(f"The load profile {path} lasts over the limit of {MAX_SECONDS // 86_400} days.")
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
