"""What a history showed, in words general enough to come up again. A program that shows something new is kept."""

from collections.abc import Iterator

from agonize.fuzz.signature import in_general
from agonize.history import events
from agonize.history.objects import Fleet, GameServerSet
from agonize.model.sidecar.calls import calls_in

_LONGEST = 120


class Features:
    """Listens to a recording."""

    def __init__(self) -> None:
        self.found: set[str] = set()
        self.operations = 0
        self._states: dict[str, str] = {}  # of each server
        self._asked: dict[str, events.Invoked] = {}
        self._last_change: dict[str, str] = {}  # what the test last did to each object

    def observe(self, event: events.Event) -> None:
        self.found.update(each[:_LONGEST] for each in self._in(event))

    def _in(self, event: events.Event) -> Iterator[str]:
        match event:
            case events.GameServerSeen(object=server):
                before, state = self._states.get(server.metadata.uid), server.status.state
                self._states[server.metadata.uid] = state
                if before != state:
                    yield f"server {before} to {state} by {event.writer}"
            case events.FleetSeen(object=owner) | events.GameServerSetSeen(object=owner):
                yield f"{event.watch} {_shape(owner)}"
            case events.FleetAutoscalerSeen(object=scaler):
                policy, status = scaler.spec.get("policy", {}).get("type"), scaler.status
                yield f"autoscaler {policy} able={status.get('ableToScale')} limited={status.get('scalingLimited')}"
            case events.KubernetesEventSeen(object=note):
                yield f"event {note.involved_object.kind} {note.reason}"
            case events.Invoked():
                self.operations += len(event.request.get("calls", "1"))
                self._asked[event.operation] = event
            case events.Completed() if asked := self._asked.pop(event.operation, None):
                yield from self._of_an_operation(asked, event)
            case events.FaultLanded():
                yield f"fault {in_general(event.proof)}"

    def _of_an_operation(self, asked: events.Invoked, answer: events.Completed) -> Iterator[str]:
        uid, state = asked.target.uid, self._states.get(asked.target.uid, "")
        deeds = []
        for call in calls_in(asked):
            call.answer = answer
            verb = f"{call.kind} {call.name if call.kind == 'state' else call.verb} {'+'.join(sorted(call.body))}"
            deeds.append(verb if call.acknowledged else f"{verb}: {in_general(call.complaint)}")
        if not deeds:
            what = asked.request.get("do") or asked.route or "+".join(asked.request.get("patch", {}).get("spec", ()))
            how = answer.result.get("state") or answer.outcome
            deeds = [f"{asked.action} {asked.target.kind} {what} {how} {in_general(answer.error)}".strip()]
        for deed in deeds:
            yield f"{state} {deed}".strip()
            if uid and (last := self._last_change.get(uid)):
                yield f"{last}, then {deed.partition(':')[0]}"
            self._last_change[uid] = deed.partition(":")[0]


def _shape(owner: Fleet | GameServerSet) -> str:
    """How each figure of its status stands to the size that it asks for."""
    wanted, status = owner.spec.replicas, owner.status
    figures = (status.replicas, status.ready_replicas, status.allocated_replicas, status.reserved_replicas)
    signs = "".join("0" if not each else "<" if each < wanted else "=" if each == wanted else ">" for each in figures)
    return f"{signs} of {'some' if wanted else 'none'}, {owner.spec.strategy.get('type', '')}"
