"""A trial's history as a shell script that needs only kubectl and curl.

It follows the recorded operations and not the program, since those have every manifest and name as they were sent.
"""

import json
import math
import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from agonize.cluster.kube import ALLOCATIONS, Json
from agonize.fuzz.written.shell_game import SDK_PORT, STUB_IMAGE, curl_for, stub_program, with_shell_game
from agonize.history import events
from agonize.history.objects import FLEET_LABEL, OPERATION_ANNOTATION
from agonize.scenario.allocation import body_for

_SHORTEST_SLEEP = 0.15  # kubectl takes that long to start
_ALLOCATOR = (
    "curl -s --key client.key --cert client.crt --cacert ca.crt https://$ALLOCATOR/gameserverallocation "
    "-H 'Content-Type: application/json' -d"
)


def recipe(history: Iterable[events.Event], until: float, subject: str) -> str:
    """Up to the time of a violation, and ending with a look at its object."""
    writer = _Writer([each for each in history if each.time <= until])
    lines = [*writer.lines(), *writer.sleep_until(until)]
    return "\n".join([*lines, writer.look_at(subject)])


class _Writer:
    def __init__(self, history: list[events.Event]) -> None:
        self._history = history
        self._namespace = next(each.namespace for each in history if isinstance(each, events.Header))
        self._answers = {each.operation: each for each in history if isinstance(each, events.Completed)}
        self._seen = [each for each in history if isinstance(each, events.Seen)]
        self._names: dict[str, str] = {}  # how the script says each name that Agones made up
        self._made: set[str] = set()
        self._detached = False
        self._clock = next((each.time for each in history if isinstance(each, events.Invoked)), 0.0)
        self._starting: events.Invoked | None = None  # the last creation, if nothing has followed it

    def lines(self) -> Iterator[str]:
        asked = [each for each in self._history if isinstance(each, events.Invoked)]
        for event in self._history:
            if isinstance(event, events.Invoked) and event.target.kind != "Namespace":
                answer = self._answers.get(event.operation)
                overlapped = answer and any(event.time < each.time < answer.time for each in asked)
                yield from self.sleep_until(event.time)
                *before, command = list(self._commands(event, answer)) or [""]
                # A name that the command sets would be lost in the background.
                is_detached = overlapped and command and not re.match(r"NAME\d+=", command)
                yield from filter(None, [*before, command + " &" * bool(is_detached)])
                self._detached |= bool(is_detached)
                self._clock = max(self._clock, event.time if overlapped or not answer else answer.time)
            elif isinstance(event, events.FaultBegun) and event.name != "quota":
                yield from self.sleep_until(event.time)
                yield from self._fault(event)
            elif isinstance(event, events.FaultHealed):
                yield f"# By now {event.fault} is undone."
        yield from ["wait"] * self._detached

    def sleep_until(self, time: float) -> Iterator[str]:
        """How long a server takes to start differs by cluster, so that is waited for."""
        made, self._starting = self._starting, None
        if made and (wait := self._wait_for(made.target, time)):
            self._clock = max(self._clock, wait[0])
            yield wait[1]
        if (gap := time - self._clock) > _SHORTEST_SLEEP:
            self._clock = time
            yield f"sleep {math.ceil(gap) if gap > 2 else round(gap, 1):g}"

    def look_at(self, ref: str) -> str:
        namespace, _, name = ref.partition("/")
        if namespace != self._namespace:
            return f"kubectl get pods -n {shlex.quote(namespace)}"
        return "kubectl get fleetautoscalers,fleets,gameserversets,gameservers -o " + ("yaml" if name else "wide")

    def _wait_for(self, made: events.Target, before: float) -> tuple[float, str] | None:
        versions = [each for each in self._seen if each.time <= before and each.object.metadata.name == made.name]
        kind, marks = made.kind.lower(), dict[float, str]()
        for each in versions:
            if isinstance(each, events.GameServerSeen) and each.object.status.state in ("Scheduled", "Ready"):
                marks[each.time] = f"state}}'={each.object.status.state}"
            elif isinstance(each, events.FleetSeen) and each.object.status.ready_replicas:
                marks[each.time] = f"readyReplicas}}'={each.object.status.ready_replicas}"
        if not marks:
            return None
        last = marks[max(marks)]
        since = min(time for time, mark in marks.items() if mark == last)
        return since, f"kubectl wait {kind}/{shlex.quote(made.name)} --timeout=2m --for=jsonpath='{{.status.{last}"

    def _commands(self, asked: events.Invoked, answer: events.Completed | None) -> Iterator[str]:
        target, request, kind = asked.target, asked.request, asked.target.kind.lower()
        if asked.action == "create":
            yield from self._create(asked)
        elif asked.action == "allocate":
            yield self._allocate(asked, answer.result.get("gameServerName") if answer else None)
        else:
            yield from self._look_up(target, asked.time)
            name = self._names.get(target.name) or shlex.quote(target.name)
            if asked.action == "game":
                yield curl_for(request, name, self._sdk_port(target.name))
            elif asked.action == "delete":
                yield f"kubectl delete {kind} {name} --wait=false"
            else:
                part = f" --subresource={request['subresource']}" * bool(request.get("subresource"))
                patch = self._quoted(with_shell_game(request["patch"]))
                yield f"kubectl patch {kind} {name}{part} --type=merge -p {patch}"

    def _create(self, asked: events.Invoked) -> Iterator[str]:
        kind, name = asked.target.kind, shlex.quote(asked.target.name)
        if kind == "Pod":  # the stub, which is the only Pod that a trial makes itself
            answers = (each for each in self._history if isinstance(each, events.WebhookAnswered))
            program = shlex.quote(stub_program([each for each in answers if each.request]))
            yield f"kubectl run {name} --image={STUB_IMAGE} --port=8000 --expose --command -- python -c {program}"
            yield f"kubectl wait pod/{name} --timeout=2m --for=condition=Ready"
        elif kind not in ("ConfigMap", "Secret", "Service"):
            self._made.add(asked.target.name)
            self._starting = asked
            yield f"echo {self._quoted(with_shell_game(asked.request))} | kubectl create -f -"

    def _allocate(self, asked: events.Invoked, server: str | None) -> str:
        spec = _without_our_stamp(asked.request)
        if asked.route == "kubernetes":
            command = f"echo {self._quoted(ALLOCATIONS.manifest(spec=spec))} | kubectl create -f -"
            name = " -o jsonpath='{.status.gameServerName}'"
        else:  # the allocator service has the same code behind gRPC
            command = f"{_ALLOCATOR} {self._quoted(json.loads(body_for('rest', 'default', spec)))}"
            name = """ | sed 's/.*"gameServerName": *"//; s/".*//'"""
        if not server or server in self._made or server in self._names:
            return command
        return f"{self._new_variable(server)}=$({command}{name})"

    def _look_up(self, target: events.Target, time: float) -> Iterator[str]:
        """For a Fleet's set or server, one that stands as this one did."""
        if target.name in self._made or target.name in self._names:
            return
        versions = [
            each.object for each in self._seen if each.time <= time and each.object.metadata.name == target.name
        ]
        found = next((each for each in reversed(versions) if type(each).__name__ != "Pod"), None)
        if found:
            state = getattr(getattr(found, "status", None), "state", "")
            which = f'?(@.status.state=="{state}")' if state else "*"
            selector = shlex.quote(f"{FLEET_LABEL}={found.metadata.labels.get(FLEET_LABEL, '')}")
            listing = f"kubectl get {type(found).__name__.lower()} -l {selector}"
            first = f"-o jsonpath='{{.items[{which}].metadata.name}}' | cut -d' ' -f1"
            yield f"{self._new_variable(target.name)}=$({listing} {first})"

    def _fault(self, fault: events.FaultBegun) -> Iterator[str]:
        own = [each for each in fault.victims if each.kind == "Pod" and each.namespace == self._namespace]
        for victim in own:
            yield from self._look_up(events.Target("GameServer", victim.namespace, victim.name), fault.time)
        names = [self._names.get(each.name) or shlex.quote(each.name) for each in own]
        if own and fault.action in ("delete", "evict"):
            yield f"kubectl delete pod {' '.join(names)} --wait=false" + " --force" * fault.name.startswith("force")
        else:
            victims = ", ".join(names or [each.role or each.name or each.kind for each in fault.victims])
            yield f"# Inject {fault.fault} here, which takes more than kubectl: {fault.name} ({victims})."

    def _sdk_port(self, name: str) -> int:
        servers = (each.object for each in self._seen if isinstance(each, events.GameServerSeen))
        return next((each.spec.sdk_server.http_port for each in servers if each.metadata.name == name), 0) or SDK_PORT

    def _new_variable(self, name: str) -> str:
        variable = f"NAME{len(self._names) + 1}"
        self._names[name] = f'"${variable}"'
        return variable

    def _quoted(self, value: Any) -> str:
        text = json.dumps(value, separators=(",", ":"))
        return shlex.quote(re.sub(rf"\b{re.escape(self._namespace)}\b", "default", text))


def _without_our_stamp(spec: Json) -> Json:
    marks = dict(spec.get("metadata", {}))
    marks["annotations"] = {
        key: each for key, each in marks.get("annotations", {}).items() if key != OPERATION_ANNOTATION
    }
    marks = {part: each for part, each in marks.items() if each}
    return {name: each for name, each in (spec | {"metadata": marks}).items() if each != {}}
