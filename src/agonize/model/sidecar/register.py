"""The states that one counter, list, label, annotation or state can be in, inside the sidecar.

The calls and the stored versions have no common order, so this searches for one. A state is how far both have got,
and the batch that is still unwritten. An unknown outcome, another client's write or a restart forks the states, and
each reply and version narrows them. Where none is left, that is a mismatch, and the search goes on from what was seen.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Generic, Literal, NamedTuple

from agonize.history.events import GameServerSeen
from agonize.model.coverage import follows_directly
from agonize.model.quiet import PATIENCE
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


class Belief(NamedTuple, Generic[V]):
    base: V
    batch: Batch


Kind = Literal["read", "reply", "refusal", "stored"]


class Mismatch(NamedTuple, Generic[V]):
    kind: Kind
    spec: Spec[V]
    call: Call | None
    # For "stored", it is the last of these. Otherwise the last is the one that the call rested on.
    versions: list[Version[V]]
    # What the sidecar can have held just before, the likeliest first.
    beliefs: list[Belief[V]]
    after_gap: bool
    later: list[Version[V]]  # the next few
    rivals: Sequence[Call] = ()  # of the call


class TooManyStates(Exception):
    pass


def changes_in(batch: Batch) -> list[Change]:
    return [write.change for write in batch]


def calls_behind(batch: Batch) -> list[Call]:
    return list(dict.fromkeys(write.step.call for write in batch if write.step.call))


class Register(Generic[V]):
    def __init__(self, spec: Spec[V], first: GameServerSeen, quirk_of: Callable[[Mismatch[V]], str | None]) -> None:
        self.spec, self._quirk_of = spec, quirk_of
        self.steps: list[Step] = []
        self.versions = [Version(spec.stored(first.object), first, True)]
        self.after_gap = False
        self._earlier: Version[V] | None = None  # the version before the first
        self._states = {State(0, 0)}
        self._changed = False

    @property
    def lost(self) -> int:
        return min((len(state.batch), state.lost) for state in self._states)[1]

    def begin(self, call: Call | None, time: float, floor: int = 0, after: Collection[Step] = ()) -> Step:
        """It follows all the steps that have ended, and those given."""
        needs = sum(1 << place for place, step in enumerate(self.steps) if step.certain or step in after)
        new = Step(call, time, needs, floor)
        for place, step in enumerate(self.steps):
            if call and step.call and step.end == math.inf and not needs >> place & 1:
                step.rivals.append(call)
                new.rivals.append(step.call)
        self.steps.append(new)
        return new

    def restarted_before(self, time: float) -> None:
        self.steps.append(Step(None, time, needs=0))
        self.end(self.steps[-1], time, certain=True)

    def end(self, step: Step, time: float, *, certain: bool) -> None:
        step.end, step.certain, self._changed = time, certain, True

    def see(
        self, event: GameServerSeen, is_foreign: bool, key_calls: tuple[Call, ...] = (), asked: float = -math.inf
    ) -> None:
        self.after_gap |= not follows_directly(event)
        self.versions.append(Version(self.spec.stored(event.object), event, is_foreign, key_calls, asked))
        self._changed = True

    def unwritten(self) -> Batch | None:
        """The least that the sidecar has yet to write. None while a call is open, or something is unexplained."""
        self._explore()
        if any(step.end == math.inf for step in self.steps):
            return None
        needed, last = self._certain(len(self.steps)), len(self.versions) - 1
        batches = [each.batch for each in self._states if each.at == last and each.done & needed == needed]
        # A call with an unknown outcome may have displaced the rest, and nobody is owed that call.
        owed = [tuple(write for write in batch if write.step.certain) for batch in batches]
        return min(owed, key=_brevity, default=None)

    def retire(self, until: float) -> tuple[list[Step], list[Mismatch[V]]]:
        """Judge and forget what came before that time, since nothing that could explain it is still to come."""
        count = next((n for n, step in enumerate(self.steps) if _last_sign(step) >= until), len(self.steps))
        # A later call may still rest on an old version.
        stale = min([until, *(step.start - PATIENCE for step in self.steps[count:])])
        last = self._last_before(stale)
        if not count and not last:
            return [], []
        # Newer ones are judged now too, while the calls that explain them are remembered.
        judged = self._last_before(min([until, *(step.start for step in self.steps[count:] if step.end == math.inf)]))
        for step in self.steps[:count]:
            if step.end == math.inf:
                self.end(step, step.start, certain=False)
        needed, mismatches = self._certain(count), []
        while True:
            self._explore()
            if not self._passed(needed, judged):
                mismatches += self._allow_for_quirks(needed, judged)
            if self._passed(needed, judged):
                break
            mismatches.append(self._get_past(needed, judged, mismatches))
        passed = self._passed(needed, last)
        retired, self.steps = self.steps[:count], self.steps[count:]
        for step in self.steps:
            step.needs >>= count
        self._earlier = self.versions[last - 1] if last else self._earlier
        del self.versions[:last]
        states = {each._replace(done=each.done >> count, at=each.at - last) for each in passed}
        self._states = {each for each in states if not self._hoards(each, states, until)}
        if self.after_gap and len(self.versions) == 1 and not self.steps:
            self.after_gap = all(each.batch for each in self._states)
        return retired, mismatches

    def _last_before(self, time: float) -> int:
        return max((n for n, version in enumerate(self.versions) if version.seen.time < time), default=0)

    def _passed(self, needed: int, last: int) -> list[State]:
        return [each for each in self._states if each.at >= last and each.done & needed == needed]

    def _hoards(self, state: State, states: set[State], until: float) -> bool:
        """No version shows the writing of changes that cancel out, so without this they would be kept for ever."""
        if self.spec.last_wins or not state.batch:
            return False
        old = tuple(takewhile(lambda write: write.step.certain and write.step.end < until, state.batch))
        if not old or state._replace(batch=state.batch[len(old) :]) not in states:
            return False
        base = self.versions[state.at].value
        return self.spec.gives(base, changes_in(old), base)

    def _certain(self, count: int) -> int:
        return sum(1 << place for place, step in enumerate(self.steps[:count]) if step.certain)

    def _explore(self) -> None:
        if not self._changed:
            return
        self._changed = False
        for _ in self._spread(list(self._states)):
            pass

    def _spread(self, fresh: list[State]) -> Iterator[tuple[State, State]]:
        """Add all that follows from these states. Yields each new one, after the one that led to it."""
        waited_for = self._waited_for()
        sooner = [
            sum(1 << place for place, step in enumerate(self.steps) if step.certain and step.end < version.asked)
            for version in self.versions
        ]
        while fresh:
            for state in self._successors(earlier := fresh.pop(), waited_for, sooner):
                if state not in self._states:
                    self._states.add(state)
                    fresh.append(state)
                    yield earlier, state
            if len(self._states) > STATE_LIMIT:
                raise TooManyStates

    def _waited_for(self) -> int:
        """A step that may never take effect holds up no other."""
        return sum(1 << place for place, step in enumerate(self.steps) if step.certain or step.end == math.inf)

    def _next_steps(self, state: State, waited_for: int) -> Iterator[tuple[int, Step]]:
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
        for place, step in self._next_steps(state, waited_for):
            if step.call is None:
                dropped = sum(call.acknowledged for call in calls_behind(batch))
                yield State(done | 1 << place, at, (), lost + dropped)
            elif (after := self._after(step, step.call, base, batch)) is not None:
                yield State(done | 1 << place, at, after, lost)

    def _after(self, step: Step, call: Call, base: V, batch: Batch) -> Batch | None:
        """The batch after this call, or None if it cannot have been answered as it was."""
        ruling = self.spec.ruling(base, changes_in(batch), call)
        if call.refused:
            return batch if ruling.verdict != "accept" or step.lenient or not call.status else None
        if ruling.verdict == "refuse":
            return None
        after = self._with(batch, step, ruling.changes)
        if not call.acknowledged or (found := self.spec.replied(call)) is None:
            return after
        if ruling.verdict == "either" and not ruling.changes and found != self.spec.value(base, changes_in(batch)):
            return self._with(batch, step, self.spec.changes_to(found))  # a body that the spec cannot read
        return after if self.spec.gives(base, changes_in(after), found) else None

    def _with(self, batch: Batch, step: Step, changes: Iterable[Change]) -> Batch:
        writes = tuple(Write(step, change) for change in changes)
        return writes if self.spec.last_wins and writes else batch + writes

    def _allow_for_quirks(self, needed: int, last: int) -> list[Mismatch[V]]:
        """The fewest known faults that get furthest. To blame call by call would follow orders that never were."""
        blamed: dict[State, tuple[Mismatch[V], ...]] = dict.fromkeys(self._states, ())
        level, waited_for = list(blamed), self._waited_for()
        while level and not self._passed(needed, last):
            fresh = []
            for state in level:
                for mismatch, after in self._quirks_at(state, waited_for):
                    if after not in blamed:
                        blamed[after] = (*blamed[state], mismatch)
                        fresh.append(after)
            self._states.update(level := list(fresh))
            for earlier, state in self._spread(fresh):
                blamed[state] = blamed[earlier]
                level.append(state)
        if passed := self._passed(needed, last):
            return list(min((blamed[each] for each in passed), key=len))
        furthest = max(blamed, key=lambda each: (self._explained_until(each, needed, last), -len(blamed[each])))
        calls = {id(each.call) for each in blamed[furthest]}
        self._states = {state for state, its in blamed.items() if all(id(each.call) in calls for each in its)}
        return list(blamed[furthest])

    def _explained_until(self, state: State, needed: int, last: int) -> tuple[float, int]:
        """The time of the first call or version that it has not got past, and how many calls it has."""
        waiting = [self.steps[place].start for place in _bits(needed & ~state.done)]
        waiting += [each.seen.time for each in self.versions[state.at + 1 : last + 1]]
        return min(waiting), (state.done & needed).bit_count()

    def _quirks_at(self, state: State, waited_for: int) -> Iterator[tuple[Mismatch[V], State]]:
        base = self.versions[state.at].value
        for place, step in self._next_steps(state, waited_for):
            if (call := step.call) and step.certain and self._after(step, call, base, state.batch) is None:
                mismatch = self._mismatch(_kind_of(call), call, state.at, [state])._replace(rivals=step.rivals)
                if self._quirk_of(mismatch):
                    yield from ((mismatch, each) for each in self._as_it_came(place, call, state))

    def _as_it_came(self, place: int, call: Call, state: State, trusts_reply: bool = False) -> list[State]:
        """No known fault makes a wrong reply come true, and to allow that would hide one that does."""
        step, spec = self.steps[place], self.spec
        ruling = spec.ruling(self.versions[state.at].value, changes_in(state.batch), call)
        batches = [state.batch] if call.refused or ruling.verdict == "refuse" else []
        if call.acknowledged:
            batches.append(asked := self._with(state.batch, step, ruling.changes))
            if (netted := spec.netted(changes_in(asked))) != changes_in(asked):
                batches.append(self._with((), step, netted))
            if trusts_reply and (found := spec.replied(call)) is not None:
                batches.append(self._with(state.batch, step, spec.changes_to(found)))
        return [state._replace(done=state.done | 1 << place, batch=batch) for batch in batches]

    def _get_past(self, needed: int, last: int, earlier: list[Mismatch[V]]) -> Mismatch[V]:
        """Blame the first call or version that no state explains, and add states that take it as it came."""
        self._changed, furthest = True, max(each.at for each in self._states)
        done = _most_done(self._states, needed)
        # A state can reach the last version long before its time, and the calls that it cannot take are not at fault.
        if done == needed and furthest >= last:
            done = _most_done((each for each in self._states if each.at >= last), needed)
            if any(
                self.steps[place].call is each.call for place in _bits(needed & ~done) for each in earlier if each.call
            ):
                return self._accept_version(1 + max(each.at for each in self._states if each.done & needed == needed))
        place = ((missing := needed & ~done) & -missing).bit_length() - 1
        if furthest < last and (not missing or self.versions[furthest + 1].seen.time < self.steps[place].start):
            return self._accept_version(furthest + 1)
        rivals_of_it = [each for each in _bits(missing) if not self.steps[each].needs & missing]
        if len(rivals_of_it) < 2:
            return self._accept_step(place, [each for each in self._states if each.done & needed == done])
        # Of calls that overlap, the wrong one can hold up others that are right, if they came after it.
        place = max(rivals_of_it, key=lambda each: (self._progress_past(each, needed), -each))
        return self._accept_step(place, self._states_before(place, needed))

    def _states_before(self, place: int, needed: int) -> list[State]:
        needs = self.steps[place].needs & needed
        ready = (each for each in self._states if not each.done >> place & 1 and each.done & needs == needs)
        return sorted(ready, key=lambda each: -each.done.bit_count())

    def _progress_past(self, place: int, needed: int) -> int:
        """How many steps would be explained if this one were taken as it came."""
        states = set(self._states)
        self._accept_step(place, self._states_before(place, needed))
        self._explore()
        reached = max((each.done & needed).bit_count() for each in self._states)
        self._states, self._changed = states, True
        return reached

    def _accept_version(self, at: int) -> Mismatch[V]:
        stuck = [each for each in self._states if each.at == at - 1]
        self._states.update(each._replace(at=at, batch=batch) for each in stuck for batch in ((), each.batch))
        time = self.versions[at].seen.time
        possible = [each for each in stuck if all(write.step.start < time for write in each.batch)] or stuck
        possible.sort(key=lambda each: (-each.done.bit_count(), -len(each.batch)))
        return self._mismatch("stored", None, at, possible)

    def _accept_step(self, place: int, stuck: list[State]) -> Mismatch[V]:
        step = self.steps[place]
        call = step.call
        assert call, "nothing keeps a restart from being taken"
        # Its rivals may have come after it, though it is no better explained for that.
        sooner = self._states_before(place, self._certain(len(self.steps))) if step.rivals else []
        self._states.update(
            after for state in stuck for after in self._as_it_came(place, call, state, trusts_reply=True)
        )

        def likelihood(state: State) -> tuple[bool, int, int]:
            is_known = self.versions[state.at].seen.time <= step.end
            return not is_known, -state.at if is_known else state.at, -len(state.batch)

        def has_written(state: State) -> bool:
            return not any(not each.foreign and each.seen.time < step.start for each in self.versions[state.at + 1 :])

        beliefs = [*sorted(stuck, key=likelihood), *sooner]
        beliefs = list(filter(has_written, beliefs)) or beliefs
        return self._mismatch(_kind_of(call), call, beliefs[0].at, beliefs)._replace(rivals=step.rivals)

    def _mismatch(self, kind: Kind, call: Call | None, at: int, states: list[State]) -> Mismatch[V]:
        versions = [*filter(None, [self._earlier]), *self.versions[: at + 1]][-3:]
        beliefs = list(dict.fromkeys(Belief(self.versions[each.at].value, each.batch) for each in states))
        return Mismatch(kind, self.spec, call, versions, beliefs, self.after_gap, self.versions[at + 1 : at + 3])


def _kind_of(call: Call) -> Kind:
    return "refusal" if call.refused else "read" if call.verb == "get" else "reply"


def _most_done(states: Iterable[State], needed: int) -> int:
    return max((each.done & needed for each in states), key=lambda bits: (bits.bit_count(), bits))


def _bits(number: int) -> Iterator[int]:
    return (place for place in range(number.bit_length()) if number >> place & 1)


def _last_sign(step: Step) -> float:
    return step.start if step.end == math.inf else step.end


def _brevity(batch: Batch) -> tuple[int, float]:
    return len(batch), -batch[0].step.start if batch else 0.0
