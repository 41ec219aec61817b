"""A call that the tap overheard, and what the readers of both protocols have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from agonize.history.events import SdkCall, Target

WATCH, HEALTH = "/watch/gameserver", "/health"


class Unreadable(Exception):
    """The rest of a connection cannot be followed, so calls may be missing."""


@dataclass
class OpenCall:
    """It is named by its REST route, whichever protocol it came by."""

    server: Target
    method: str
    path: str
    start: float
    body: Any = None

    def answered(self, end: float, status: int, reply: Any) -> SdkCall:
        return SdkCall(self.server, self.method, self.path, self.start, end, status, self.body, reply)

    def cut_off(self, end: float) -> SdkCall:
        error = "the stream has ended" if self.path == WATCH else "the connection ended during the call"
        return SdkCall(self.server, self.method, self.path, self.start, end, body=self.body, error=error)


class Conversation(Protocol):
    """What is said on one connection. Raises `Unreadable`."""

    def from_game(self, time: float, data: bytes) -> Iterator[SdkCall]: ...

    def from_sidecar(self, time: float, data: bytes) -> Iterator[SdkCall]: ...

    def close(self, time: float) -> Iterator[SdkCall]: ...
