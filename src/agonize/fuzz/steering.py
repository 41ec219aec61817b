"""Steers away from the faults that have been found, by what their programs have in common.

All that it knows of a fault it has learnt in this run.
"""

import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from agonize.fuzz.draw.chance import NAMES, Chance
from agonize.fuzz.draw.programs import COUNTERS, LISTS
from agonize.fuzz.draw.servers import VALUES
from agonize.program.file import Program
from agonize.program.steps.base import Step
from agonize.program.steps.matches import Sdk
from agonize.program.steps.objects import CreateAutoscaler, CreateFleet, CreateServer
from agonize.program.steps.timing import taken_apart

_INTERCHANGEABLE = re.compile(rf"\b(?:{'|'.join((*NAMES, *COUNTERS, *LISTS, *VALUES))})\b")
_POSITIONS = ("server", "fleet", "quota", "position", "source", "member", "pick")
_LARGEST_SMALL = 10
# Some still run, since another fault may lie behind this one.
_MOST_AVOIDED = 0.9
_RARER_AFTER_A_CRASH = 5
_RARE = 0.1  # of all programs
_ANY = ""  # the trait that every program has

Traits = frozenset[str]


def traits_of(steps: Iterable[Step]) -> Traits:
    """Each field that they set, with its value where that is a choice or an extreme.

    A field is known by its last two names, so it is the same trait in a creation and in an edit.
    """
    found: set[str] = set()
    for step in steps:
        fields = msgspec.to_builtins(step)
        if isinstance(step, Sdk):
            fields["calls"] = [{f"{each.method} {each.path}": each.body or True} for each in step.calls]
        fields = {name: value for name, value in fields.items() if name not in (*_POSITIONS, "steps")}
        found.update(_INTERCHANGEABLE.sub("*", each) for each in _leaves(("", step.kind), fields))
    return frozenset(found)


def _leaves(path: tuple[str, str], value: object) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for name, each in value.items():
            yield from _leaves((path[1], name), each)
    elif isinstance(value, list) and value:
        for each in value:
            yield from _leaves(path, each)
    elif isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= _LARGEST_SMALL:
        yield ".".join(path)
    else:
        yield f"{'.'.join(path)}={value}"


@dataclass
class _Trigger:
    traits: Traits
    crashes: bool
    # Of the programs that had these traits and were run to explore.
    matched: int = 1
    showed: int = 1


class Steering:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._triggers: dict[str, _Trigger] = {}
        # Of each crash that has come again: what all its culprits had in common, and how many they were.
        self._recurring: dict[str, tuple[Traits, int]] = {}
        self._harmless: set[str] = set()  # traits that have run to a trial's end with no crash
        self._drawn: Counter[str] = Counter()  # how many programs had each trait

    def avoid(self, signature: str, program: Program, crashes: bool) -> None:
        """This is the smallest program that is known to show it."""
        traits = traits_of(program.every_step())
        with self._lock:
            if signature not in self._triggers or self._triggers[signature].traits != traits:
                self._triggers[signature] = _Trigger(traits, crashes)

    def widen(self, signature: str, first: Program, culprit: Program) -> None:
        """A crash has come again by another way."""
        with self._lock:
            common, times = self._recurring.get(signature, (traits_of(first.every_step()), 0))
            self._recurring[signature] = common & traits_of(culprit.every_step()), times + 1

    def learn(self, program: Program, signatures: Iterable[str]) -> None:
        traits = traits_of(program.every_step())
        with self._lock:
            for signature, trigger in self._triggers.items():
                if trigger.traits <= traits:
                    trigger.matched += 1
                    trigger.showed += signature in signatures

    def acquit(self, steps: Iterable[Step]) -> None:
        with self._lock:
            self._harmless |= traits_of(steps)

    def untried(self, steps: Iterable[Step]) -> Traits:
        with self._lock:
            return traits_of(steps) - self._harmless

    def steered(self, program: Program, chance: Chance) -> Program | None:
        """The surer it is to show a fault again, the more often it loses the steps with that fault's rarest trait.

        None if it cannot do without those, or would probably crash Agones again.
        """
        of_each = [traits_of(taken_apart([each])) for each in program.steps]
        traits = frozenset[str]().union(*of_each)
        with self._lock:
            self._drawn.update([*traits, _ANY])
            if self._would_crash(traits, chance):
                return None
            unwanted = {
                self._rarest(each.traits)
                for each in self._triggers.values()
                if each.traits <= traits and chance.one_in(1 / min(each.showed / each.matched, _MOST_AVOIDED))
            }
        kept = [step for step, its in zip(program.steps, of_each, strict=True) if not its & unwanted]
        return replace(program, steps=kept) if _made_by(kept) == _made_by(program.steps) else None

    def _would_crash(self, traits: Traits, chance: Chance) -> bool:
        for crash in (each for each in self._triggers.values() if each.crashes):
            untried = crash.traits - self._harmless
            if (untried or crash.traits) <= traits or (untried & traits and not chance.one_in(_RARER_AFTER_A_CRASH)):
                return True
        recurring = (times for common, times in self._recurring.values() if common and self._gist(common) <= traits)
        return not all(chance.one_in(_RARER_AFTER_A_CRASH ** (times + 1)) for times in recurring)

    def _gist(self, common: Traits) -> Traits:
        """Two programs share much by chance. A rare trait that they share is probably the cause."""
        rarest = self._rarest(common)
        return frozenset([rarest]) if self._drawn[rarest] < _RARE * self._drawn[_ANY] else common

    def _rarest(self, traits: Traits) -> str:
        return min(sorted(traits), key=lambda each: self._drawn[each])


def _made_by(steps: Iterable[Step]) -> int:
    return sum(isinstance(each, CreateServer | CreateFleet | CreateAutoscaler) for each in steps)
