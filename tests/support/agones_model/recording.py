"""How the recorder sees what happened: each watch and each log is late by itself."""

import math
from collections import defaultdict
from collections.abc import Hashable
from random import Random

from agones_model import shapes
from agones_model.shapes import Json

# The recorder lets its watches catch up before it writes these.
_BARRIERS = ("settled", "end", "metrics")
_OWN = ("invoke", "complete", *_BARRIERS)


def recorded(log: list[Json], random: Random, lag: float) -> list[Json]:
    """The whole history, from a log with true times. No line is more than `lag` seconds late."""
    return [*shapes.opening(), *late(log, random, lag)]


def late(log: list[Json], random: Random, lag: float) -> list[Json]:
    lags: dict[str, float] = defaultdict(lambda: random.choice([0.001, lag / 10, lag]))
    reached: dict[Hashable, float] = defaultdict(float)
    times, deadlines = [], _deadlines(log)
    for line, deadline in zip(log, deadlines, strict=True):
        time, stream = line["time"], _stream(line)
        if line["type"] not in _OWN:
            time = min(time + random.uniform(0.5, 1) * lags[line["type"]], deadline)
        reached[stream] = time = max(time, reached[stream])
        if line["type"] == "pod" and line["object"]["status"]["phase"] == "Running":  # only now is its log read
            reached.setdefault(("log", line["object"]["metadata"]["name"]), time)
        times.append(time)
    return sorted((line | {"time": time} for line, time in zip(log, times, strict=True)), key=lambda line: line["time"])


def _stream(line: Json) -> Hashable:
    if source := line.get("server") or line.get("stub"):
        return "log", source["name"]
    return str(line["type"])


def _deadlines(log: list[Json]) -> list[float]:
    """When each line must have been recorded. A test acts on a server only once it has seen that get an address."""
    deadlines, barrier = [], math.inf
    needed: dict[str, float] = {}
    streams: dict[Hashable, float] = {}
    for line in reversed(log):
        if line["type"] in _BARRIERS:
            barrier = line["time"]
        elif line["type"] == "invoke":
            needed[line["target"].get("uid")] = line["time"]
        elif "object" in line and _is_an_arrival(line):
            by = needed.get(line["object"]["metadata"]["uid"], math.inf)
            streams[line["type"]] = min(by, streams.get(line["type"], math.inf))
        deadlines.append(min(barrier, streams.get(line["type"], math.inf)))
    return deadlines[::-1]


def _is_an_arrival(line: Json) -> bool:
    if line["type"] == "gameserver":
        return line["object"]["status"]["state"] in ("Starting", "Scheduled")
    return bool(line["type"] == "pod" and line["change"] == "added")
