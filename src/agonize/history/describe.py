"""One line of plain words for an event, as evidence and timelines show it."""

import json
from functools import singledispatch

from agonize.history import events, objects
from agonize.history.standin import caveat_for

_QUOTE_WIDTH = 160


def describe(event: events.Event) -> str:
    # Errors and Kubernetes messages can span lines.
    return " ".join(_words(event).split())


def victims_in_words(event: events.FaultBegun) -> str:
    return _shorten(", ".join(map(_victim, event.victims)))


@singledispatch
def _words(event: events.Event) -> str:
    return type(event).__name__


@_words.register
def _header(event: events.Header) -> str:
    begins = f"The history of {event.name} begins{', on simulated nodes' * event.simulated}"
    return ". ".join(filter(None, (begins, caveat_for(event.system))))


@_words.register
def _game_server(event: events.GameServerSeen) -> str:
    notes = [f"written by {event.writer}"] if event.writer else []
    if operation := event.object.metadata.annotations.get(objects.OPERATION_ANNOTATION):
        notes.append(f"last allocated by {operation}")
    return _version("GameServer", event, f"is {event.object.status.state or 'without a state'}", *notes)


@_words.register
def _game_server_set(event: events.GameServerSetSeen) -> str:
    return _version("GameServerSet", event, _replicas(event.object))


@_words.register
def _fleet(event: events.FleetSeen) -> str:
    return _version("Fleet", event, _replicas(event.object))


@_words.register
def _autoscaler(event: events.FleetAutoscalerSeen) -> str:
    desired = event.object.status.get("desiredReplicas")
    wish = "has no status yet" if desired is None else f"wants {desired} replicas"
    return _version("FleetAutoscaler", event, wish)


@_words.register
def _pod(event: events.PodSeen | events.SystemPodSeen) -> str:
    pod = event.object
    place = f" on {pod.spec.node_name}" if pod.spec.node_name else ""
    return _version("Pod", event, f"is {pod.status.phase or 'Pending'}{place}")


@_words.register
def _kubernetes_event(event: events.KubernetesEventSeen) -> str:
    note, subject = event.object, event.object.involved_object
    ref = f"{note.metadata.namespace}/{subject.name}"
    return f"{note.type} event {note.reason} on {subject.kind} {ref}: {_shorten(note.message)}"


@_words.register
def _gap(event: events.Gap) -> str:
    return f"The {event.watch} watch lost versions: {_shorten(event.reason)}"


@_words.register
def _synced(event: events.Synced) -> str:
    return f"The {event.watch} watch has listed everything"


@_words.register
def _invoked(event: events.Invoked) -> str:
    target = _target(event.target)
    match event.action:
        case "allocate":
            wish = f"allocate a server in {event.target.namespace}" + (f" at {event.due:.3f} s" if event.due else "")
        case "game":
            wish = f"have the game of {target} do {_shorten(json.dumps(event.request))}"
        case "patch":
            wish = f"patch {target} with {_shorten(json.dumps(event.request.get('patch')))}"
        case action:
            wish = f"{action} {target}"
    return f"Operation {event.operation} asks to {wish}"


@_words.register
def _completed(event: events.Completed) -> str:
    outcome = {"ok": "succeeded", "failed": "failed", "unknown": "may or may not have happened"}[event.outcome]
    server = event.result.get("gameServerName")
    detail = f"allocated {server}" if server else _shorten(event.error or str(event.result.get("state", "")))
    return f"Operation {event.operation} {outcome}" + (f": {detail}" if detail else "")


@_words.register
def _sdk_call(event: events.SdkCall) -> str:
    reply = f"status {event.status}" if event.status else _shorten(event.error) or "no reply"
    return f"The game of {_target(event.server)} called {event.method} {event.path}: {reply}"


@_words.register
def _sdk_log_ended(event: events.SdkLogEnded) -> str:
    return f"The SDK log of {_target(event.server)} {'is complete' if event.whole else 'breaks off'}"


@_words.register
def _settled(event: events.Settled) -> str:
    return f"The test stopped acting and waited {event.waited:.1f} s for things to settle"


@_words.register
def _panicked(event: events.Panicked) -> str:
    return f"{_target(event.pod)} logged: {_shorten(event.line)}"


@_words.register
def _fault_begun(event: events.FaultBegun) -> str:
    return f"Fault {event.fault} begins: {event.name} ({event.via}), aimed at {victims_in_words(event)}"


@_words.register
def _fault_landed(event: events.FaultLanded) -> str:
    return f"Fault {event.fault} {'landed' if event.landed else 'did not land'}: {_shorten(event.proof)}"


@_words.register
def _fault_healed(event: events.FaultHealed) -> str:
    return f"Fault {event.fault} " + ("is healed" if event.healed else f"was not healed: {_shorten(event.error)}")


@_words.register
def _match_heard(event: events.MatchHeard) -> str:
    return f"The game of {_target(event.server)} {'answers again' if event.answers else 'has stopped answering'}"


@_words.register
def _broken(event: events.Broken) -> str:
    return _shorten(event.reason)


@_words.register
def _ended(event: events.Ended) -> str:
    return "The history ends"


def _version(kind: str, event: events.Seen, condition: str, *notes: str) -> str:
    if event.change == "vanished":
        return f"{kind} {event.object.ref} disappeared during a gap in the watch"
    if event.change == "deleted":
        condition = "is deleted"
    elif event.object.terminating:
        condition += " and being deleted"
    details = [f"version {event.object.metadata.resource_version}", *notes]
    if event.change == "listed":
        details.append("found by listing")
    return f"{kind} {event.object.ref} {condition} ({', '.join(details)})"


def _replicas(owner: objects.Fleet | objects.GameServerSet) -> str:
    status = owner.status
    return (
        f"reports {status.replicas} of {owner.spec.replicas} replicas: {status.ready_replicas} Ready, "
        f"{status.reserved_replicas} Reserved, {status.allocated_replicas} Allocated"
    )


def _target(target: events.Target) -> str:
    if target.kind == "Namespace":
        return f"Namespace {target.name}"
    if not target.name:
        return f"a {target.kind} in {target.namespace}"
    return f"{target.kind} {target.namespace}/{target.name}"


def _victim(victim: events.Victim) -> str:
    if victim.kind == "Pod":
        return f"the {victim.role} in Pod {victim.namespace}/{victim.name}"
    return "the API server" if victim.kind == "APIServer" else f"{victim.kind} {victim.name}"


def _shorten(text: str) -> str:
    return text if len(text) <= _QUOTE_WIDTH else text[: _QUOTE_WIDTH - 3] + "..."
