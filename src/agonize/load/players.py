"""Sends a player to each match of a load, and records whether its server answered."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from agonize.errors import RelayDown
from agonize.history.events import Played, Target
from agonize.record.recorder import Recorder
from agonize.scenario.game import Game, GameSilent

_PATIENCE = 3.0
# A server whose match ended sooner than this was given no fair chance to answer.
_FAIR_CHANCE = 1.0


class Visit(NamedTuple):
    operation: str
    server: Target
    game: Game
    is_over: Callable[[], bool]  # the server has left Allocated


class Untried(Exception):
    """The player says nothing about the server. A message means that the player itself is at fault."""


# Returns why it was not served, or "" if it was. It should leave once the event is set.
Player = Callable[[Visit, threading.Event], str]


@dataclass(frozen=True)
class Probe:
    message: bytes

    def __call__(self, visit: Visit, closing: threading.Event) -> str:
        began = time.monotonic()
        for timeout in (_FAIR_CHANCE, _PATIENCE - _FAIR_CHANCE):
            try:
                visit.game.send(self.message, timeout=timeout)
            except GameSilent:
                if visit.is_over() and time.monotonic() - began < 2 * _FAIR_CHANCE:
                    raise Untried from None
            else:
                return ""
        return f"its server did not answer the probe in {_PATIENCE:g} s"


class Players:
    """No more than `most` play at once."""

    def __init__(self, recorder: Recorder, player: Player, most: int) -> None:
        self.most = most
        self.left_out = 0  # matches that came while that many were playing
        self.faults: list[str] = []  # of the players themselves
        self._recorder, self._player = recorder, player
        self._playing: list[threading.Thread] = []
        self._closing = threading.Event()

    def send(self, visit: Visit) -> None:
        """Hold the recorder's lock."""
        self._playing = list(filter(threading.Thread.is_alive, self._playing))
        if self._closing.is_set():
            return
        if len(self._playing) < self.most:
            self._playing.append(self._recorder.in_background("A player", lambda: self._play(visit)))
        else:
            self.left_out += 1

    def close(self) -> None:
        with self._recorder.changed:
            self._closing.set()
        for thread in self._playing:
            thread.join()

    def _play(self, visit: Visit) -> None:
        try:
            reason = self._player(visit, self._closing)
        except Untried as fault:
            self.faults += fault.args
        except RelayDown:  # which says nothing about the game
            return
        else:
            self._recorder.record(Played(visit.operation, visit.server, not reason, reason))
