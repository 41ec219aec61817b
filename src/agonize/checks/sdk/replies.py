"""The sidecar answers each call as a plain counter, list or map would."""

from collections.abc import Iterable
from typing import Any

from agonize.checks.sdk.modelled import ModelledCheck
from agonize.history.events import Event
from agonize.model.sidecar.mismatch import Mismatch
from agonize.model.sidecar.overheard import OverheardCalls
from agonize.model.sidecar.search import calls_behind, changes_in
from agonize.model.sidecar.sidecars import Sidecars


class _AnswerCheck(ModelledCheck):
    def explain(self, mismatch: Mismatch[Any]) -> tuple[str, Iterable[Event]]:
        _, spec, call, versions, beliefs, *_ = mismatch
        assert call
        base, batch = beliefs[0]
        held, ruling = spec.value(base, changes_in(batch)), spec.ruling(base, changes_in(batch), call)
        subject = f"The SDK of GameServer {call.ref}"
        state = f", with {spec} at {spec.words(held)}" if spec.kind in ("counter", "list") else ""
        if call.refused:
            finding = f"{subject} refused a valid {call} with {call.status}{state}: {call.complaint}"
        elif ruling.verdict == "refuse":
            finding = f"{subject} accepted {call}{state}, although {ruling.reason}"
        else:
            wanted = spec.value(base, [*changes_in(batch), *ruling.changes])
            action = f"read {spec} as" if call.verb == "get" else f"answered {call} with"
            finding = f"{subject} {action} {spec.words(spec.replied(call))}, not {spec.words(wanted)}"
        earlier = [each.invoked for each in calls_behind(batch)[-1:] if each.invoked is not call.invoked]
        return finding, (versions[-1].seen, *earlier, *call.events)


class SdkCallsAccepted(_AnswerCheck):
    name = "sdk-calls-accepted"
    promise = "The SDK does not refuse a valid call."
    kinds = ("refusal",)


class SdkRepliesTrue(_AnswerCheck):
    name = "sdk-replies-true"
    promise = "The SDK refuses an update that breaks a rule, and answers any other with the updated counter or list."
    kinds = ("reply",)

    def finish(self) -> None:
        sidecars = self.view[Sidecars]
        for _ in range(sidecars.unanswered):
            self.not_judged("the call got no answer")
        for reason in self.view[OverheardCalls].skipped.elements():
            self.not_judged(reason)
        for reason in sidecars.overgrown:
            self.cannot_tell(reason)


class SdkReadsOwnWrites(_AnswerCheck):
    name = "sdk-reads-own-writes"
    promise = (
        "A counter or list read through the SDK includes the writes that the SDK has acknowledged, "
        "and in time those of other clients."
    )
    kinds = ("read",)
