"""How the players of one kind of request share a server: Agones's patterns for high density."""

from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from agonize.history.objects import LARGEST_LIST, GameServer
from agonize.model.allocation.messages import Request, Selector


class Seats(NamedTuple):
    """The counter or list that says how many players a server has."""

    kind: str  # "counters" or "lists"
    name: str
    step: int = 1  # what one player adds. Negative where a counter counts what is free

    def __str__(self) -> str:
        return f"{self.kind.removesuffix('s')} {self.name}"

    def on(self, server: GameServer) -> tuple[int, int]:
        """How much is in use, and how much there is."""
        if self.kind == "lists":
            held = (server.status.lists or {}).get(self.name)
            return (len(held.values or ()), held.capacity) if held else (0, 0)
        if (counter := (server.status.counters or {}).get(self.name)) is None:
            return 0, 0
        return counter.count if self.step > 0 else counter.capacity - counter.count, counter.capacity


@dataclass(frozen=True)
class Sessions:
    request: Request
    taken: tuple[Seats, ...]  # by the allocation
    # The game's part: seats that are only looked at, and labels that the allocation locks.
    kept_by_the_game: Seats | None
    unlocked: dict[str, str]

    @property
    def seats(self) -> Seats | None:
        return next(iter(self.taken), self.kept_by_the_game)

    def players_on(self, server: GameServer, unstated: int) -> int | None:
        """How many a Ready server gets before the next one is taken. None if it never fills.

        `unstated` is the number where only the game knows it, as under a label lock.
        """
        before_ready = []
        for choice in self.request.choices:
            if not choice.objection(server, counts_and_lists=True):
                break
            before_ready.append(choice)
        for players in range(1, LARGEST_LIST + 1):
            server = self._joined(server, players)
            if all(each.objection(server, counts_and_lists=True) for each in before_ready):
                return players
            if self.unlocked and players == unstated:
                return players
        return None

    def _joined(self, server: GameServer, player: int) -> GameServer:
        counters, lists = dict(server.status.counters or {}), dict(server.status.lists or {})
        for seats in filter(None, (*self.taken, self.kept_by_the_game)):
            if seats.kind == "lists" and (held := lists.get(seats.name)):
                values = [*(held.values or ()), *[str(player)] * seats.step]
                lists[seats.name] = replace(held, values=values[: held.capacity])
            elif seats.kind == "counters" and (counter := counters.get(seats.name)):
                counters[seats.name] = replace(counter, count=max(0, min(counter.count + seats.step, counter.capacity)))
        labels = server.metadata.labels | (self.request.marks.labels or {}) | self.unlocked
        status = replace(server.status, state="Allocated", counters=counters, lists=lists)
        return replace(server, metadata=replace(server.metadata, labels=labels), status=status)


def sessions_in(request: Request) -> Sessions | None:
    """None if each request has a server to itself, and leaves nothing on it."""
    signs = {"Increment": 1, "Decrement": -1}
    taken = [
        Seats("counters", name, signs[each.action] * each.amount)
        for name, each in (request.counters or {}).items()
        if each.action in signs and each.amount
    ]
    taken += [
        Seats("lists", name, len(each.add_values)) for name, each in (request.lists or {}).items() if each.add_values
    ]
    sharing = [each for each in request.choices if each.state == "Allocated"]
    if not (taken or sharing):
        return None
    watched = None if taken else next(filter(None, map(_seats_looked_at, sharing)), None)
    locks = request.marks.labels or {}
    wanted = (pair for each in sharing for pair in _labels_wanted(each).items())
    return Sessions(
        request, tuple(taken), watched, {key: value for key, value in wanted if locks.get(key, value) != value}
    )


def _seats_looked_at(selector: Selector) -> Seats | None:
    counters = (name for name, each in (selector.counters or {}).items() if each.min_available or each.max_count)
    lists = (name for name, each in (selector.lists or {}).items() if each.min_available)
    return next(
        iter([*(Seats("counters", each) for each in counters), *(Seats("lists", each) for each in lists)]), None
    )


def _labels_wanted(selector: Selector) -> dict[str, str]:
    listed = {
        each.key: each.values[0] for each in selector.match_expressions or () if each.operator == "In" and each.values
    }
    return listed | (selector.match_labels or {})
