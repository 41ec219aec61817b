"""One line of plain words for an event, as evidence and timelines show it, or for why a Pod is not running."""

from typing import Any

from agonize.history import events, objects
from agonize.history.calls import answer_in_words, call_in_words, command_in_words, quoted, reply_in_words
from agonize.history.fields import changes_in_words, contents_in_words
from agonize.history.objects import ContainerStatus, Pod
from agonize.history.standin import caveat_for

_HOPELESS = ("InvalidImageName", "ErrImageNeverPull", "ImagePullBackOff")


def describe(event: events.Event, before: events.Seen | None = None) -> str:
    """The line of a version ends with what changed since the one `before`, or without that with what it holds."""
    words = _of_an_object(event, before) or _of_an_action(event) or _of_a_fault(event) or _of_the_recording(event)
    if isinstance(event, events.Seen) and event.change != "vanished":
        fields = changes_in_words(before.object, event.object) if before else contents_in_words(event.object)
        words += f": {fields}" * bool(fields)
    # Errors and Kubernetes messages can span lines.
    return " ".join(words.split())


def title(event: events.Seen) -> str:
    return f"{type(event.object).__name__} {event.object.ref}"


def victims_in_words(event: events.FaultBegun) -> str:
    return quoted(", ".join(map(_victim, event.victims)))


def _of_an_object(event: events.Event, before: events.Seen | None) -> str | None:
    match event:
        case events.GameServerSeen(object=server, writer=writer):
            # The writer is that of the state, and may not have written a version that keeps it.
            kept = isinstance(before, events.GameServerSeen) and before.object.status.state == server.status.state
            notes = [f"written by {writer}"] if writer and not kept else []
            if operation := server.operation:
                notes.append(f"last allocated by {operation}")
            return _version(event, f"is {server.status.state or 'without a state'}", *notes)
        case events.GameServerSetSeen() | events.FleetSeen():
            return _version(event, _replicas(event.object))
        case events.FleetAutoscalerSeen():
            desired = event.object.status.get("desiredReplicas")
            return _version(event, "has no status yet" if desired is None else f"wants {desired} replicas")
        case events.PodSeen(object=pod) | events.SystemPodSeen(object=pod):
            place = f" on {pod.spec.node_name}" if pod.spec.node_name else ""
            return _version(event, f"is {pod.status.phase or 'Pending'}{place}")
        case events.KubernetesEventSeen(object=note):
            subject = f"{note.involved_object.kind} {note.metadata.namespace}/{note.involved_object.name}"
            return f"{note.type} event {note.reason} on {subject}: {quoted(note.message)}"
    return None


def _of_an_action(event: events.Event) -> str | None:
    match event:
        case events.Invoked():
            return f"Operation {event.operation} asks to {_request(event)}"
        case events.Completed(result=result):
            outcome = {"ok": "succeeded", "failed": "failed", "unknown": "may or may not have happened"}[event.outcome]
            server = result.get("gameServerName")
            said = quoted(event.error) or answer_in_words(result) or quoted(result.get("state", ""))
            detail = f"allocated {server}" if server else said
            return f"Operation {event.operation} {outcome}" + (f": {detail}" if detail else "")
        case events.SdkCall():
            call = call_in_words(event.method, event.path, event.body)
            reply = reply_in_words(event.status, event.reply, event.error)
            return f"The game of {_target(event.server)} called {call}: {reply}"
        case events.WebhookAnswered():
            answer = event.reply.get("response") if isinstance(event.reply, dict) else None
            return f"The webhook at {event.path} answered {event.status}: {quoted(answer)}"
        case events.Played():
            fate = "was served" if event.served else f"was not served: {quoted(event.reason)}"
            return f"The player of operation {event.operation}, on {_target(event.server)}, {fate}"
        case events.MetricsRead():
            return f"The {event.role} reported {len(event.samples)} metrics"
        case events.Panicked():
            return f"{_target(event.pod)} logged: {quoted(event.line)}"
        case events.Settled():
            return f"The test stopped acting and waited {event.waited:.1f} s for things to settle"
    return None


def _of_a_fault(event: events.Event) -> str | None:
    match event:
        case events.FaultBegun():
            return f"Fault {event.fault} begins: {event.name} ({event.via}), aimed at {victims_in_words(event)}"
        case events.FaultLanded():
            return f"Fault {event.fault} {'landed' if event.landed else 'did not land'}: {quoted(event.proof)}"
        case events.FaultHealed(healed=healed):
            return f"Fault {event.fault} " + ("is healed" if healed else f"was not healed: {quoted(event.error)}")
        case events.MatchHeard(answers=answers):
            return f"The game of {_target(event.server)} {'answers again' if answers else 'has stopped answering'}"
    return None


def _of_the_recording(event: events.Event) -> str:
    match event:
        case events.Header():
            begins = f"The history of {event.name} begins{', on simulated nodes' * event.simulated}"
            return ". ".join(filter(None, (begins, caveat_for(event.system))))
        case events.Gap():
            return f"The {event.watch} watch lost versions: {quoted(event.reason)}"
        case events.Synced():
            return f"The {event.watch} watch has listed everything"
        case events.Reconnected():
            return f"The {event.watch} watch is connected again"
        case events.SdkLogEnded():
            return f"The SDK log of {_target(event.server)} {'is complete' if event.whole else 'breaks off'}"
        case events.Broken():
            return quoted(event.reason)
        case events.Ended():
            return "The history ends"
    return type(event).__name__


def _request(event: events.Invoked) -> str:
    target = _target(event.target)
    match event.action:
        case "allocate":
            when, asked = f" at {event.due:.3f} s" if event.due else "", _without_its_stamp(event.request)
            return f"allocate a server in {event.target.namespace}{when}" + (f" with {quoted(asked)}" if asked else "")
        case "game":
            return f"have the game of {target} {command_in_words(event.request)}"
        case "patch":
            return f"patch {target} with {quoted(event.request.get('patch'))}"
    return f"{event.action} {target}"


def _without_its_stamp(request: dict[str, Any]) -> dict[str, Any]:
    """The stamp is the operation's id, with which the line begins."""
    match request:
        case {"metadata": {"annotations": dict(annotations), **rest}}:
            own = {key: value for key, value in annotations.items() if key != objects.OPERATION_ANNOTATION}
            request = request | {"metadata": {key: each for key, each in (rest | {"annotations": own}).items() if each}}
    return {key: value for key, value in request.items() if value}


def _version(event: events.Seen, condition: str, *notes: str) -> str:
    if event.change == "vanished":
        return f"{title(event)} disappeared during a gap in the watch"
    if event.change == "deleted":
        condition = "is deleted"
    elif event.object.terminating:
        condition += " and being deleted"
    details = [f"version {event.object.metadata.resource_version}", *notes]
    if event.change == "listed":
        details.append("found by listing")
    return f"{title(event)} {condition} ({', '.join(details)})"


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


def pod_trouble(pod: Pod) -> str:
    parts = [pod.status.phase or "Pending"]
    parts += [c.message for c in pod.status.conditions if c.type == "PodScheduled" and c.status == "False"]
    parts += filter(None, map(_container_trouble, pod.container_statuses))
    return ", ".join(parts)


def hopeless(pod: Pod) -> str | None:
    """Why the Pod will not start, however long one waits."""
    for status in pod.container_statuses:
        if status.state.waiting and status.state.waiting.reason in _HOPELESS:
            return _container_trouble(status)
    return None


def _container_trouble(status: ContainerStatus) -> str | None:
    parts = []
    if waiting := status.state.waiting:
        parts.append(f"is waiting ({': '.join(filter(None, (waiting.reason, waiting.message)))})")
    if ended := status.state.terminated or status.last_state.terminated:
        parts.append(f"exited with code {ended.exit_code} ({ended.reason})")
    if status.restart_count:
        parts.append(f"restarted {status.restart_count} times")
    return f"{status.name} {' and '.join(parts)}" if parts else None
