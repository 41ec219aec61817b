"""Which server an allocation takes."""

import random
from collections import Counter

from agonize.standin.holdings import GROUPS, count, number, room
from agonize.standin.objects import Json, labels, live, name, state
from agonize.standin.planted import planted


def choose(spec: Json, servers: list[Json]) -> Json | None:
    ranked = _best_first(spec, list(filter(live, servers)))
    selectors = spec.get("selectors") or [*spec.get("preferred", ()), spec.get("required", {})]
    return next((server for selector in selectors for server in ranked if _matches(selector, server)), None)


def _best_first(spec: Json, servers: list[Json]) -> list[Json]:
    nodes = Counter(server["status"].get("nodeName") for server in servers if state(server) in ("Ready", "Allocated"))

    def priorities(server: Json) -> list[float]:
        return [_rank(each, server) for each in spec.get("priorities", ())]

    if spec.get("scheduling") == "Distributed":
        return sorted(random.sample(servers, len(servers)), key=priorities)
    return sorted(servers, key=lambda each: (-nodes[each["status"].get("nodeName")], priorities(each), name(each)))


def _rank(priority: Json, server: Json) -> float:
    holding = server["status"].get(GROUPS[priority.get("type", "Counter")], {}).get(priority["key"])
    if holding is None:
        return float("inf")
    return -room(holding) if priority.get("order") == "Descending" else room(holding)


def _matches(selector: Json, server: Json) -> bool:
    return (
        state(server) == selector.get("gameServerState", "Ready")
        and (selector.get("matchLabels", {}).items() <= labels(server).items() or planted("ignores-match-labels"))
        and all(_holds(each, labels(server)) for each in selector.get("matchExpressions", ()))
        and all(
            _within(bounds, server["status"].get(group, {}).get(key))
            for group in GROUPS.values()
            for key, bounds in selector.get(group, {}).items()
        )
    )


def _holds(expression: Json, given: dict[str, str]) -> bool:
    operator, value = expression.get("operator", "In"), given.get(expression["key"])
    found = value in expression.get("values", ()) if operator in ("In", "NotIn") else value is not None
    return found == (operator in ("In", "Exists"))


def _within(bounds: Json, holding: Json | None) -> bool:
    """A maximum of 0 is none."""
    if holding is None or ("containsValue" in bounds and bounds["containsValue"] not in holding["values"]):
        return False
    return all(
        number(bounds, f"min{what}") <= figure <= (number(bounds, f"max{what}") or figure)
        for what, figure in (("Count", count(holding)), ("Available", room(holding)))
    )
