"""Writes a valid history of any length: many Fleets at once, each living through the same story."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from agones_model import shapes
from agones_model.cluster import Cluster
from agones_model.shapes import Json
from agones_model.user import User

FLEETS_AT_ONCE = 100
_EVENTS_A_SECOND = 1000
_NAME = "fleet-NAME"


def write_history(path: Path, events: int, at_once: int = FLEETS_AT_ONCE) -> None:
    with path.open("wb") as file:
        for number, (line, fleet) in enumerate(_lines(events, at_once)):
            file.write(line % {b"time": number / _EVENTS_A_SECOND, b"version": number, b"fleet": fleet})


def _story() -> tuple[list[Json], list[Json]]:
    """A Fleet's life and its clean-up, in the mix of events that the e2e suite records."""
    cluster = Cluster(_NAME, [])
    user = User(cluster)
    user.create_fleet(2)
    user.allocate()
    user.create_autoscaler()
    cluster.settle()
    for last_act in (user.shut_down, user.crash, user.ready, user.count):
        server = user.allocate()
        assert server
        cluster.settle()
        for _ in range(3):
            user.allocate("Allocated")
            user.allocate("Allocated")
            user.count(server)
            user.join_or_leave(server)
        user.label(server)
        user.read_players(server)
        if last_act == user.count:
            user.edit_template()
        last_act(server)
        cluster.settle()
    rest = len(cluster.log)
    user.clean_up()
    cluster.settle()
    return cluster.log[:rest], cluster.log[rest:]


def _lines(events: int, at_once: int) -> Iterator[tuple[bytes, int]]:
    """Each line with the number of its Fleet. The last Fleets stay until `settled`, for the eventual checks."""
    life, clean_up = (list(map(_pattern, part)) for part in _story())
    opening = list(map(_pattern, shapes.opening()))
    fleets, spare = divmod(events - len(opening) - 2, len(life) + len(clean_up))
    at_once = min(at_once, fleets)

    def lane(first: int) -> Iterator[tuple[bytes, int]]:
        for fleet in range(first, fleets, at_once):
            yield from ((line, fleet) for line in (life + clean_up if fleet + at_once < fleets else life))

    yield from ((line, 0) for line in opening)
    yield from filter(None, itertools.chain.from_iterable(itertools.zip_longest(*map(lane, range(at_once)))))
    health_ping = next(line for line in life if b'"/health"' in line)
    yield from itertools.repeat((health_ping, fleets - 1), spare)
    yield _pattern({"type": "settled", "waited": 0}), 0
    yield from ((line, fleet) for line in clean_up for fleet in range(fleets - at_once, fleets))
    yield _pattern({"type": "end"}), 0


def _pattern(event: Json) -> bytes:
    """Filling in a pattern is many times quicker than running the model again."""
    line = msgspec.json.encode({"type": event["type"], "time": "TIME"} | event).replace(b"%", b"%%")
    line = re.sub(rb'(?<="resourceVersion":")\d+', b"%(version)d", line)
    return line.replace(b'"TIME"', b"%(time).4f").replace(_NAME.encode(), b"fleet-%(fleet)04x") + b"\n"
