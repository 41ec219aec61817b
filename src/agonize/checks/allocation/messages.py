"""Typed views of an allocation's request and reply, and what a request's actions do."""

from agonize.checks.allocation.selectors import Selector
from agonize.history.objects import LARGEST_LIST, Counter, StatusPort, ValueList, View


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


class MultiCluster(View, frozen=True):
    enabled: bool = False


class Request(View, frozen=True):
    selectors: list[Selector] | None = None
    # The older way to write selectors, which Agones reads when there are none.
    required: Selector | None = None
    preferred: list[Selector] | None = None
    metadata: Marks | None = None
    counters: dict[str, CounterAction] | None = None
    lists: dict[str, ListAction] | None = None
    multi_cluster_setting: MultiCluster | None = None

    @property
    def choices(self) -> list[Selector]:
        return self.selectors or [*(self.preferred or ()), self.required or Selector()]

    @property
    def ready_only(self) -> bool:
        return all(selector.state != "Allocated" for selector in self.choices)


class Reply(View, frozen=True):
    game_server_name: str = ""
    address: str = ""
    node_name: str = ""
    source: str = ""
    ports: list[StatusPort] | None = None
    metadata: Marks | None = None
    counters: dict[str, Counter] | None = None
    lists: dict[str, ValueList] | None = None
