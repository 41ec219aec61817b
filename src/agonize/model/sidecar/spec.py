"""What the sidecar should do with one thing that it keeps, if calls came one at a time."""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from agonize.history.objects import GameServer
from agonize.model.sidecar.calls import Call

V = TypeVar("V", bound=Hashable)


class Change(NamedTuple):
    """A part of what an accepted call does. The sidecar holds these until it writes its next batch."""

    verb: str
    argument: Any


class Ruling(NamedTuple):
    verdict: Literal["accept", "refuse", "either"]
    changes: tuple[Change, ...] = ()  # if it is accepted
    reason: str = ""  # why it must be refused


ACCEPT = Ruling("accept")


class Spec(Generic[V]):
    """`base` is the stored value that the sidecar last saw, and `batch` what it has accepted and not written."""

    kind: ClassVar[str]
    # A later change makes the earlier ones void.
    last_wins: ClassVar[bool] = False

    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def path(self) -> tuple[str, ...]:
        """Where a GameServer has it."""
        raise NotImplementedError

    def stored(self, server: GameServer) -> V:
        raise NotImplementedError

    def ruling(self, base: V, batch: Sequence[Change], call: Call) -> Ruling:
        raise NotImplementedError

    def value(self, base: V, batch: Sequence[Change]) -> V:
        raise NotImplementedError

    def gives(self, base: V, batch: Sequence[Change], found: V) -> bool:
        """Whether a reply or a stored version shows just this batch."""
        return self.value(base, batch) == found

    def replied(self, call: Call) -> V | None:
        """The value in the reply to an acknowledged call, if it should have one."""
        return None

    def netted(self, batch: Sequence[Change]) -> Sequence[Change]:
        """What is left if later changes replace earlier ones. That may be what a sidecar with a wrong reply holds."""
        return batch

    def changes_to(self, value: V) -> tuple[Change, ...]:
        """Those that lead to a value in a reply, from any other."""
        return ()

    def patched_to(self, part: Any, value: V) -> bool:
        """Whether this part of a merge patch can have left this value."""
        return bool(part == value)

    def words(self, value: V) -> str:
        return "nothing" if value is None else str(value)
