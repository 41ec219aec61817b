"""What one sync of an autoscaler knows, and how it can end."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from agonize.history.events import WebhookAnswered

# "declined" is the answer `scale: false`, and "idle" a Schedule that is not in force.
Kind = Literal["size", "declined", "failed", "idle", "unknown"]


class Outcome(NamedTuple):
    kind: Kind
    size: int = 0
    limited: bool = False
    applied: tuple[str, ...] = ()  # what `lastAppliedPolicy` may say
    # Why it failed or is unknown, in words that name no object. Of a size: how it departs from Agones's docs.
    why: str = ""

    @property
    def chooses_nothing(self) -> bool:
        return self.kind in ("failed", "idle")


def failed(why: str) -> Outcome:
    return Outcome("failed", why=why)


def unknown(why: str) -> Outcome:
    return Outcome("unknown", why=why)


UNREADABLE = unknown("the policy has settings that the model does not know")


@dataclass(slots=True)
class Sync:
    """The span of the history from which a sync can have taken its inputs. The policies note what they consult."""

    since: float
    until: float
    # It stands for every sync in the span, with caches that have caught up.
    at_rest: bool = False
    # For telling one of Agones's known faults: as if scaling down could remove servers that are in use.
    removes_in_use: bool = False

    consulted_servers: bool = False
    answer: WebhookAnswered | None = None  # the last of the stub's that bears on it
    log_is_behind: bool = False  # the stub's log may have more to say
