"""Which requests Agones must turn down as invalid, and on which its documentation and its code disagree."""

import re
from collections.abc import Iterator
from functools import lru_cache

from agonize.history.objects import LARGEST_LIST
from agonize.model.allocation.messages import CounterAction, Expression, Marks, Request, Selector

# Kubernetes's rules for the keys and values of labels.
_NAME = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_HOST = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){_HOST}(?:\.{_HOST})*/)?{_NAME}", re.ASCII)
_VALUE = re.compile(f"(?:{_NAME})?", re.ASCII)
_LARGEST_ANNOTATIONS = 256 * 1024
_TAKES_VALUES = {"In": True, "NotIn": True, "Exists": False, "DoesNotExist": False}


def flaws_of(request: Request) -> Iterator[str]:
    if request.scheduling not in (None, "", "Packed", "Distributed"):
        yield f"there is no scheduling {request.scheduling}"
    for selector in request.choices:
        yield from _of_selector(selector)
    for priority in request.priorities or ():
        if priority.type not in ("Counter", "List") or not priority.key:
            yield "a priority needs a key, and the type Counter or List"
        if priority.order not in (None, "", "Ascending", "Descending"):
            yield f"there is no order {priority.order}"
    for name, counting in (request.counters or {}).items():
        yield from _of_counting(name, counting)
    for name, listing in (request.lists or {}).items():
        if (listing.capacity or 0) < 0:
            yield f"the capacity for list {name} is negative"
    yield from _of_marks(request.marks)


def is_disputed(request: Request) -> bool:
    """The documentation rules it out and the code takes it, or the reverse."""
    return (
        bool(request.selectors and (request.required or request.preferred))
        or any(selector.players for selector in request.choices)
        or any(
            each.amount == 0 or each.action not in (None, "Increment", "Decrement")
            for each in (request.counters or {}).values()
        )
        or any((each.capacity or 0) > LARGEST_LIST for each in (request.lists or {}).values())
    )


def uses_counts_and_lists(request: Request) -> bool:
    filters = (part for selector in request.choices for part in (selector.counters, selector.lists))
    return any(part is not None for part in (request.priorities, request.counters, request.lists, *filters))


def _of_selector(selector: Selector) -> Iterator[str]:
    if selector.game_server_state not in (None, "Ready", "Allocated"):
        yield f"a server that is {selector.game_server_state!r} cannot be selected"
    yield from _of_labels(selector.match_labels)
    for expression in selector.match_expressions or ():
        yield from _of_expression(expression)
    for name, counter in (selector.counters or {}).items():
        yield from _of_range(f"the count of {name}", counter.min_count, counter.max_count)
        yield from _of_range(f"the room in {name}", counter.min_available, counter.max_available)
    for name, listed in (selector.lists or {}).items():
        yield from _of_range(f"the room in {name}", listed.min_available, listed.max_available)


def _of_expression(expression: Expression) -> Iterator[str]:
    if _TAKES_VALUES.get(expression.operator) != bool(expression.values):
        yield f"the operator {expression.operator!r} cannot have the values {expression.values or []}"
    for value in expression.values or [""]:
        yield from _of_labels({expression.key: value})


def _of_range(what: str, least: int | None, most: int | None) -> Iterator[str]:
    least, most = least or 0, most or 0
    if least < 0 or most < 0:
        yield f"a bound on {what} is negative"
    elif 0 < most < least:
        yield f"the maximum of {what} is below its minimum"


def _of_counting(name: str, counting: CounterAction) -> Iterator[str]:
    if (counting.amount or 0) < 0 or (counting.capacity or 0) < 0:
        yield f"the amount or capacity for counter {name} is negative"
    if (counting.action is None) != (counting.amount is None):
        yield f"counter {name} has only one of an action and an amount"


def _of_marks(marks: Marks) -> Iterator[str]:
    yield from _of_labels(marks.labels)
    size = 0
    for key, value in (marks.annotations or {}).items():
        size += len(key) + len(value.encode())
        if not _is_label(key.lower(), ""):
            yield f"{key!r} cannot be the key of an annotation"
    if size > _LARGEST_ANNOTATIONS:
        yield "the annotations are over 256 KiB"


def _of_labels(labels: dict[str, str] | None) -> list[str]:
    return [f"{key}={value} cannot be a label" for key, value in (labels or {}).items() if not _is_label(key, value)]


@lru_cache(maxsize=256)
def _is_label(key: str, value: str) -> bool:
    return bool(_KEY.fullmatch(key) and _VALUE.fullmatch(value))
