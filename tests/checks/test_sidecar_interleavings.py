"""Random histories of a sidecar with the faults of Agones 1.60. None may get a violation that is not named."""

import itertools
from random import Random

import pytest
from history_builder import wait
from sdk_steps import read_players, read_rooms, together, update_rooms
from sidecar_steps import add, at, holding, judged, remove


class FaultyList:
    """The reply to a removal keeps a value that the batch added."""

    def __init__(self):
        self.stored, self.added, self.removed = ["a"], [], set()

    def value(self):
        return list(dict.fromkeys([*(each for each in self.stored if each not in self.removed), *self.added]))[:3]

    def write(self):
        self.stored, self.added, self.removed = self.value(), [], set()

    def overwrite(self, chance):
        self.stored = chance.sample("axy", chance.randint(0, 2))

    def seen(self, op):
        return holding(self.stored, op)

    def call(self, chance):
        verb, value, now = chance.choice(["get", "add", "add", "remove", "remove"]), chance.choice("axy"), self.value()
        if verb == "get":
            return read_players(now)
        if verb == "add":
            is_refused = value in now or len(now) == 3
            self.added += [value] * (not is_refused)
            return add(value, [*now, value], status=500 if is_refused else 200)
        if value in self.added:
            self.added = [each for each in self.added if each != value]
            return remove(value, now)
        self.removed |= {value} & set(now)
        return remove(value, [each for each in now if each != value], status=200 if value in now else 500)


class FaultyCounter:
    """A smaller capacity cuts the count only in replies and writes."""

    def __init__(self):
        self.stored, self.batch = (3, 5), {}

    def uncut(self, batch):
        return batch.get("count", self.stored[0]) + batch.get("countDiff", 0), batch.get("capacity", self.stored[1])

    def value(self):
        count, capacity = self.uncut(self.batch)
        return max(0, min(count, capacity)), capacity

    def write(self):
        self.stored, self.batch = self.value(), {}

    def overwrite(self, chance):
        self.stored = tuple(sorted(chance.choices(range(6), k=2)))

    def seen(self, op):
        return at(self.stored[0], op, self.stored[1])

    def call(self, chance):
        field = chance.choice(["", "count", "capacity", "countDiff"])
        if not field:
            return read_rooms(*self.value())
        amount = chance.choice([-2, -1, 1, 2]) if field == "countDiff" else chance.randint(0, 5)
        sums = {"count": 0, "countDiff": self.batch.get("countDiff", 0) + amount}
        batch = self.batch | {field: amount} | ({"countDiff": sums[field]} if field in sums else {})
        count, capacity = self.uncut(batch)
        if field != "capacity" and not 0 <= count <= capacity:
            message = f"out of range. Found Count: {count}, Capacity: {capacity}"
            return update_rooms(status=500, message=message, **{field: amount})
        self.batch = batch
        return update_rooms(*self.value(), **{field: amount})


def two_commands(sidecar, chance):
    """At the same time. The calls of each come in turn or at once."""
    calls = {"first": [], "second": []}
    for _ in range(chance.randint(1, 7)):
        calls[chance.choice(list(calls))].append(sidecar.call(chance))
    commands = []
    for name, own in filter(lambda each: each[1], calls.items()):
        at_once = chance.random() < 0.3
        pair = together(*chance.sample(own, len(own)) if at_once else own, at_once=at_once)
        commands.append([each | {"operation": name} for each in pair])
    return [*(asked for asked, _ in commands), *(answered for _, answered in commands)]


def steps_of(sidecar, chance):
    allocations = itertools.count(2)
    yield sidecar.seen(op := "1")
    for is_last in [False] * 5 + [True]:
        yield from two_commands(sidecar, chance)
        if chance.random() < 0.2:
            sidecar.overwrite(chance)
            yield sidecar.seen(op := str(next(allocations)))
        if is_last or chance.random() < 0.5:
            sidecar.write()
            yield from (wait(0.5), sidecar.seen(op))


@pytest.mark.parametrize(
    ("sidecar", "faults"),
    [
        (FaultyList, {"removal-reply-keeps-value"}),
        (FaultyCounter, {"cut-count-returns", "cut-count-refuses-decrement"}),
    ],
)
def test_only_the_faults_that_it_has_are_blamed_however_its_calls_interleave(sidecar, faults):
    blamed = {seed: judged(*steps_of(sidecar(), Random(seed))).violations for seed in range(200)}

    assert not [(seed, each.message) for seed, found in blamed.items() for each in found if not each.known_fault]
    assert {each.known_fault for found in blamed.values() for each in found} == faults
