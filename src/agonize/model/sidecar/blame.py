"""Chooses what to blame where no state is left, and adds the states that go on from what was seen."""

from collections.abc import Iterable, Iterator
from typing import Generic

from agonize.model.sidecar.calls import Call
from agonize.model.sidecar.mismatch import Belief, Kind, Mismatch
from agonize.model.sidecar.quirks import MISSED_BATCH, quirk_of
from agonize.model.sidecar.search import Search, State, changes_in
from agonize.model.sidecar.spec import V


class Blame(Generic[V]):
    def __init__(self, search: Search[V], needed: int, last: int) -> None:
        """Some state must get past the `needed` steps, one bit each, and reach the version at `last`."""
        self._search, self._needed, self._last = search, needed, last
        self._steps, self._versions = search.steps, search.versions

    def mismatches(self) -> list[Mismatch[V]]:
        found: list[Mismatch[V]] = []
        while not self._is_explained():
            found += self._allow_for_quirks()
            if not self._is_explained():
                found.append(self._get_past(found))
        return found

    def _is_explained(self) -> bool:
        self._search.explore()
        return bool(self._search.passed(self._needed, self._last))

    def _allow_for_quirks(self) -> list[Mismatch[V]]:
        """The fewest known faults that get furthest. To blame call by call would follow orders that never were."""
        blamed: dict[State, tuple[Mismatch[V], ...]] = dict.fromkeys(self._search.states, ())
        level, waited_for = list(blamed), self._search.waited_for()
        while level and not self._search.passed(self._needed, self._last):
            fresh = []
            for state in level:
                for mismatch, after in self._quirks_at(state, waited_for):
                    if after not in blamed:
                        blamed[after] = (*blamed[state], mismatch)
                        fresh.append(after)
            self._search.states.update(level := list(fresh))
            for earlier, state in self._search.spread(fresh):
                blamed[state] = blamed[earlier]
                level.append(state)
        if passed := self._search.passed(self._needed, self._last):
            return list(min((blamed[each] for each in passed), key=len))
        furthest = max(blamed, key=lambda each: (self._explained_until(each), -len(blamed[each])))
        calls = {id(each.call) for each in blamed[furthest]}
        self._search.states = {state for state, its in blamed.items() if all(id(each.call) in calls for each in its)}
        return list(blamed[furthest])

    def _explained_until(self, state: State) -> tuple[float, int]:
        """The time of the first call or version that it has not got past, and how many calls it has."""
        waiting = [self._steps[place].start for place in _bits(self._needed & ~state.done)]
        waiting += [each.seen.time for each in self._versions[state.at + 1 : self._last + 1]]
        return min(waiting), (state.done & self._needed).bit_count()

    def _quirks_at(self, state: State, waited_for: int) -> Iterator[tuple[Mismatch[V], State]]:
        base = self._versions[state.at].value
        for place, step in self._search.next_steps(state, waited_for):
            if (call := step.call) and step.certain and self._search.after(step, call, base, state.batch) is None:
                mismatch = self._mismatch(_kind_of(call), call, state.at, [state])._replace(rivals=step.rivals)
                if quirk := quirk_of(mismatch):
                    # Such a call waited for the write, so its own change begins the next batch.
                    written = [state._replace(at=state.at + 1, batch=())] * (
                        quirk == MISSED_BATCH and self._writes(state)
                    )
                    for start in (state, *written):
                        yield from ((mismatch, each) for each in self._as_it_came(place, call, start))

    def _writes(self, state: State) -> bool:
        """Whether the next version is what its batch makes of this one."""
        base, *following = (each.value for each in self._versions[state.at : state.at + 2])
        return any(self._search.spec.gives(base, changes_in(state.batch), each) for each in following)

    def _as_it_came(self, place: int, call: Call, state: State, trusts_reply: bool = False) -> list[State]:
        """No known fault makes a wrong reply come true, and to allow that would hide one that does."""
        step, spec = self._steps[place], self._search.spec
        ruling = spec.ruling(self._versions[state.at].value, changes_in(state.batch), call)
        batches = [state.batch] if call.refused or ruling.verdict == "refuse" else []
        if call.acknowledged:
            batches.append(asked := self._search.batch_with(state.batch, step, ruling.changes))
            if (netted := spec.netted(changes_in(asked))) != changes_in(asked):
                batches.append(self._search.batch_with((), step, netted))
            if trusts_reply and (found := spec.replied(call)) is not None:
                batches.append(self._search.batch_with(state.batch, step, spec.changes_to(found)))
        return [state._replace(done=state.done | 1 << place, batch=batch) for batch in batches]

    def _get_past(self, earlier: list[Mismatch[V]]) -> Mismatch[V]:
        """Blame the first call or version that no state explains, and add states that take it as it came."""
        states, needed, last = self._search.states, self._needed, self._last
        self._search.changed, furthest, done = True, max(each.at for each in states), _most_done(states, needed)
        # A state can reach the last version long before its time, and the calls that it cannot take are not at fault.
        if done == needed and furthest >= last:
            done = _most_done((each for each in states if each.at >= last), needed)
            blamed = {id(each.call) for each in earlier if each.call}
            if any(id(self._steps[place].call) in blamed for place in _bits(needed & ~done)):
                return self._accept_version(1 + max(each.at for each in states if each.done & needed == needed))
        place = ((missing := needed & ~done) & -missing).bit_length() - 1
        if furthest < last and (not missing or self._versions[furthest + 1].seen.time < self._steps[place].start):
            return self._accept_version(furthest + 1)
        rivals_of_it = [each for each in _bits(missing) if not self._steps[each].needs & missing]
        if len(rivals_of_it) < 2:
            return self._accept_step(place, [each for each in states if each.done & needed == done])
        # Of calls that overlap, the wrong one can hold up others that are right, if they came after it.
        place = max(rivals_of_it, key=lambda each: (self._progress_past(each), -each))
        return self._accept_step(place, self._states_before(place, needed))

    def _states_before(self, place: int, among: int) -> list[State]:
        needs = self._steps[place].needs & among
        ready = (each for each in self._search.states if not each.done >> place & 1 and each.done & needs == needs)
        return sorted(ready, key=lambda each: -each.done.bit_count())

    def _progress_past(self, place: int) -> int:
        """How many steps would be explained if this one were taken as it came."""
        states = set(self._search.states)
        self._accept_step(place, self._states_before(place, self._needed))
        self._search.explore()
        reached = max((each.done & self._needed).bit_count() for each in self._search.states)
        self._search.states, self._search.changed = states, True
        return reached

    def _accept_version(self, at: int) -> Mismatch[V]:
        stuck = [each for each in self._search.states if each.at == at - 1]
        self._search.states.update(each._replace(at=at, batch=batch) for each in stuck for batch in ((), each.batch))
        time = self._versions[at].seen.time
        possible = [each for each in stuck if all(write.step.start < time for write in each.batch)] or stuck
        possible.sort(key=lambda each: (-each.done.bit_count(), -len(each.batch)))
        return self._mismatch("stored", None, at, possible)

    def _accept_step(self, place: int, stuck: list[State]) -> Mismatch[V]:
        step = self._steps[place]
        call = step.call
        assert call, "nothing keeps a restart from being taken"
        # Its rivals may have come after it, though it is no better explained for that.
        sooner = self._states_before(place, self._search.certain(len(self._steps))) if step.rivals else []
        self._search.states.update(
            after for state in stuck for after in self._as_it_came(place, call, state, trusts_reply=True)
        )

        def likelihood(state: State) -> tuple[bool, int, int]:
            is_known = self._versions[state.at].seen.time <= step.end
            return not is_known, -state.at if is_known else state.at, -len(state.batch)

        def has_written(state: State) -> bool:
            return not any(not each.foreign and each.seen.time < step.start for each in self._versions[state.at + 1 :])

        beliefs = [*sorted(stuck, key=likelihood), *sooner]
        beliefs = list(filter(has_written, beliefs)) or beliefs
        return self._mismatch(_kind_of(call), call, beliefs[0].at, beliefs)._replace(rivals=step.rivals)

    def _mismatch(self, kind: Kind, call: Call | None, at: int, states: list[State]) -> Mismatch[V]:
        versions = [*filter(None, [self._search.earlier]), *self._versions[: at + 1]][-3:]
        beliefs = list(dict.fromkeys(Belief(self._versions[each.at].value, each.batch) for each in states))
        later = self._versions[at + 1 : at + 3]
        return Mismatch(kind, self._search.spec, call, versions, beliefs, self._search.after_gap, later)


def _kind_of(call: Call) -> Kind:
    return "refusal" if call.refused else "read" if call.verb == "get" else "reply"


def _most_done(states: Iterable[State], needed: int) -> int:
    return max((each.done & needed for each in states), key=lambda bits: (bits.bit_count(), bits))


def _bits(number: int) -> Iterator[int]:
    return (place for place in range(number.bit_length()) if number >> place & 1)
