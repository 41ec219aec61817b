"""The known faults of counters and lists that show in a single mismatch.

Knowing them never clears a history. It decides which calls are blamed in one that nothing explains.
"""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from agonize.history.objects import LARGEST_LIST
from agonize.model.quiet import PATIENCE
from agonize.model.sidecar.calls import Call, calls_in, number
from agonize.model.sidecar.holdings import Holding
from agonize.model.sidecar.mismatch import Belief, Mismatch
from agonize.model.sidecar.search import changes_in
from agonize.model.sidecar.spec import Change

Quirk = Callable[[Mismatch[Any]], bool]

MISSED_BATCH = "read-misses-written-batch"

# How the sidecar's search for the largest capacity fails: in the namespace "default", and in any other.
CAPACITY_SEARCH_FAILED = re.compile(r"no gameservers for fleet|failed to get GameServer .* is forbidden")
# Less than the 500 ms after which a sidecar that simply ignores its batch would write it.
_WATCH_LAG = 0.25


def _call(mismatch: Mismatch[Any], register: str, kind: str, *verbs: str) -> Call | None:
    call = mismatch.call
    return call if call and (mismatch.spec.kind, mismatch.kind) == (register, kind) and call.verb in verbs else None


def _accepting(mismatch: Mismatch[Any], call: Call) -> Iterator[Belief[Holding]]:
    return (
        each
        for each in mismatch.beliefs
        if mismatch.spec.ruling(each.base, changes_in(each.batch), call).verdict != "refuse"
    )


def _list_capacity_refused(mismatch: Mismatch[Any]) -> bool:
    """A sidecar that is not told the chart's limit fails to find it, or goes by the default."""
    if (call := _call(mismatch, "list", "refusal", "set")) is None:
        return False
    above_default = (number(call.body.get("capacity")) or 0) > LARGEST_LIST
    return bool(CAPACITY_SEARCH_FAILED.search(call.complaint)) or (above_default and "out of range" in call.complaint)


def _answers_nothing(register: str, *verbs: str) -> Quirk:
    def has_marks(mismatch: Mismatch[Any]) -> bool:
        if (call := _call(mismatch, register, "reply", *verbs)) is None:
            return False
        is_blank = (
            mismatch.spec.replied(call) == Holding() and isinstance(call.reply, dict) and not call.reply.get("name")
        )
        return is_blank and any(_accepting(mismatch, call))

    return has_marks


def _removal_reply_keeps_value(mismatch: Mismatch[Any]) -> bool:
    """The value was added in the same batch, and the reply is the list from just before the removal."""
    if (call := _call(mismatch, "list", "reply", "remove")) is None:
        return False
    return any(
        Change("add", call.value) in (changes := changes_in(batch))
        and mismatch.spec.value(base, changes) == mismatch.spec.replied(call)
        for base, batch in _accepting(mismatch, call)
    )


def _list_calls_race(mismatch: Mismatch[Any]) -> bool:
    """The answer is right for the list without the last changes, which calls made at the same time asked for."""
    if (call := _call(mismatch, "list", "reply", "add", "remove")) is None:
        return False
    spec = mismatch.spec
    for base, batch in mismatch.beliefs:
        while batch and any(batch[-1].step.call is each for each in mismatch.rivals):
            changes = changes_in(batch := batch[:-1])
            ruling = spec.ruling(base, changes, call)
            if ruling.verdict == "accept" and spec.gives(base, [*changes, *ruling.changes], spec.replied(call)):
                return True
    return False


def _uncut(base: Holding, changes: Sequence[Change]) -> tuple[int, int]:
    """The capacity and count as the sidecar sums a batch, in which a smaller capacity cuts nothing."""
    capacity, count = base.capacity, base.total
    for verb, amount in changes:
        if verb == "capacity":
            capacity = amount
        else:
            count = amount if verb == "count" else count + amount
    return capacity, count


def _with_cut_count(mismatch: Mismatch[Any], call: Call) -> Iterator[tuple[int, int]]:
    """What the sidecar would make of the call, for each batch in which a capacity has cut the count."""
    for base, batch in mismatch.beliefs:
        changes = changes_in(batch)
        if _uncut(base, changes)[1] > mismatch.spec.value(base, changes).total and any(
            c.verb == "capacity" for c in changes
        ):
            yield _uncut(base, [*changes, *mismatch.spec.ruling(base, changes, call).changes])


def _cut_count_refuses_decrement(mismatch: Mismatch[Any]) -> bool:
    if (call := _call(mismatch, "counter", "refusal", "set")) is None:
        return False
    return any(
        count > capacity and call.complaint.endswith(f"Found Count: {count}, Capacity: {capacity}")
        for capacity, count in _with_cut_count(mismatch, call)
    )


def _cut_count_returns(mismatch: Mismatch[Any]) -> bool:
    if (mismatch.spec.kind, mismatch.kind) == ("counter", "stored"):
        return any(larger_came_last(each, mismatch.versions[-1].value) for each in mismatch.beliefs)
    if (call := _call(mismatch, "counter", "reply", "set") or _call(mismatch, "counter", "read", "get")) is None:
        return False
    sums = _with_cut_count(mismatch, call)
    return mismatch.spec.replied(call) in [
        Holding(capacity, min(count, capacity)) for capacity, count in sums if count >= 0
    ]


def larger_came_last(belief: Belief[Holding], stored: Holding) -> bool:
    """The replies to two capacities can fit another order, or an older count. Only what is stored shows the fault."""
    count = _uncut(belief.base, changes_in(belief.batch))[1]
    capacities = [write for write in belief.batch if write.change.verb == "capacity"]
    return any(
        change.argument < stored.total == min(count, stored.capacity)
        and number(rival.body.get("capacity")) == stored.capacity
        for step, change in capacities
        if step.end >= capacities[-1].step.start
        for rival in (*(each for each in step.rivals if each.acknowledged), *_later_capacities(step.call)[-1:])
    )


def _later_capacities(call: Call | None) -> list[Call]:
    """In its burst."""
    if call is None or call.place is None:
        return []
    later = (each for each in calls_in(call.invoked) if (each.place or 0) > call.place and "capacity" in each.body)
    later = (replace(each, answer=call.answer) for each in later)
    return [each for each in later if (each.kind, each.name) == (call.kind, call.name) and each.acknowledged]


def _read_misses_written_batch(mismatch: Mismatch[Any]) -> bool:
    """Just the batch that was pending was written during the call, which was answered as if it had never been."""
    spec, call = mismatch.spec, mismatch.call
    if spec.kind not in ("counter", "list") or call is None or call.answer is None:
        return False
    # The race hits a single call. Where a burst shows that, it does not matter how late the watch was.
    twins = _twins_of(call)
    if any(twin.result == call.result for twin in twins):
        return False
    latest = call.answer.time + call.clock_error + (PATIENCE if twins else _WATCH_LAG)
    for before, written in itertools.pairwise([*mismatch.versions, *mismatch.later]):
        if written.foreign or not call.invoked.time < written.seen.time <= latest:
            continue
        ruling = spec.ruling(before.value, (), call)
        as_before = (
            ruling.verdict == "refuse"
            if call.refused
            else ruling.verdict == "accept" and spec.gives(before.value, ruling.changes, spec.replied(call))
        )
        batches = (changes_in(batch) for base, batch in mismatch.beliefs if batch and base == before.value)
        if as_before and any(spec.gives(before.value, batch, written.value) for batch in batches):
            return True
    return False


def _twins_of(call: Call) -> list[Call]:
    """The calls just before and after it in its burst, if they ask for the same."""
    command = call.invoked.request
    if call.place is None or command.get("at_once"):
        return []
    places = (place for place in (call.place - 1, call.place + 1) if 0 <= place < len(command["calls"]))
    return [each for place in places if (each := replace(call, place=place)).request == call.request]


QUIRKS: dict[str, Quirk] = {
    "list-capacity-refused": _list_capacity_refused,
    "counter-update-answers-zeros": _answers_nothing("counter", "set"),
    "list-update-answers-empty": _answers_nothing("list", "add", "remove"),
    "removal-reply-keeps-value": _removal_reply_keeps_value,
    "list-calls-race": _list_calls_race,
    "cut-count-refuses-decrement": _cut_count_refuses_decrement,
    "cut-count-returns": _cut_count_returns,
    MISSED_BATCH: _read_misses_written_batch,
}


def quirk_of(mismatch: Mismatch[Any]) -> str | None:
    return next((name for name, shows in QUIRKS.items() if shows(mismatch)), None)
