"""Counters and lists, as the SDK's docs and protos describe them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from agonize.history.objects import GameServer
from agonize.model.sidecar.calls import Call, number
from agonize.model.sidecar.spec import ACCEPT, Change, Ruling, Spec

_LARGEST_NUMBER = 2**63 - 1
_COUNTER_FIELDS = frozenset({"name", "count", "capacity", "countDiff", "count_diff"})
# It comes before a capacity that cut nothing when it was asked for.
_FITS = Change("fits", 0)


class Holding(NamedTuple):
    capacity: int = 0
    total: int = 0  # a counter's count
    values: tuple[str, ...] = ()
    exists: bool = True


MISSING = Holding(exists=False)


class HoldingSpec(Spec[Holding]):
    @property
    def path(self) -> tuple[str, ...]:
        return "status", f"{self.kind}s", self.name

    def ruling(self, base: Holding, batch: Sequence[Change], call: Call) -> Ruling:
        if not base.exists:
            return Ruling("refuse", reason=f"there is no {self}")
        return ACCEPT if call.verb == "get" else self.update(base, batch, call)

    def update(self, base: Holding, batch: Sequence[Change], call: Call) -> Ruling:
        raise NotImplementedError

    def replied(self, call: Call) -> Holding | None:
        reply = call.reply if isinstance(call.reply, dict) else {}
        capacity, count = (number(reply.get(key)) or 0 for key in ("capacity", "count"))
        return Holding(capacity, count, tuple(map(str, reply.get("values") or ())))

    def patched_to(self, part: Any, value: Holding) -> bool:
        if not isinstance(part, dict):
            return not value.exists
        fields = {"capacity": value.capacity, "count": value.total, "values": list(value.values)}
        return all(fields.get(key) == each or not (each or fields.get(key)) for key, each in part.items())


class CounterSpec(HoldingSpec):
    kind = "counter"

    def stored(self, server: GameServer) -> Holding:
        counter = (server.status.counters or {}).get(self.name)
        return Holding(counter.capacity, counter.count) if counter else MISSING

    def update(self, base: Holding, batch: Sequence[Change], call: Call) -> Ruling:
        given = {key: number(each) for key, each in call.body.items() if key != "name" and each is not None}
        figures = [each for each in given.values() if each is not None and abs(each) <= _LARGEST_NUMBER]
        if len(figures) < len(given) or not given.keys() <= _COUNTER_FIELDS:
            return Ruling("either")
        changes = [Change(verb, given[verb]) for verb in ("capacity", "count") if verb in given]
        changes += [Change("add", call.delta)] if call.delta else []
        # Another client's write can have pushed the batch out of range, and it is then cut silently.
        capacity, count = _summed(base, batch)
        is_unsure = not 0 <= count <= capacity or (capacity, count) != _summed(base, batch, cuts_later=False)
        if not changes or is_unsure:
            return Ruling("either", tuple(changes))
        count_before = count
        for done in range(1, len(changes) + 1):
            capacity, count = _summed(base, [*batch, *changes[:done]])
            if not 0 <= count <= capacity:
                return Ruling("refuse", tuple(changes), f"that makes {count} of {capacity}")
        if changes[0].verb == "capacity" and count_before <= changes[0].argument:
            changes.insert(0, _FITS)
        return Ruling("accept", tuple(changes))

    def value(self, base: Holding, batch: Sequence[Change], *, cuts_later: bool = True) -> Holding:
        if not batch or not base.exists:
            return base
        capacity, count = _summed(base, batch, cuts_later=cuts_later)
        return Holding(capacity, max(0, min(count, capacity)))

    def gives(self, base: Holding, batch: Sequence[Change], found: Holding) -> bool:
        """A capacity that the count fitted at the time may or may not cut what another client stores afterwards."""
        return found == self.value(base, batch) or found == self.value(base, batch, cuts_later=False)

    def netted(self, batch: Sequence[Change]) -> Sequence[Change]:
        capacities = [each for each in batch if each.verb == "capacity"]
        return [*(each for each in batch if each.verb in ("count", "add")), *capacities[-1:]]

    def changes_to(self, value: Holding) -> tuple[Change, ...]:
        return Change("capacity", value.capacity), Change("count", value.total)

    def words(self, value: Holding) -> str:
        return f"{value.total} of {value.capacity}" if value.exists else "nothing"


def _summed(base: Holding, batch: Sequence[Change], *, cuts_later: bool = True) -> tuple[int, int]:
    capacity, count, fitted = base.capacity, base.total, False
    for verb, amount in batch:
        if verb == _FITS.verb:
            fitted = True
        elif verb == "add":
            count += amount
        elif verb == "count":
            count = amount
        else:
            capacity, count = amount, count if fitted and not cuts_later else min(count, amount)
            fitted = False
    return capacity, count


class ListSpec(HoldingSpec):
    kind = "list"

    def __init__(self, name: str, largest: int) -> None:
        super().__init__(name)
        self._largest = largest

    def stored(self, server: GameServer) -> Holding:
        stored = (server.status.lists or {}).get(self.name)
        return Holding(stored.capacity, values=tuple(stored.values or ())) if stored else MISSING

    def update(self, base: Holding, batch: Sequence[Change], call: Call) -> Ruling:
        now = self.value(base, batch)
        if call.verb == "set":
            return self._overwrite(now, call)
        change = (Change(call.verb, call.value),)
        if call.body.keys() - {"name"} != {"value"} or not (call.value and isinstance(call.body["value"], str)):
            return Ruling("either", change)
        if call.verb == "remove":
            return Ruling("accept" if call.value in now.values else "refuse", change, "the list lacks that value")
        if call.value in now.values:
            return Ruling("refuse", change, "the list has that value")
        return Ruling("accept" if len(now.values) < now.capacity else "refuse", change, "the list is full")

    def _overwrite(self, now: Holding, call: Call) -> Ruling:
        fields = call.body.keys() - {"name"}
        capacity, given = number(call.body.get("capacity", now.capacity)), call.body.get("values", [])
        if not fields or not fields <= {"capacity", "values"} or capacity is None or not isinstance(given, list):
            return Ruling("either")
        values = [str(each) for each in given]
        changes = [Change("capacity", capacity)] if "capacity" in fields else []
        if "values" in fields:
            # As removals and additions, which mix with another client's.
            removals = [Change("remove", each) for each in now.values if each not in values]
            changes = [*removals, *changes, *(Change("put", each) for each in values)]
        if "capacity" in fields and not 0 <= capacity <= self._largest:
            return Ruling("refuse", tuple(changes), f"a capacity must be from 0 to {self._largest}")
        return Ruling("accept" if len(set(values)) == len(values) <= capacity else "either", tuple(changes))

    def value(self, base: Holding, batch: Sequence[Change]) -> Holding:
        if not batch or not base.exists:
            return base
        capacity, values = base.capacity, list(base.values)
        for verb, argument in batch:
            if verb == "capacity":
                capacity, values = argument, values[: max(0, argument)]
            elif verb == "remove":
                values = [each for each in values if each != argument]
            elif verb == "values":
                values = list(argument)
            elif argument not in values:
                values.append(argument)
        return Holding(capacity, values=tuple(values[:capacity]))

    def gives(self, base: Holding, batch: Sequence[Change], found: Holding) -> bool:
        value = self.value(base, batch)
        if any(change.verb == "put" for change in batch):  # no order is promised for values that are set together
            return value.capacity == found.capacity and sorted(value.values) == sorted(found.values)
        return value == found

    def replied(self, call: Call) -> Holding | None:
        """No release so far returns the list from UpdateList, although the proto says that it does."""
        found = super().replied(call)
        return None if call.verb == "set" and found == Holding() else found

    def netted(self, batch: Sequence[Change]) -> Sequence[Change]:
        kept: list[Change] = []
        for change in batch:
            if change.verb == "remove" and (added := Change("add", change.argument)) in kept:
                kept.remove(added)
            else:
                kept.append(change)
        return kept

    def changes_to(self, value: Holding) -> tuple[Change, ...]:
        return Change("capacity", value.capacity), Change("values", value.values)

    def words(self, value: Holding) -> str:
        return f"[{', '.join(value.values)}] of {value.capacity}" if value.exists else "nothing"
