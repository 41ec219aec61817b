"""The random choices behind one program."""

from collections.abc import Sequence
from random import Random
from typing import Any, TypeVar

T = TypeVar("T")

# Few names and small numbers make steps collide.
NAMES = ("red", "blue")
SMALL = (0, 1, 2, 3, 5)
# Kubernetes's limit on a name, a label's key and its value.
LONGEST_NAME = 63


class Chance:
    """Each topic gets odds of its own, so that some programs do one thing often and others never.

    That is swarm testing: a mix of everything in every program would reach few extremes.
    """

    def __init__(self, seed: str) -> None:
        self._random = Random(seed)
        self._subsets: dict[str, list[int]] = {}
        self._odds: dict[str, float] = {}

    def forget(self) -> None:
        """From here on, every topic has new odds."""
        self._subsets.clear()
        self._odds.clear()

    def of(self, options: Sequence[T]) -> T:
        return self._random.choice(options)

    def one_in(self, number: float) -> bool:
        return self._random.random() * number < 1

    def between(self, least: int, most: int) -> int:
        return self._random.randint(least, most)

    def place(self) -> float:
        return self.between(0, 9) / 10

    def some_of(self, options: Sequence[T], share: float = 0.5) -> list[T]:
        """At least one."""
        return [each for each in options if self.one_in(1 / share)] or [self.of(options)]

    def among(self, topic: str, options: Sequence[T]) -> T:
        """One of this program's share of the options."""
        subset = self._subsets.setdefault(f"{topic} {len(options)}", self.some_of(range(len(options))))
        return options[self.of(subset)]

    def sometimes(self, topic: str) -> bool:
        return self._random.random() < self._odds.setdefault(topic, self.of((0, 0, 0.5, 1)))

    def seldom(self, topic: str) -> bool:
        return self._random.random() < self._odds.setdefault(topic, self.of((0, 0, 0, 0, 0.5)))

    def fields(self, topic: str, **values: Any) -> dict[str, Any]:
        """Some of these, or none."""
        return {name: value for name, value in values.items() if self.sometimes(f"{topic} {name}")}

    def most_fields(self, topic: str, **values: Any) -> dict[str, Any]:
        return {name: value for name, value in values.items() if not self.seldom(f"no {topic} {name}")}

    def small(self, topic: str) -> int:
        return self.among(topic, SMALL) if self.one_in(2) else self.of(SMALL)

    def name(self, topic: str) -> str:
        """Now and then, one at the limit or just past it."""
        if self.seldom(f"{topic} length"):
            return "k" * (LONGEST_NAME + self.one_in(4))
        return self.of(NAMES)
