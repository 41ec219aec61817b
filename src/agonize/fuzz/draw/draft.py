"""A program that is being drawn, and what it is drawn for."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from agonize.fuzz.draw.chance import Chance
from agonize.fuzz.draw.schema import Schema
from agonize.program.file import AnyStep
from agonize.program.player import Player
from agonize.program.scope import Held, Scope
from agonize.program.steps.matches import Allocate
from agonize.program.steps.objects import CreateFleet, CreateServer, Scale
from agonize.program.steps.timing import taken_apart

# Where a program's servers run.
Ground = Literal["development", "simulated", "real"]


@dataclass(frozen=True, kw_only=True)
class Subject:
    """The Agones under test, and the part of it that the user asked for."""

    server: Schema
    fleet: Schema
    autoscaler: Schema
    gates: dict[str, bool]
    routes: Sequence[str] = ("kubernetes",)
    port_ranges: dict[str, int] = field(default_factory=dict)  # the size of each that is small enough to use up
    areas: Sequence[str]
    faults: Sequence[str] = ()  # the kinds that it can take
    landed: Counter[str] = field(default_factory=Counter)  # in how many trials each of them has
    can_simulate: bool = False
    has_metrics: bool = False
    opening: Sequence[AnyStep] = ()  # a studio's own Fleet, with which every program starts


class Draft:
    def __init__(self, subject: Subject, chance: Chance, ground: Ground, area: str = "") -> None:
        self.subject, self.chance, self.ground, self.area = subject, chance, ground, area
        self.steps: list[AnyStep] = []
        # The names of the counters and lists that its servers have, and its steps use.
        self.counters: list[str] = []
        self.lists: list[str] = []
        self.servers_made = self.allocations = 0  # roughly, were every step to succeed
        self._player = Player(Scope(simulated=ground == "simulated"))

    @property
    def scope(self) -> Scope:
        return self._player.scope

    def add(self, step: AnyStep) -> None:
        self.steps.append(step)
        self._player.play(step)
        for each in taken_apart([step]):
            if isinstance(each, Allocate):
                self.allocations = min(self.allocations + each.clients, self.servers_made)
            elif isinstance(each, Scale):
                self.servers_made = max(each.replicas, self.allocations)
            elif isinstance(each, CreateServer | CreateFleet):
                self.servers_made += max(getattr(each, "replicas", 1), 0)

    def has_gate(self, name: str) -> bool:
        return self.subject.gates.get(name, False)

    def position(self, candidates: list[Held]) -> int:
        """Mostly the newest."""
        return self.chance.between(0, len(candidates) - 1) if candidates and self.chance.one_in(2) else 0

    def member(self, candidates: list[Held], position: int) -> float:
        return self.chance.of((0, 0.5, 0.9)) if candidates and candidates[position].kind == "fleet" else 0

    def counter(self) -> str:
        return self._key(self.counters)

    def value_list(self) -> str:
        return self._key(self.lists)

    def _key(self, names: Sequence[str]) -> str:
        return "missing" if not names or self.chance.one_in(30) else self.chance.of([names[0], *names])


class Move(NamedTuple):
    """One kind of step that can be drawn."""

    name: str
    area: str  # one of the components, or empty if it serves all
    needs: Literal["", "server", "pod", "game", "fleet", "autoscaler", "quota"]  # which is created first if need be
    draw: Callable[[Draft], AnyStep]
    applies: Callable[[Draft], object] = lambda draft: True
