"""A server's counters and lists."""

from collections.abc import Iterable

from agonize.standin.objects import Json
from agonize.standin.planted import planted

GROUPS = {"Counter": "counters", "List": "lists"}
LARGEST_LIST = 1000


def count(holding: Json) -> int:
    return number(holding, "count") or len(holding.get("values", ()))


def room(holding: Json) -> int:
    return number(holding, "capacity") - count(holding)


def number(given: Json, key: str, default: int = 0) -> int:
    """Protobuf's JSON writes large integers as text."""
    return int(given.get(key, default))


def fitted_counter(wanted: int, capacity: int) -> Json:
    return {"count": wanted if planted("overfills-counter") else max(0, min(wanted, capacity)), "capacity": capacity}


def fitted_list(values: Iterable[str], capacity: int) -> Json:
    return {"values": list(dict.fromkeys(values))[:capacity], "capacity": capacity}


def added_up(statuses: Iterable[Json]) -> Json:
    """The sum of mappings of numbers, at every depth."""
    total: Json = {}
    for status in statuses:
        for key, value in status.items():
            total[key] = added_up([total.get(key, {}), value]) if isinstance(value, dict) else total.get(key, 0) + value
    return total
