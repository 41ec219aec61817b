"""Chooses the next program to explore with: a new one or a mutant, if it is no likely repeat of a finding."""

import itertools

from agonize.fuzz.corpus import Corpus
from agonize.fuzz.draw.chance import Chance
from agonize.fuzz.draw.draft import Subject
from agonize.fuzz.draw.programs import drawn, is_drawn_for, mutated
from agonize.fuzz.needs import needs_of
from agonize.fuzz.steering import Steering
from agonize.program.file import Program
from agonize.program.steps.faults import Inject

_ONE_IN_SO_MANY_IS_MUTATED = 3
_MOST_DRAWS, _DRAWS_IN_AN_AREA = 200, 8


class Explorer:
    def __init__(self, seed: str, corpus: Corpus, steering: Steering) -> None:
        self._seed, self._corpus, self._steering = seed, corpus, steering
        self._numbers = itertools.count(1)

    def next_program(self, subject: Subject, disruptive: bool) -> Program | None:
        """None if all that it draws is to be avoided."""
        area = ""
        for _ in range(_MOST_DRAWS):
            seed = f"{self._seed} {next(self._numbers)}"
            chance = Chance(f"{seed} choice")
            mutates = not (disruptive or area) and chance.one_in(_ONE_IN_SO_MANY_IS_MUTATED)
            if mutates and (fitting := [each for each in self._corpus.programs if is_drawn_for(each, subject)]):
                program = mutated(subject, seed, chance.of(fitting), chance.of(fitting))
            else:
                program = drawn(subject, seed, disruptive, area)
            if (steered := self._steering.steered(program, chance)) and _can_run(steered, subject, disruptive):
                return steered
            # Or an area with many faults would be explored least.
            area = "" if chance.one_in(_DRAWS_IN_AN_AREA) else program.area
        return None


def _can_run(program: Program, subject: Subject, disruptive: bool) -> bool:
    faults = {each.fault for each in program.steps if isinstance(each, Inject)}
    is_possible = faults <= set(subject.faults) and subject.can_simulate >= program.simulated
    return is_possible and needs_of(program).disruptive == disruptive
