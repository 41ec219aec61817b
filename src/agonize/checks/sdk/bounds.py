"""Agones keeps counters and lists within their capacity."""

from collections.abc import Iterator

from agonize.checks.base import Check
from agonize.history.events import Event, GameServerSeen
from agonize.history.objects import LARGEST_LIST, Counter, GameServerStatus, ValueList
from agonize.model import states


class CounterBounds(Check):
    name = "counter-bounds"
    promise = (
        "Agones keeps a count between zero and its capacity, and a list free of repeats and within its capacity, "
        "which is at most the chart's limit."
    )
    observes = (GameServerSeen,)

    def __init__(self) -> None:
        self._likely_limit: int | None = LARGEST_LIST  # where the header has none

    def observe(self, event: Event) -> None:
        assert isinstance(event, GameServerSeen)
        new = event.object.status
        if not (new.counters or new.lists):
            return
        if (before := self.view.before(event)) is None:
            # The schema refuses such a template unless the chart's gameservers.lists.maxItems is higher.
            if any(each.capacity > LARGEST_LIST for each in (new.lists or {}).values()):
                self._likely_limit = None
        elif before.object.status.counters != new.counters or before.object.status.lists != new.lists:
            self.judged()
            self._judge(before, event)

    def _judge(self, before: GameServerSeen, after: GameServerSeen) -> None:
        server, known = after.object, self.coverage.header.list_limit
        limit = self._likely_limit if known is None else known
        for group, name, breach in _new_breaches(before.object.status, server.status, limit):
            if self.view.intents.may_have_edited(server.metadata, "status", group, name):
                self.not_judged("the test patched that value")
                continue
            finding = f"GameServer {server.ref} has {breach}"
            writer = states.known_writer(before, after)
            if writer in states.AGONES or not (writer or self.coverage.observed):
                self.violated(server.ref, f"{finding}.", before, after)
            elif not writer:
                self.cannot_tell(f"{finding}, and the writer is not known")


def _new_breaches(
    before: GameServerStatus, after: GameServerStatus, limit: int | None
) -> Iterator[tuple[str, str, str]]:
    """What a template put out of bounds, or was out of bounds already, is not the fault of this write."""
    for name, counter in (after.counters or {}).items():
        old = (before.counters or {}).get(name)
        if old is not None and _counter_fits(old) and not _counter_fits(counter):
            yield "counters", name, f"counter {name} at {counter.count}, with a capacity of {counter.capacity}"
    for name, stored in (after.lists or {}).items():
        old_list = (before.lists or {}).get(name)
        if old_list is not None and not _list_breach(old_list) and (breach := _list_breach(stored)):
            yield "lists", name, f"{breach} in list {name}, with a capacity of {stored.capacity}"
        elif old_list is not None and limit is not None and old_list.capacity <= limit < stored.capacity:
            yield "lists", name, f"list {name} with a capacity of {stored.capacity}, above the limit of {limit}"


def _counter_fits(counter: Counter) -> bool:
    return 0 <= counter.count <= counter.capacity


def _list_breach(stored: ValueList) -> str | None:
    values = stored.values or []
    if len(values) > stored.capacity:
        return f"{len(values)} values"
    return "a repeated value" if len(set(values)) < len(values) else None
