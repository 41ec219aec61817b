"""Valid histories of any length, for the benchmarks: many Fleets at once, which are busy or at rest."""

import heapq
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random

import msgspec

from agones_model import shapes
from agones_model.cluster import Cluster
from agones_model.recording import late
from agones_model.shapes import Json
from agones_model.store import Stored
from agones_model.user import PLAYERS, User, buffer

FLEETS_AT_ONCE = 100
_WATCH_LAG = 0.05


def write_history(path: Path, events: int, at_once: int = FLEETS_AT_ONCE) -> int:
    """Of busy Fleets, with about this many events."""
    return write_lines(path, _busy_fleets(events, at_once))


def write_lines(path: Path, lines: Iterable[Json]) -> int:
    """Gives their number."""
    with path.open("wb") as file:
        return sum(bool(file.write(msgspec.json.encode(line) + b"\n")) for line in lines)


def _busy_fleets(events: int, at_once: int) -> Iterator[Json]:
    """The last Fleet lives alone, and stays until `settled`."""
    sample = _life(0, 0)
    fleets, length = max(0, events // len(sample) - 1), sample[-1]["time"]

    def lane(first: int) -> Iterator[Json]:
        start = 1 + length * first / at_once
        for number in range(first, fleets, at_once):
            yield from (life := _life(number, start))
            start = life[-1]["time"] + 1

    line: Json = {}
    for line in itertools.chain(shapes.opening(), heapq.merge(*map(lane, range(at_once)), key=_time)):
        yield line
    yield from _life(fleets, line["time"] + 1, is_last=True)


def fleets_at_rest(fleets: int, replicas: int, seconds: float) -> Iterator[Json]:
    """They fill up, and then their games do nothing but ping."""

    def rest(number: int) -> list[Json]:
        user = User(Cluster(random := Random(number), name=f"{number:04x}"))
        user.create_fleet(replicas)
        user.wait(seconds)
        return late(user.store.log, random, _WATCH_LAG)

    yield from shapes.opening()
    yield from heapq.merge(*map(rest, range(fleets)), key=_time)
    yield from ({"type": "settled", "time": seconds + 2, "waited": 0}, {"type": "end", "time": seconds + 2})


def play_matches(user: User, fleet: Stored) -> None:
    """Four matches that each end in another way, and a rollout, in the mix of events that the e2e suite records."""
    again, room = {"gameServerState": "Allocated"}, {"rooms": {"action": "Increment", "amount": 1}}
    for ending in ("shutdown", "crash", "ready", "rollout"):
        while not (server := user.allocate(fleet, counters=room)):
            user.wait(1)
        user.wait(0.1)
        for player in ("ann", "bob"):
            user.allocate(fleet, again, counters=room)
            user.count(server, -1)
            user.join(server, player)
        user.label(server)
        user.call(server, "GET", PLAYERS)
        user.wait(1)
        if ending == "crash":
            user.exit(server, 1)
        elif ending == "rollout":
            user.edit_template(fleet)
            user.settle()
            user.ask_for(server, "shutdown")
        else:
            user.ask_for(server, ending)


def _life(number: int, start: float, *, is_last: bool = False) -> list[Json]:
    user = User(Cluster(random := Random(number), name=f"{number:04x}", start=start))
    user.cluster.kubelet.ping_every = 1
    fleet = user.create_fleet(2)
    user.create_autoscaler(fleet, buffer(2))
    user.settle()
    play_matches(user, fleet)
    if is_last:
        user.finish()
    else:
        user.clean_up()
    return late(user.store.log, random, _WATCH_LAG)


def _time(line: Json) -> float:
    return float(line["time"])
