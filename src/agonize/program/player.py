"""Runs steps, and keeps an account of what each of their statements came to."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from agonize.program.code import roots_of, value_of
from agonize.program.scope import NothingThere, Scope
from agonize.program.steps.base import Statement, Step
from agonize.scenario.game import GameSilent


@dataclass
class Played:
    step: int  # its place in the program
    statement: Statement
    began: float
    ended: float = 0.0
    value: Any = None
    error: BaseException | None = None


class Player:
    def __init__(
        self, scope: Scope, now: Callable[[], float] = lambda: 0.0, tolerated: tuple[type[Exception], ...] = ()
    ) -> None:
        """An error that is `tolerated` ends only its own step."""
        self.scope, self._now, self._tolerated = scope, now, tolerated
        self.played: list[Played] = []
        self._steps = 0

    def play(self, step: Step) -> None:
        self._steps += 1
        with suppress(NothingThere, *self._tolerated):
            for statement in step.statements(self.scope):
                self._run(statement)

    def _run(self, statement: Statement) -> None:
        self.played.append(played := Played(self._steps - 1, statement, self._now()))
        if (variables := self.scope.variables) is None:
            return
        try:
            played.value = value_of(statement.code, variables)
        except BaseException as error:
            played.error = error
            if isinstance(error, GameSilent):  # every later command would fail too, and as slowly
                for held in (each for each in self.scope.servers() if each.name in roots_of(statement.code)):
                    self.scope.end_game(held)
            raise
        finally:
            played.ended = self._now()
        if statement.binds:
            variables[statement.binds] = played.value


def rehearsed(steps: Iterable[Step], simulated: bool = False) -> Player:
    """With nothing run, as if every step succeeded."""
    player = Player(Scope(simulated=simulated))
    for step in steps:
        player.play(step)
    return player
