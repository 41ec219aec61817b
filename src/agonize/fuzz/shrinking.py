"""Finds a smaller program that shows the same fault: first fewer steps, then plainer values."""

import copy
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from agonize.fuzz.guesses import guesses
from agonize.fuzz.trial import Outcome
from agonize.program.file import Program
from agonize.program.player import rehearsed
from agonize.program.steps.timing import taken_apart

T = TypeVar("T")
# Runs each program once, side by side where they can. A trial that could not tell gives None.
Runs = Callable[[Sequence[Program]], list[Outcome | None]]

_MOST_TRIES = 3  # of a candidate, for a fault that shows only sometimes
_CHUNKS = 5
_GUESSES_AT_A_TIME = 2  # the later ones are longer, and mostly not needed
_FEW_STEPS, _READABLE = 5, 12
_STEADY = 0.8
_DROP = object()
# Without the first a server gets a Pod. The rest say what a step is.
_KEPT = ("development", "do", "what", "until", "type")
_SIZES = ("replicas", "clients", "times")


class Edit(NamedTuple):
    path: tuple[Any, ...]  # into the JSON of the steps
    value: object = _DROP


class Spent(Exception):
    """There are no more trials, or there is no more time, to shrink with."""


class Shrinker:
    def __init__(self, signature: str, first: Outcome, runs: Runs, on_progress: Callable[[], None], width: int) -> None:
        """`width` is how many trials can run at a time."""
        self.best = first
        self._signature, self._runs, self._on_progress, self._width = signature, runs, on_progress, width
        self._tries_each = 1
        self._has_shown_again = False  # until then, the first trial may only have witnessed a crash
        self._tried: Counter[str] = Counter([_key(first.program)])
        self._showed: Counter[str] = Counter([_key(first.program)])
        self._shown: dict[str, Outcome] = {}  # the last trial of each program that showed it
        self._dead_ends: set[str] = set()

    @property
    def rate(self) -> tuple[int, int]:
        """How many runs of the best program showed the fault, and how many there were."""
        return self._showed[_key(self.best.program)], self._tried[_key(self.best.program)]

    def confirm(self, likely: Sequence[Program] = ()) -> bool:
        """Whether the fault shows again at all. It begins with the steps that its evidence points to."""
        *short, whole = guesses(self.best, self.best.violations[self._signature])
        groups = _batched([*likely, *short], min(self._width, _GUESSES_AT_A_TIME))
        if any(any(self._run(group)) for group in groups):
            return True
        for _ in range(_MOST_TRIES):
            if any(self._run([whole, *short[-1:]][: self._width])):
                return True
            self._try_harder()
        return False

    def drop_steps(self) -> None:
        """If much is left, the candidates may have failed by chance. A run of the best program tells."""
        while True:
            apart = list(taken_apart(self.best.program.steps))
            self._show([replace(self.best.program, steps=apart)])
            self._reduce([Edit((place,)) for place in range(len(self.best.program.steps))])
            if len(self.best.program.steps) <= _FEW_STEPS or self._tries_each == _MOST_TRIES:
                return
            if all(self._run([self.best.program] * min(_MOST_TRIES, self._width))):
                return
            self._try_harder()

    def _try_harder(self) -> None:
        self._tries_each = min(self._tries_each + 1, _MOST_TRIES)
        self._dead_ends.clear()

    def drop_options(self) -> None:
        """The fields of each step, and whole options and calls."""
        self._reduce([Edit(path) for path, _ in _parts(msgspec.to_builtins(self.best.program.steps), (), 3)])

    def simplify_values(self) -> None:
        """What is within the options, and then sizes."""
        parts = _parts(msgspec.to_builtins(self.best.program.steps), (), 5)
        self._reduce([Edit(path) for path, _ in parts if len(path) > 3])
        parts = _parts(msgspec.to_builtins(self.best.program.steps), (), 2)
        self._reduce([Edit(path, value // 2) for path, value in parts if path[-1] in _SIZES and value > 1])

    def without_gates(self) -> bool:
        """Its batch may have ended before it was shrunk, so the guesses are tried too."""
        programs = [*guesses(self.best, self.best.violations[self._signature]), self.best.program]
        candidates = list({each.digest: replace(each, gates={}) for each in programs}.values())[-self._width :]
        return any(any(self._run(candidates)) for _ in range(self._tries_each + 1))

    def measure(self, tries: int) -> None:
        """The smallest may have shown it by luck. A larger one that has never failed then gets its turn."""
        if self._measured(self.best, tries) >= _STEADY:
            return
        unfailing = [each for key, each in self._shown.items() if self._showed[key] == self._tried[key]]
        smallest = sorted(unfailing, key=lambda each: _size(each.program))[:_MOST_TRIES]
        for rival in (each for each in smallest if len(each.program.steps) <= _READABLE):
            if self._measured(rival, tries) >= _STEADY and self._tried[_key(rival.program)] >= tries:
                self.best = self._shown[_key(rival.program)]
                self._on_progress()
                return

    def _measured(self, outcome: Outcome, tries: int) -> float:
        key = _key(outcome.program)
        for group in _batched([outcome.program] * (tries - self._tried[key]), self._width):
            self._run(group)
        return self._showed[key] / self._tried[key]

    def _reduce(self, edits: list[Edit]) -> None:
        """Delta debugging, with the chunks of one size tried side by side, and those that may go then tried as one."""
        base, made = self.best.program, list[Edit]()
        size = math.ceil(len(edits) / _CHUNKS)
        while edits:
            for chunks in _batched(_batched(edits, size), self._width):
                shown = self._show([_edited(base, [*made, *each]) for each in chunks])
                spare = [each for each, shows in zip(chunks, shown, strict=True) if shows]
                together = [edit for each in spare for edit in each]
                for chunk in [together] if self._shows(base, [*made, *together]) else spare:
                    made += chunk * self._shows(base, [*made, *chunk])
            edits = [each for each in edits if each not in made] * (size > 1)
            size = math.ceil(size / 3)

    def _shows(self, base: Program, edits: list[Edit]) -> bool:
        return self._show([_edited(base, edits)])[0]

    def _show(self, candidates: Sequence[Program | None]) -> list[bool]:
        def open_ones() -> list[Program]:
            unknown = {each.digest: each for each in candidates if each and not self._showed[_key(each)]}
            return [each for digest, each in unknown.items() if digest not in self._dead_ends]

        for _ in range(self._tries_each):
            self._run(open_ones())
        self._dead_ends.update(each.digest for each in open_ones())
        return [bool(each and self._showed[_key(each)]) for each in candidates]

    def _run(self, programs: Sequence[Program]) -> list[bool]:
        shown = []
        outcomes = self._runs(programs) if programs else []
        for outcome in filter(None, outcomes):
            shown.append(self._signature in outcome.violations)
            # Where some were cut short, the quick ones are no fair sample. Only a program's first showing counts then.
            if not (all(outcomes) or (shown[-1] and not self._showed[_key(outcome.program)])):
                continue
            if shown[-1]:
                self._shown[_key(outcome.program)] = outcome
            self._tried[_key(outcome.program)] += 1
            self._showed[_key(outcome.program)] += shown[-1]
            if shown[-1] and (not self._has_shown_again or _size(outcome.program) <= _size(self.best.program)):
                self.best, self._has_shown_again = outcome, True
        self._on_progress()
        return shown


def _key(program: Program) -> str:
    return f"{program.digest} {sorted(program.gates.items())}"


def _size(program: Program) -> tuple[int, ...]:
    sizes = (getattr(step, name, 0) for step in program.steps for name in _SIZES)
    return len(list(program.every_step())), len(program.gates), len(program.encoded()), sum(sizes)


def _batched(items: Sequence[T], size: int) -> list[list[T]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def _parts(value: Any, path: tuple[Any, ...], depth: int) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """What lies at that depth, and what ends sooner."""
    if len(path) < depth and isinstance(value, dict | list) and value and "calls" not in path[:-1]:
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in _KEPT:
                yield from _parts(each, (*path, key), depth)
    elif len(path) > 1:
        yield path, value


def _edited(program: Program, edits: list[Edit]) -> Program | None:
    """None if that is no program, or one that does nothing."""
    fields = copy.deepcopy(msgspec.to_builtins(program))
    # From the end, so that no place in a list shifts.
    for path, value in sorted(edits, key=lambda each: each.path, reverse=True):
        holder = fields["steps"]
        for key in path[:-1]:
            holder = holder[key]
        if value is _DROP:
            del holder[path[-1]]
        else:
            holder[path[-1]] = value
    with suppress(msgspec.ValidationError):
        edited = msgspec.convert(fields, Program)
        return edited if rehearsed(edited.steps, edited.simulated).played else None
    return None
