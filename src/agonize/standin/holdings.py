"""A server's counters and lists."""

from collections.abc import Iterable

from agonize.standin.objects import Json, planted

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


class Refusal(Exception):
    """The SDK turns the call down."""


def updated(group: str, verb: str, holding: Json, body: Json) -> Json:
    """The new value after a call of the SDK."""
    capacity = number(body, "capacity", holding["capacity"])
    if capacity < 0 or (group == "lists" and capacity > LARGEST_LIST):
        raise Refusal(f"a capacity of {capacity} is out of range")
    return _counter(holding, body, capacity) if group == "counters" else _list(verb, holding, body, capacity)


def _counter(counter: Json, body: Json, capacity: int) -> Json:
    step = 0 if planted("loses-counter-update") else number(body, "countDiff")
    count = number(body, "count", min(counter["count"], capacity)) + step
    if not 0 <= count <= capacity:
        raise Refusal(f"a count of {count} is out of range")
    return fitted_counter(count, capacity)


def _list(verb: str, held: Json, body: Json, capacity: int) -> Json:
    values, value = held["values"], body.get("value", "")
    if verb == "addValue":
        if value in values:
            raise Refusal(f"{value} is already there")
        if not room(held):
            raise Refusal("the list is at its capacity")
        return fitted_list([*values, value], capacity)
    if verb == "removeValue":
        if value not in values:
            raise Refusal(f"{value} was not found")
        return fitted_list((each for each in values if each != value), capacity)
    return fitted_list((held | body)["values"], capacity)
