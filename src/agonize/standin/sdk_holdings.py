"""The SDK's calls on one counter or list. Each gives its new value, or refuses."""

from agonize.standin.holdings import LARGEST_LIST, fitted_counter, fitted_list, number, room
from agonize.standin.objects import Json
from agonize.standin.planted import planted


class Refusal(Exception):
    pass


def updated(group: str, verb: str, holding: Json, body: Json) -> Json:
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
