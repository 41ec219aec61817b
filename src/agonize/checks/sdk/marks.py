"""The exact marks of the known faults that these checks can find."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from agonize.checks.base import Finding, Marks
from agonize.checks.sdk.stored import Jam
from agonize.history.objects import LARGEST_LIST
from agonize.model.quiet import PATIENCE, RECONNECTION
from agonize.model.sidecar.calls import Call, calls_in, number
from agonize.model.sidecar.holdings import Holding
from agonize.model.sidecar.metadata import is_name
from agonize.model.sidecar.register import Belief, Mismatch, changes_in
from agonize.model.sidecar.spec import Change
from agonize.model.view import View

# How the sidecar's search for the largest capacity fails: in the namespace "default", and in any other.
_CAPACITY_SEARCH_FAILED = re.compile(r"no gameservers for fleet|failed to get GameServer .* is forbidden")
# Less than the 500 ms after which a sidecar that simply ignores its batch would write it.
_WATCH_LAG = 0.25


def _mismatch(finding: Finding, register: str, *kinds: str) -> Mismatch[Any] | None:
    facts = finding.facts
    return facts if isinstance(facts, Mismatch) and facts.spec.kind == register and facts.kind in kinds else None


def _call(finding: Finding, register: str, kind: str, *verbs: str) -> tuple[Mismatch[Any], Call] | None:
    mismatch = _mismatch(finding, register, kind)
    return (mismatch, mismatch.call) if mismatch and mismatch.call and mismatch.call.verb in verbs else None


def _accepting(mismatch: Mismatch[Any], call: Call) -> Iterator[Belief[Holding]]:
    return (
        each
        for each in mismatch.beliefs
        if mismatch.spec.ruling(each.base, changes_in(each.batch), call).verdict != "refuse"
    )


def _list_capacity_refused(finding: Finding, view: View) -> bool:
    """A sidecar that is not told the chart's limit fails to find it, or goes by the default."""
    if (found := _call(finding, "list", "refusal", "set")) is None:
        return False
    call = found[1]
    above_default = (number(call.body.get("capacity")) or 0) > LARGEST_LIST
    return bool(_CAPACITY_SEARCH_FAILED.search(call.complaint)) or (above_default and "out of range" in call.complaint)


def _answers_nothing(register: str, *verbs: str) -> Marks:
    def has_marks(finding: Finding, view: View) -> bool:
        if (found := _call(finding, register, "reply", *verbs)) is None:
            return False
        mismatch, call = found
        is_blank = (
            mismatch.spec.replied(call) == Holding() and isinstance(call.reply, dict) and not call.reply.get("name")
        )
        return is_blank and any(_accepting(mismatch, call))

    return has_marks


def _removal_reply_keeps_value(finding: Finding, view: View) -> bool:
    """The value was added in the same batch, and the reply is the list from just before the removal."""
    if (found := _call(finding, "list", "reply", "remove")) is None:
        return False
    mismatch, call = found
    return any(
        Change("add", call.value) in (changes := changes_in(batch))
        and mismatch.spec.value(base, changes) == mismatch.spec.replied(call)
        for base, batch in _accepting(mismatch, call)
    )


def _list_calls_race(finding: Finding, view: View) -> bool:
    """The answer is right for the list without the last changes, which calls made at the same time asked for."""
    if (found := _call(finding, "list", "reply", "add", "remove")) is None:
        return False
    (mismatch, call), spec = found, found[0].spec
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


def _cut_count_refuses_decrement(finding: Finding, view: View) -> bool:
    if (found := _call(finding, "counter", "refusal", "set")) is None:
        return False
    complaint = found[1].complaint
    return any(
        count > capacity and complaint.endswith(f"Found Count: {count}, Capacity: {capacity}")
        for capacity, count in _with_cut_count(*found)
    )


def _cut_count_returns(finding: Finding, view: View) -> bool:
    if isinstance(unwritten := finding.facts, Belief):
        return isinstance(unwritten.base, Holding) and _larger_came_last(unwritten, unwritten.base)
    if stored := _mismatch(finding, "counter", "stored"):
        return any(_larger_came_last(each, stored.versions[-1].value) for each in stored.beliefs)
    if (found := _call(finding, "counter", "reply", "set") or _call(finding, "counter", "read", "get")) is None:
        return False
    mismatch, call = found
    sums = _with_cut_count(mismatch, call)
    return mismatch.spec.replied(call) in [
        Holding(capacity, min(count, capacity)) for capacity, count in sums if count >= 0
    ]


def _larger_came_last(belief: Belief[Holding], stored: Holding) -> bool:
    """The replies to two capacities can fit another order, or an older count. Only what is stored shows the fault."""
    count = _uncut(belief.base, changes_in(belief.batch))[1]
    return any(
        change.argument < stored.total == min(count, stored.capacity)
        and number(rival.body.get("capacity")) == stored.capacity
        for step, change in belief.batch
        if change.verb == "capacity"
        for rival in (*(each for each in step.rivals if each.acknowledged), *_later_in_its_burst(step.call))
    )


def _later_in_its_burst(call: Call | None) -> list[Call]:
    if call is None or call.place is None:
        return []
    later = (replace(each, answer=call.answer) for each in calls_in(call.invoked) if (each.place or 0) > call.place)
    return [each for each in later if (each.kind, each.name) == (call.kind, call.name) and each.acknowledged]


def _lost_reply_repeats_count(finding: Finding, view: View) -> bool:
    """The sidecar's last write was made while its replies could be lost, and just that change is added again."""
    if (mismatch := _mismatch(finding, "counter", "stored", "read", "reply")) is None:
        return False
    call, spec, versions = mismatch.call, mismatch.spec, mismatch.versions
    found, time = (spec.replied(call), call.invoked.time) if call else (versions[-1].value, versions[-1].seen.time)
    for before, written in itertools.pairwise(versions if call else versions[:-1]):
        server, moment = written.seen.object, written.seen.time
        faults = [each for each in view.faults.during(moment, moment) if each.loses_replies_to(server)]
        if written.foreign or not any(time <= each.healed + RECONNECTION + PATIENCE for each in faults):
            continue
        again = Change("add", written.value.total - before.value.total)
        for base, batch in mismatch.beliefs:
            own = spec.ruling(base, changes_in(batch), call).changes if call else ()
            if again.argument and spec.gives(base, [again, *changes_in(batch), *own], found):
                return True
    return False


def _read_misses_written_batch(finding: Finding, view: View) -> bool:
    """Just the batch that was pending was written during the call, which was answered as if it had never been."""
    mismatch = finding.facts
    if not isinstance(mismatch, Mismatch) or mismatch.spec.kind not in ("counter", "list"):
        return False
    spec, call = mismatch.spec, mismatch.call
    if call is None or call.answer is None:
        return False
    # The race hits a single call. Where a burst shows that, it does not matter how late the watch was.
    twins = _twins_of(call)
    if any(twin.result == call.result for twin in twins):
        return False
    latest = call.answer.time + (PATIENCE if twins else _WATCH_LAG)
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


def _long_key_of(kind: str) -> Marks:
    """The key would be valid without the prefix."""

    def has_marks(finding: Finding, view: View) -> bool:
        return isinstance(jam := finding.facts, Jam) and jam.call.kind == kind and is_name(jam.call.name)

    return has_marks


def _written_back(kind: str) -> Marks:
    """The game's last value replaces another client's, in a write that sets another key of the game's."""

    def has_marks(finding: Finding, view: View) -> bool:
        if (mismatch := _mismatch(finding, kind, "stored")) is None:
            return False
        *_, replaced, returned = mismatch.versions
        calls = {call.name: call for call in returned.key_calls if not call.refused}
        own = calls.pop(mismatch.spec.name, None)
        carriers = (
            call
            for call in calls.values()
            if call.is_shown_by(returned.seen.object)
            and (call.invoked.time > replaced.seen.time or not call.is_shown_by(replaced.seen.object))
        )
        return replaced.foreign and own is not None and own.value == returned.value and any(carriers)

    return has_marks


MARKS: dict[str, Marks] = {
    "list-capacity-refused": _list_capacity_refused,
    "counter-update-answers-zeros": _answers_nothing("counter", "set"),
    "list-update-answers-empty": _answers_nothing("list", "add", "remove"),
    "removal-reply-keeps-value": _removal_reply_keeps_value,
    "list-calls-race": _list_calls_race,
    "cut-count-refuses-decrement": _cut_count_refuses_decrement,
    "cut-count-returns": _cut_count_returns,
    "read-misses-written-batch": _read_misses_written_batch,
    "lost-reply-repeats-count": _lost_reply_repeats_count,
    "long-label-blocks-labels": _long_key_of("label"),
    "long-annotation-blocks-annotations": _long_key_of("annotation"),
    "label-lock-reopens": _written_back("label"),
    "old-annotation-returns": _written_back("annotation"),
}
