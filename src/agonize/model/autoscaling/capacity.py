"""The sizes that a Counter or List policy may choose."""

import collections
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from agonize.history.objects import LARGEST_LIST, Aggregate, Counter, Fleet
from agonize.model.autoscaling.outcome import UNREADABLE, Outcome, failed, unknown
from agonize.model.autoscaling.specs import Json, with_buffer
from agonize.model.autoscaling.stock import Holding
from agonize.model.fleets import ranking

TOO_MANY = unknown("there are too many servers, or changes to them, to tell which would go")
COUNTED_TWICE = "it counted servers that were already shutting down among those that it could remove"

_MOST_STATES = 5000

# Servers in the order in which they would go. Those of one rank may go in any order.
Queue = tuple[frozenset[tuple[Counter, int]], ...]


@dataclass(frozen=True)
class _Demand:
    buffer: int
    least: int
    most: int
    replicas: int
    in_use: int
    total: int
    free: int


def capacity_outcomes(
    kind: str,
    settings: Json,
    fleet: Fleet,
    pictures: Callable[[], list[list[Holding]] | None],
    removes_in_use: bool = False,
) -> Iterator[Outcome]:
    """`pictures` gives the Fleet's servers in each way that the controller can have seen them."""
    key, status = settings.get("key", ""), fleet.status
    fresh = (fleet.spec.template.get("spec", {}).get(f"{kind.lower()}s") or {}).get(key)
    if fresh is None:
        yield failed("the Fleet's template lacks its key")
        return
    sums = ((status.counters if kind == "Counter" else status.lists) or {}).get(key)
    if sums is None:
        yield failed("the Fleet's status lacks its key")
        sums = Aggregate()
    if (wanted := with_buffer(sums.allocated_count, settings.get("bufferSize"))) is None:
        yield UNREADABLE
        return
    each = fresh.get("capacity", LARGEST_LIST)
    room = each - fresh.get("count", len(fresh.get("values") or ()))
    if room <= 0:
        yield failed("a new server would add no room")
    demand = _Demand(
        buffer=wanted - sums.allocated_count,
        least=settings.get("minCapacity", 0),
        most=settings.get("maxCapacity", 0),
        replicas=status.replicas,
        in_use=status.allocated_replicas + status.reserved_replicas,
        total=sums.capacity,
        free=sums.capacity - sums.count,
    )
    if demand.buffer == 0 and each >= demand.least:  # a percentage of nothing
        yield from (Outcome("size", 1, flag) for flag in (True, False))
    if demand.total < demand.least or (demand.free < demand.buffer and demand.total <= demand.most):
        yield from _grown(demand, each, room)
    elif (seen := pictures()) is None:
        yield TOO_MANY
    else:
        for queue, why in _queues(seen, fleet, kind, key, removes_in_use).items():
            yield from (outcome._replace(why=outcome.why or why) for outcome in _shrunk(demand, queue))


def _grown(demand: _Demand, each: int, room: int) -> Iterator[Outcome]:
    if each <= 0:
        return
    for_minimum = -((demand.total - demand.least) // each)
    if for_minimum > 0:  # Agones sees to the buffer only at its next sync
        yield Outcome("size", demand.replicas + for_minimum, limited=True)
    if room > 0:
        for_buffer = -((demand.free - demand.buffer) // room)
        added = min(max(for_buffer, for_minimum), (demand.most - demand.total) // each)
        for size in {demand.replicas + added, max(1, demand.replicas + added)}:
            yield Outcome("size", size, limited=added != for_buffer)


def _queues(pictures: list[list[Holding]], fleet: Fleet, kind: str, key: str, in_use_too: bool) -> dict[Queue, str]:
    """Each with how it departs from the docs, if it does."""
    queues: dict[Queue, str] = {}
    for picture in pictures:
        removable = [each for each in picture if in_use_too or not each.in_use]
        staying = [each for each in removable if not each.leaving]
        queues[_queue(staying, fleet, kind, key)] = ""
        if len(staying) < len(removable):
            queues.setdefault(_queue(removable, fleet, kind, key), COUNTED_TWICE)
    return queues


def _queue(servers: list[Holding], fleet: Fleet, kind: str, key: str) -> Queue:
    priorities = fleet.spec.priorities or []
    # A Packed Fleet goes first by how full each node is, which depends on other namespaces too.
    on_one_node = len({each.node for each in servers}) == 1 and all(each.state == "Ready" for each in servers)
    is_certain = on_one_node or fleet.spec.scheduling == "Distributed"

    def rank(server: Holding) -> ranking.Places:
        return ranking.places(server, priorities if is_certain else ())

    return tuple(
        frozenset(collections.Counter(ranking.held(each, kind, key) or Counter() for each in equals).items())
        for _, equals in itertools.groupby(sorted(servers, key=rank), rank)
    )


def _shrunk(demand: _Demand, queue: Queue) -> set[Outcome]:
    """Takes servers off the queue, in every order that it allows, for as long as the policy would."""
    outcomes: set[Outcome] = set()
    states, size, visited = {(queue, demand.total, demand.free)}, demand.replicas, 0
    while states:
        if (visited := visited + len(states)) > _MOST_STATES:
            return {TOO_MANY}
        following = set()
        for left, total, free in states:
            if not left:
                outcomes.update(_with_nothing_left(demand, size, total, free))
                continue
            for server, number in left[0]:
                rest = free - (server.capacity - server.count)
                spare = rest >= demand.buffer
                held = spare and total - server.capacity < demand.least
                goes = spare and not held
                if total > demand.most or goes:
                    rank = left[0] - {(server, number)} | ({(server, number - 1)} if number > 1 else set())
                    following.add(((rank, *left[1:]) if rank else left[1:], total - server.capacity, rest))
                may_stay = not goes or free == demand.buffer or total == demand.least
                # With more than its buffer free, Agones shrinks a Fleet only as far as the buffer, whatever the limit.
                if may_stay and (total <= demand.most or (demand.free > demand.buffer and free >= demand.buffer)):
                    outcomes.update(_stopping(demand, size, total, free, held))
        states, size = following, size - 1
    return outcomes


def _stopping(demand: _Demand, size: int, total: int, free: int, held: bool) -> Iterator[Outcome]:
    """`held` says that only the minimum keeps the next server."""
    short = free < demand.buffer
    # The docs leave it open whether a size that just meets a limit was decided by that limit.
    limited = short or held or total == demand.least or demand.total > demand.most or (size <= 1 and not demand.buffer)
    unlimited = not short and (not held or free == demand.buffer or size <= 1)
    for flag in (flag for flag, allowed in ((True, limited), (False, unlimited)) if allowed):
        yield Outcome("size", max(1, size), flag)
        if size == 0 and not short:  # only from servers that are newer than the Fleet's status
            yield Outcome("size", 0, flag)


def _with_nothing_left(demand: _Demand, size: int, total: int, free: int) -> Iterator[Outcome]:
    yield from _stopping(demand, size, total, free, held=False)
    # Asking for fewer than are in use changes nothing, since those stay.
    if size <= demand.in_use and (free > demand.buffer or total > demand.most):
        yield from (Outcome("size", fewer, flag) for fewer in range(1, size + 1) for flag in (False, True))
