"""Moments in what the watches show, for a fault to be aimed at."""

from collections.abc import Callable

from agonize.history.events import Event, GameServerSeen, GameServerSetSeen
from agonize.scenario.server import require_state

__all__ = ["enters", "new_set"]

Moment = Callable[[Event], object]


def new_set(event: Event) -> bool:
    """A GameServerSet appears, as when a rollout begins."""
    return isinstance(event, GameServerSetSeen) and event.change == "added"


def enters(state: str, *, servers: int = 1) -> Moment:
    """So many different servers have changed and are in this state."""
    require_state(state)
    entered: set[str] = set()

    def has_come(event: Event) -> bool:
        if isinstance(event, GameServerSeen) and event.object.status.state == state:
            entered.add(event.object.metadata.uid)
        return len(entered) >= servers

    return has_come
