"""The objects that a program has made so far, among which a step picks by position."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from agonize.program.code import Code, value_of

AGONES, CHAOS = Code("agones"), Code("chaos")

Kind = Literal["server", "match", "fleet", "autoscaler", "quota", "stub", "fault"]


@dataclass(eq=False)
class Held:
    """An object, and the variable that holds it."""

    kind: Kind
    name: str
    has_pods: bool = False
    has_game: bool = False  # one that is expected to take commands
    same_as: "Held | None" = None  # of a match: the first variable that led to its server

    @property
    def code(self) -> Code:
        return Code(self.name)

    def server(self, member: float = 0) -> Code:
        if self.kind == "fleet":
            return self.code.pick(*[member] * bool(member))
        return self.code.server if self.kind == "match" else self.code


class Scope:
    def __init__(self, variables: dict[str, Any] | None = None, simulated: bool = False) -> None:
        """Without `variables` nothing runs, and every step is taken to succeed."""
        self.variables = variables
        self.simulated = simulated
        self._held: list[Held] = []
        self._numbers: Counter[str] = Counter()

    def new_name(self, kind: Kind) -> str:
        self._numbers[kind] += 1
        return kind if self._numbers[kind] == 1 else f"{kind}_{self._numbers[kind]}"

    def add(self, held: Held) -> Held:
        self._held.append(held)
        return held

    def remove(self, held: Held) -> None:
        self._held.remove(held)

    def end_game(self, held: Held) -> None:
        """Under every name that its server has. A Fleet has others."""
        for each in (held, *self._held) if held.kind != "fleet" else ():
            each.has_game &= (each.same_as or each) is not (held.same_as or held)

    def all(self, *kinds: Kind) -> list[Held]:
        """The newest first."""
        return [each for each in reversed(self._held) if each.kind in kinds]

    def servers(self, *, with_pods: bool = False, with_game: bool = False) -> list[Held]:
        """All that lead to a server."""
        found = self.all("server", "match", "fleet")
        return [each for each in found if each.has_pods >= with_pods and each.has_game >= with_game]

    def peek(self, code: Code, assumed: Any) -> Any:
        return assumed if self.variables is None else value_of(code, self.variables)


def at(position: int, candidates: list[Held]) -> Held:
    """Positions go round and round, so that any of them picks something. Raises `NothingThere`."""
    if not candidates:
        raise NothingThere
    return candidates[position % len(candidates)]


class NothingThere(Exception):
    """The step has no object to act on, and is passed over."""
