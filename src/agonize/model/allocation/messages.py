"""Typed views of an allocation's request and reply, and what its selectors and actions make of a server."""

from collections.abc import Iterator

from agonize.history.objects import (
    LARGEST_LIST,
    Address,
    Counter,
    GameServer,
    GameServerStatus,
    StatusPort,
    ValueList,
    View,
)


class Expression(View, frozen=True):
    key: str = ""
    operator: str = ""
    values: list[str] | None = None

    def holds(self, labels: dict[str, str]) -> bool:
        if self.operator in ("Exists", "DoesNotExist"):
            return (self.key in labels) == (self.operator == "Exists")
        return (labels.get(self.key) in (self.values or ())) == (self.operator == "In")


class CounterFilter(View, frozen=True):
    min_count: int | None = None
    max_count: int | None = None
    min_available: int | None = None
    max_available: int | None = None


class ListFilter(View, frozen=True):
    contains_value: str | None = None
    min_available: int | None = None
    max_available: int | None = None


class PlayerFilter(View, frozen=True):
    min_available: int | None = None
    max_available: int | None = None


class Selector(View, frozen=True):
    game_server_state: str | None = None
    match_labels: dict[str, str] | None = None
    match_expressions: list[Expression] | None = None
    counters: dict[str, CounterFilter] | None = None
    lists: dict[str, ListFilter] | None = None
    players: PlayerFilter | None = None

    @property
    def state(self) -> str:
        return self.game_server_state or "Ready"

    def objection(self, server: GameServer, *, counts_and_lists: bool) -> str | None:
        """Why the server does not match. With their gate off, Agones ignores counter and list filters."""
        if server.terminating:
            return "it was being deleted"
        if server.status.state != self.state or self.state not in ("Ready", "Allocated"):
            return f"it was {server.status.state}"
        labels = server.metadata.labels
        for key, value in (self.match_labels or {}).items():
            if labels.get(key) != value:
                return f"its label {key} was not {value}"
        for expression in self.match_expressions or ():
            if not expression.holds(labels):
                return f"its label {expression.key} failed the test {expression.operator}"
        return next(self._failed_filters(server.status), None) if counts_and_lists else None

    def may_refuse_players(self, server: GameServer) -> bool:
        """Whether a release that has PlayerAllocationFilter may pass the server over. Agones 1.60 never does."""
        wanted, players = self.players, server.status.players
        if wanted is None or players is None:
            return False
        return not _within(players.capacity - players.count, wanted.min_available, wanted.max_available)

    def _failed_filters(self, status: GameServerStatus) -> Iterator[str]:
        for name, bounds in (self.counters or {}).items():
            if (counter := (status.counters or {}).get(name)) is None:
                yield f"it had no counter {name}"
            elif not (
                _within(counter.count, bounds.min_count, bounds.max_count)
                and _within(counter.capacity - counter.count, bounds.min_available, bounds.max_available)
            ):
                yield f"its counter {name} was at {counter.count} of {counter.capacity}"
        for name, wanted in (self.lists or {}).items():
            if (stored := (status.lists or {}).get(name)) is None:
                yield f"it had no list {name}"
                continue
            values = stored.values or []
            if not _within(stored.capacity - len(values), wanted.min_available, wanted.max_available):
                yield f"its list {name} held {len(values)} of {stored.capacity} values"
            if wanted.contains_value and wanted.contains_value not in values:
                yield f"its list {name} lacked {wanted.contains_value}"


def _within(number: int, least: int | None, most: int | None) -> bool:
    """A maximum of zero means that there is none."""
    return number >= (least or 0) and (not most or number <= most)


class Marks(View, frozen=True):
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None


class CounterAction(View, frozen=True):
    action: str | None = None
    amount: int | None = None
    capacity: int | None = None

    def applied_to(self, counter: Counter) -> Counter:
        """The capacity changes first, and a count stops silently at either bound."""
        count, capacity = counter.count, counter.capacity
        if self.capacity is not None:
            capacity = self.capacity
            count = min(count, capacity)
        if self.amount is not None and self.action in ("Increment", "Decrement"):
            count += self.amount if self.action == "Increment" else -self.amount
            count = max(0, min(count, capacity))
        return Counter(count=count, capacity=capacity)


class ListAction(View, frozen=True):
    add_values: list[str] | None = None
    delete_values: list[str] | None = None
    capacity: int | None = None

    def applied_to(self, stored: ValueList) -> ValueList:
        """Capacity, then additions, then deletions. What does not fit is dropped silently."""
        values, capacity = stored.values or [], stored.capacity
        if self.capacity is not None and self.capacity <= LARGEST_LIST:
            capacity = self.capacity
            values = values[:capacity]
        if self.add_values:
            values = list(dict.fromkeys(values + self.add_values))[:capacity]
        deleted = set(self.delete_values or ())
        return ValueList(capacity=capacity, values=[value for value in values if value not in deleted])


class Priority(View, frozen=True):
    type: str | None = None
    key: str | None = None
    order: str | None = None

    def room(self, status: GameServerStatus) -> int | None:
        """The available capacity. None if the server has no such counter or list."""
        if self.type == "List":
            held = (status.lists or {}).get(self.key or "")
            return None if held is None else held.capacity - len(held.values or ())
        counter = (status.counters or {}).get(self.key or "")
        return None if counter is None else counter.capacity - counter.count


class MultiCluster(View, frozen=True):
    enabled: bool = False


class Request(View, frozen=True):
    selectors: list[Selector] | None = None
    # The older way to write selectors, which Agones reads when there are none.
    required: Selector | None = None
    preferred: list[Selector] | None = None
    scheduling: str | None = None
    priorities: list[Priority] | None = None
    metadata: Marks | None = None
    # The allocator service's older name for `metadata`, which it reads when that is missing.
    meta_patch: Marks | None = None
    counters: dict[str, CounterAction] | None = None
    lists: dict[str, ListAction] | None = None
    multi_cluster_setting: MultiCluster | None = None

    @property
    def choices(self) -> list[Selector]:
        return self.selectors or [*(self.preferred or ()), self.required or Selector()]

    @property
    def marks(self) -> Marks:
        return self.metadata or self.meta_patch or Marks()

    @property
    def packed(self) -> bool:
        return self.scheduling != "Distributed"

    @property
    def multi_cluster(self) -> bool:
        return self.multi_cluster_setting is not None and self.multi_cluster_setting.enabled

    @property
    def ready_only(self) -> bool:
        return all(selector.state != "Allocated" for selector in self.choices)


class AllocationStatus(View, frozen=True):
    game_server_name: str = ""
    address: str = ""
    addresses: list[Address] | None = None
    node_name: str = ""
    source: str = ""
    ports: list[StatusPort] | None = None
    metadata: Marks | None = None
    counters: dict[str, Counter] | None = None
    lists: dict[str, ValueList] | None = None
