"""What a Fleet says of its rollouts: which template is current, and the limits on getting there."""

from collections.abc import Mapping
from typing import Any

from agonize.history.objects import Fleet, GameServerSet

# Agones's copy spells a quantity in its own way, "500m" for 0.5, so these are left out.
_QUANTITIES = frozenset({"limits", "requests", "sizeLimit", "divisor", "overhead"})


def keeps_surge(gates: Mapping[str, bool]) -> bool:
    """A rolling update uses its maxSurge for as long as any old server is left, even one in use."""
    return gates.get("RollingUpdateSurge", False)


def rolls(fleet: Fleet) -> bool:
    return bool(fleet.spec.strategy.get("type") != "Recreate")


def max_surge(fleet: Fleet) -> int:
    return -(-_hundredths(fleet, "maxSurge", fleet.spec.replicas) // 100)


def kept_surge(fleet: Fleet, old_in_use: int) -> int:
    """How far beyond its replicas a Fleet that keeps its surge rests. The new set alone never exceeds them."""
    return min(max_surge(fleet), old_in_use) if rolls(fleet) else 0


def surged_sizes(fleet: Fleet, in_use: int, in_use_by_current_set: list[int]) -> range:
    """The numbers of servers at which such a Fleet may rest.

    There is one, unless several sets look current: Agones takes all but one of those for old.
    """
    sizes = [max(in_use, fleet.spec.replicas + kept_surge(fleet, in_use - own)) for own in in_use_by_current_set or [0]]
    return range(min(sizes), max(sizes) + 1)


def max_unavailable(fleet: Fleet, ready: int) -> int:
    """A percentage is of the Ready servers only."""
    return max(1, _hundredths(fleet, "maxUnavailable", ready) // 100)


def _hundredths(fleet: Fleet, limit: str, whole: int) -> int:
    match (fleet.spec.strategy.get("rollingUpdate") or {}).get(limit):
        case int(servers):
            return servers * 100
        case str(percent) if percent.removesuffix("%").isdecimal():
            return int(percent.removesuffix("%")) * whole
    return 25 * whole


def is_current(server_set: GameServerSet, fleet: Fleet) -> bool:
    """True for the set that Agones takes for the Fleet's newest, and for any that differs too subtly to tell."""
    own, wanted = server_set.spec.template, fleet.spec.template
    return own == wanted or all(_alike(own.get(part), wanted.get(part)) for part in ("metadata", "spec"))


def _alike(one: Any, other: Any) -> bool:
    return bool(one == other or _essence(one or {}) == _essence(other or {}))


def _essence(value: Any) -> Any:
    """The copy also drops some empty fields and adds others."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if key not in _QUANTITIES and (kept := _essence(item))}
    if isinstance(value, list):
        return [_essence(item) for item in value]
    return value
