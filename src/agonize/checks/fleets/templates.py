"""Which template a GameServerSet was made from."""

from typing import Any

from agonize.history.objects import Fleet, GameServerSet

# Agones's copy spells a quantity in its own way, "500m" for 0.5, so these are left out.
_QUANTITIES = frozenset({"limits", "requests", "sizeLimit", "divisor", "overhead"})


def is_current(server_set: GameServerSet, fleet: Fleet) -> bool:
    """True for the set that Agones takes for the Fleet's newest, and for any that differs too subtly to tell."""
    return bool(_essence(server_set.spec.template) == _essence(fleet.spec.template))


def _essence(value: Any) -> Any:
    """The copy also drops some empty fields and adds others."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if key not in _QUANTITIES and (kept := _essence(item))}
    if isinstance(value, list):
        return [_essence(item) for item in value]
    return value
