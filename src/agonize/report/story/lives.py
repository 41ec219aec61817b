"""The life of each server and Pod: its states, and what was done to it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from agonize.history import events
from agonize.history.objects import FLEET_LABEL, Object, Pod

_VERSION = re.compile(r"^/(v1beta1/|alpha/)?")  # in the path of an SDK call

GONE = ""
DELETING = "Deleting"


class Mark(NamedTuple):
    time: float
    kind: Literal["allocation", "SDK call", "fault", "container exit"]
    text: str


@dataclass
class Life:
    namespace: str
    name: str
    kind: Literal["server", "Pod"] = "server"
    owners: set[str] = field(default_factory=set)  # the names of its set and Fleet
    states: list[tuple[float, str]] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    notes: list[tuple[float, str]] = field(default_factory=list)  # Kubernetes's Events

    def spans(self, end: float) -> Iterator[tuple[float, float, str]]:
        steps = pairwise([*self.states, (end, GONE)])
        return ((start, stop, state) for (start, state), (stop, _) in steps if state != GONE)

    def enter(self, time: float, state: str) -> None:
        if not self.states or self.states[-1][1] != state:
            self.states.append((time, state))


class Lives:
    """A server's Pod has its name. The Pod gives the states only in a history that lacks the server."""

    def __init__(self) -> None:
        self.own_pods: set[str] = set()  # Agones's
        self._lives: dict[tuple[str, str], Life] = {}
        self._pod_states: dict[tuple[str, str], Life] = {}
        self._exits: set[tuple[str, str, str | None]] = set()
        self._allocating: dict[str, str] = {}  # the namespace of each operation under way
        self._started = 0.0

    def all(self) -> list[Life]:
        for key, pod in self._pod_states.items():
            if not (life := self._of(*key)).states:
                life.kind, life.states = "Pod", pod.states
        return [life for life in self._lives.values() if life.states]

    def stays(self) -> dict[str, list[float]]:
        """How long servers were in each state that they were seen to leave."""
        found = defaultdict(list)
        for life in self._lives.values():
            for (start, state), (stop, _) in pairwise(life.states if life.kind == "server" else ()):
                if state != GONE:
                    found[state].append(stop - start)
        return found

    def observe(self, event: events.Event) -> None:
        if isinstance(event, events.GameServerSeen):
            self._see_server(event)
        elif isinstance(event, events.PodSeen | events.SystemPodSeen):
            self._see_pod(event)
        elif isinstance(event, events.KubernetesEventSeen):
            note = event.object
            if not event.gone and note.involved_object.kind in ("GameServer", "Pod"):
                life = self._of(note.metadata.namespace, note.involved_object.name)
                life.notes.append((event.time, f"{note.type} {note.reason}: {note.message}"))
        elif isinstance(event, events.Header):
            self._started = event.started
        else:
            self._see_deed(event)

    def _see_deed(self, event: events.Event) -> None:
        if isinstance(event, events.Invoked) and event.action == "allocate":
            self._allocating[event.operation] = event.target.namespace
        elif isinstance(event, events.Completed):
            namespace, name = self._allocating.pop(event.operation, None), event.result.get("gameServerName")
            if namespace is not None and name:
                mark = Mark(event.answered or event.time, "allocation", f"allocation {event.operation}")
                self._of(namespace, str(name)).marks.append(mark)
        elif isinstance(event, events.SdkCall) and event.method != "GET" and event.path != "/health":
            # The node's clock may be off, but no call was made after it was recorded.
            made = event.start - self._started
            mark = Mark(made if 0 < made < event.time else event.time, "SDK call", _VERSION.sub("", event.path))
            self._of(event.server.namespace, event.server.name).marks.append(mark)
        elif isinstance(event, events.FaultBegun):
            for victim in (each for each in event.victims if each.kind == "Pod"):
                self._of(victim.namespace, victim.name).marks.append(Mark(event.time, "fault", event.name))

    def _see_server(self, event: events.GameServerSeen) -> None:
        server = event.object
        life = self._of(*_key(server))
        life.owners.update(owner.name for owner in server.metadata.owner_references)
        life.owners.update(filter(None, [server.metadata.labels.get(FLEET_LABEL)]))
        life.enter(event.time, GONE if event.gone else DELETING if server.terminating else server.status.state)

    def _see_pod(self, event: events.PodSeen | events.SystemPodSeen) -> None:
        pod = event.object
        if isinstance(event, events.SystemPodSeen):
            self.own_pods.add(pod.metadata.name)
        states = self._pod_states.setdefault(_key(pod), Life(*_key(pod)))
        states.enter(event.time, GONE if event.gone else _state_of(pod))
        for status in pod.container_statuses:
            ended = status.state.terminated or status.last_state.terminated
            # An init container is meant to end with 0, and so is any other once its Pod is being deleted.
            untimely = not pod.terminating and status in pod.status.container_statuses
            if (
                ended
                and (ended.exit_code or untimely)
                and (key := (pod.metadata.uid, status.name, ended.started_at)) not in self._exits
            ):
                self._exits.add(key)
                if event.change != "listed":
                    mark = Mark(event.time, "container exit", f"{status.name} exited {ended.exit_code}")
                    self._of(*_key(pod)).marks.append(mark)

    def _of(self, namespace: str, name: str) -> Life:
        if (namespace, name) not in self._lives:
            self._lives[namespace, name] = Life(namespace, name)
        return self._lives[namespace, name]


def _key(found: Object) -> tuple[str, str]:
    return found.metadata.namespace, found.metadata.name


def _state_of(pod: Pod) -> str:
    if pod.terminating:
        return DELETING
    return "Not ready" if pod.status.phase == "Running" and not pod.ready else pod.status.phase or "Pending"
