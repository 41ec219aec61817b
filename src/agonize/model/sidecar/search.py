"""The states that one counter, list, label, annotation or state can be in, inside the sidecar.

The calls and the stored versions have no common order, so this searches for one. A state is how far both have got,
and the batch that is still unwritten. An unknown outcome, another client's write or a restart forks the states, and
each reply and version narrows them.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, NamedTuple

from agonize.history.events import GameServerSeen
from agonize.model.sidecar.calls import Call
from agonize.model.sidecar.spec import Change, Spec, V

STATE_LIMIT = 20_000


@dataclass(slots=True, eq=False)
class Step:
    """A call or, without one, a restart of the sidecar."""

    call: Call | None
    start: float
    needs: int  # the steps that had ended before it began, one bit each
    # The sidecar had certainly seen the versions up to this one.
    floor: int = 0
    end: float = math.inf
    # It took effect before its end, or was refused. Any other may take effect at any time, or never.
    certain: bool = False
    # The server was on its way out, so the sidecar may refuse anything.
    lenient: bool = False
    rivals: list[Call] = field(default_factory=list)  # they may have come before it or after


class Version(NamedTuple, Generic[V]):
    value: V
    seen: GameServerSeen
    foreign: bool  # somebody other than the sidecar can have written it
    key_calls: tuple[Call, ...] = ()  # of a label or an annotation: the last so far for each of its kind
    asked: float = -math.inf  # if somebody else wrote it, that was after this time


class Write(NamedTuple):
    step: Step
    change: Change


Batch = tuple[Write, ...]


class State(NamedTuple):
    done: int  # the steps, one bit each
    at: int  # the last version that the sidecar has seen
    batch: Batch = ()
    lost: int = 0  # acknowledged calls that restarts have dropped


class TooManyStates(Exception):
    pass


def changes_in(batch: Batch) -> list[Change]:
    return [write.change for write in batch]


def calls_behind(batch: Batch) -> list[Call]:
    return list(dict.fromkeys(write.step.call for write in batch if write.step.call))


class Search(Generic[V]):
    def __init__(self, spec: Spec[V], first: GameServerSeen) -> None:
        self.spec = spec
        self.steps: list[Step] = []
        self.versions = [Version(spec.stored(first.object), first, True)]
        self.earlier: Version[V] | None = None  # the version before the first
        self.after_gap = False
        self.states = {State(0, 0)}
        self.changed = False  # since the states were explored

    def certain(self, count: int) -> int:
        return sum(1 << place for place, step in enumerate(self.steps[:count]) if step.certain)

    def passed(self, needed: int, last: int) -> list[State]:
        return [each for each in self.states if each.at >= last and each.done & needed == needed]

    def explore(self) -> None:
        if not self.changed:
            return
        self.changed = False
        for _ in self.spread(list(self.states)):
            pass

    def spread(self, fresh: list[State]) -> Iterator[tuple[State, State]]:
        """Add all that follows from these states. Yields each new one, after the one that led to it."""
        waited_for = self.waited_for()
        sooner = [
            sum(1 << place for place, step in enumerate(self.steps) if step.certain and step.end < version.asked)
            for version in self.versions
        ]
        while fresh:
            for state in self._successors(earlier := fresh.pop(), waited_for, sooner):
                if state not in self.states:
                    self.states.add(state)
                    fresh.append(state)
                    yield earlier, state
            if len(self.states) > STATE_LIMIT:
                raise TooManyStates

    def waited_for(self) -> int:
        """A step that may never take effect holds up no other."""
        return sum(1 << place for place, step in enumerate(self.steps) if step.certain or step.end == math.inf)

    def next_steps(self, state: State, waited_for: int) -> Iterator[tuple[int, Step]]:
        done, following = state.done, self.versions[state.at + 1 : state.at + 2]
        for place in range((~done & (done + 1)).bit_length() - 1, len(self.steps)):
            step = self.steps[place]
            if done >> place & 1 or step.needs & waited_for & ~done or step.end == math.inf:
                continue
            if not (step.call and following and following[0].seen.object.version <= step.floor):
                yield place, step

    def _successors(self, state: State, waited_for: int, sooner: list[int]) -> Iterator[State]:
        """`sooner` has, for each version, the steps that were over before another client asked for it."""
        done, at, batch, lost = state
        base, changes = self.versions[at].value, changes_in(batch)
        following = self.versions[at + 1] if at + 1 < len(self.versions) else None
        if following and following.foreign and not sooner[at + 1] & ~done:
            yield State(done, at + 1, batch, lost)
        # The sidecar's write is a compare-and-swap, so it rests on the version just before.
        if batch and (following is None or following.seen.time > max(write.step.start for write in batch)):
            if self.spec.gives(base, changes, base):
                yield State(done, at, (), lost)
            if following and self.spec.gives(base, changes, following.value):
                yield State(done, at + 1, (), lost)
        for place, step in self.next_steps(state, waited_for):
            if step.call is None:
                dropped = sum(call.acknowledged for call in calls_behind(batch))
                yield State(done | 1 << place, at, (), lost + dropped)
            elif (after := self.after(step, step.call, base, batch)) is not None:
                yield State(done | 1 << place, at, after, lost)

    def after(self, step: Step, call: Call, base: V, batch: Batch) -> Batch | None:
        """The batch after this call, or None if it cannot have been answered as it was."""
        ruling = self.spec.ruling(base, changes_in(batch), call)
        if call.refused:
            return batch if ruling.verdict != "accept" or step.lenient or not call.status else None
        if ruling.verdict == "refuse":
            return None
        after = self.batch_with(batch, step, ruling.changes)
        if not call.acknowledged or (found := self.spec.replied(call)) is None:
            return after
        if ruling.verdict == "either" and not ruling.changes and found != self.spec.value(base, changes_in(batch)):
            return self.batch_with(batch, step, self.spec.changes_to(found))  # a body that the spec cannot read
        return after if self.spec.gives(base, changes_in(after), found) else None

    def batch_with(self, batch: Batch, step: Step, changes: Iterable[Change]) -> Batch:
        writes = tuple(Write(step, change) for change in changes)
        return writes if self.spec.last_wins and writes else batch + writes
