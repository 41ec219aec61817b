"""The exact marks of the known faults that these checks can find."""

import itertools
from typing import Any

from agonize.checks.base import Finding, Marks
from agonize.checks.sdk.stored import Jam
from agonize.model.quiet import PATIENCE, RECONNECTION
from agonize.model.sidecar.metadata import is_name
from agonize.model.sidecar.mismatch import Belief, Mismatch
from agonize.model.sidecar.quirks import QUIRKS, Quirk, larger_came_last
from agonize.model.sidecar.search import calls_behind, changes_in
from agonize.model.sidecar.spec import Change
from agonize.model.view import View

# Each call makes the sidecar write 500 ms later, even if an earlier write has taken its value along.
_WRITE_DELAY = 2.0


def _mismatch(finding: Finding, register: str, *kinds: str) -> Mismatch[Any] | None:
    facts = finding.facts
    return facts if isinstance(facts, Mismatch) and facts.spec.kind == register and facts.kind in kinds else None


def _shows(quirk: Quirk) -> Marks:
    return lambda finding, view: isinstance(finding.facts, Mismatch) and quirk(finding.facts)


def _cut_count_returns(finding: Finding, view: View) -> bool:
    if isinstance(unwritten := finding.facts, Belief):
        is_a_counter = {each.kind for each in calls_behind(unwritten.batch)} == {"counter"}
        return is_a_counter and larger_came_last(unwritten, unwritten.base)
    return _shows(QUIRKS["cut-count-returns"])(finding, view)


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
            and (call.invoked.time > replaced.seen.time - _WRITE_DELAY or not call.is_shown_by(replaced.seen.object))
        )
        return replaced.foreign and own is not None and own.value == returned.value and any(carriers)

    return has_marks


MARKS: dict[str, Marks] = {
    **{name: _shows(quirk) for name, quirk in QUIRKS.items()},
    "cut-count-returns": _cut_count_returns,
    "lost-reply-repeats-count": _lost_reply_repeats_count,
    "long-label-blocks-labels": _long_key_of("label"),
    "long-annotation-blocks-annotations": _long_key_of("annotation"),
    "label-lock-reopens": _written_back("label"),
    "old-annotation-returns": _written_back("annotation"),
}
