"""One value inside the sidecar, over time: it takes calls and versions, and judges and forgets the old ones."""

import math
from collections.abc import Collection
from itertools import takewhile

from agonize.history.events import GameServerSeen
from agonize.model.coverage import follows_directly
from agonize.model.quiet import PATIENCE
from agonize.model.sidecar.blame import Blame
from agonize.model.sidecar.calls import Call
from agonize.model.sidecar.mismatch import Mismatch
from agonize.model.sidecar.search import Batch, Search, State, Step, Version, changes_in
from agonize.model.sidecar.spec import V


class Register(Search[V]):
    @property
    def lost(self) -> int:
        return min((len(state.batch), state.lost) for state in self.states)[1]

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
        step.end, step.certain, self.changed = time, certain, True

    def see(
        self, event: GameServerSeen, is_foreign: bool, key_calls: tuple[Call, ...] = (), asked: float = -math.inf
    ) -> None:
        self.after_gap |= not follows_directly(event)
        self.versions.append(Version(self.spec.stored(event.object), event, is_foreign, key_calls, asked))
        self.changed = True

    def unwritten(self) -> Batch | None:
        """The least that the sidecar has yet to write. None while a call is open, or something is unexplained."""
        self.explore()
        if any(step.end == math.inf for step in self.steps):
            return None
        needed, last = self.certain(len(self.steps)), len(self.versions) - 1
        batches = [each.batch for each in self.passed(needed, last)]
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
        mismatches = Blame(self, needed := self.certain(count), judged).mismatches()
        passed = self.passed(needed, last)
        retired, self.steps = self.steps[:count], self.steps[count:]
        for step in self.steps:
            step.needs >>= count
        self.earlier = self.versions[last - 1] if last else self.earlier
        del self.versions[:last]
        states = {each._replace(done=each.done >> count, at=each.at - last) for each in passed}
        self.states = {each for each in states if not self._hoards(each, states, until)}
        if self.after_gap and len(self.versions) == 1 and not self.steps:
            self.after_gap = all(each.batch for each in self.states)
        return retired, mismatches

    def _last_before(self, time: float) -> int:
        return max((n for n, version in enumerate(self.versions) if version.seen.time < time), default=0)

    def _hoards(self, state: State, states: set[State], until: float) -> bool:
        """No version shows the writing of changes that cancel out, so without this they would be kept for ever."""
        if self.spec.last_wins or not state.batch:
            return False
        old = tuple(takewhile(lambda write: write.step.certain and write.step.end < until, state.batch))
        if not old or state._replace(batch=state.batch[len(old) :]) not in states:
            return False
        base = self.versions[state.at].value
        return self.spec.gives(base, changes_in(old), base)


def _last_sign(step: Step) -> float:
    return step.start if step.end == math.inf else step.end


def _brevity(batch: Batch) -> tuple[int, float]:
    return len(batch), -batch[0].step.start if batch else 0.0
