"""Why a server is not Ready, in one line, from the history and the logs of its Pod."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from agonize.history.events import Event, GameServerSeen, KubernetesEventSeen, PodSeen
from agonize.history.objects import REVISION, SIDECAR_CONTAINER, ContainerStatus, GameServer, Pod, Termination
from agonize.model.pods import status_of
from agonize.model.states import IN_SERVICE
from agonize.report.environment import CANNOT_PULL, FULL
from agonize.report.words import one_line

# The plainest evidence first.
KINDS = ("image pull", "cannot start", "failed health checks", "crash", "no room", "quota", "no SDK call", "slow")

_CANNOT_CREATE = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError", "InvalidImageName")
_HEALTH_FAILURES = ("Health check failure", "failed liveness probe")
# The Event that explains an exit, and the last of a log, come a little after it.
_EVIDENCE_LAG = 1.5
# The first request for a log can fail, so wait longer if the log is empty.
_EMPTY_LOG_LAG = 5.0
# For this long a Pod may wait for the room that another is giving up, or for its volumes.
_PASSING = 15.0
_SCHEDULERS_ASIDES = re.compile(r" (no new claims|preemption:).*")
_LOG_LINES, _LOG_BYTES = 3, 4096


class Obstacle(NamedTuple):
    kind: str
    server: str
    evidence: str
    lasting: bool = True  # waiting will not help this server
    provisional: bool = False  # more evidence may be on its way
    unexplained: bool = False  # a crash with no log, which may have gone with the Pod

    def __str__(self) -> str:
        return one_line(f"{self.kind}: {self.evidence}", 700)


@dataclass
class _ServerStory:
    born: float
    server: GameServer | None = None
    gone: bool = False
    states: set[str] = field(default_factory=set)
    pod: Pod | None = None
    notes: list[str] = field(default_factory=list)
    # Its first container that ended unasked, and when.
    exit: tuple[str, Termination, float] | None = None


class Diagnosis:
    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._now = 0.0
        self._lives: defaultdict[str, _ServerStory] = defaultdict(lambda: _ServerStory(self._now))

    def observe(self, event: Event) -> None:
        self._now = event.time
        match event:
            case GameServerSeen(object=server):
                life = self._lives[server.metadata.name]
                life.server, life.gone = server, event.gone
                life.states.add(server.status.state)
            case PodSeen(object=pod) if owner := pod.owner("GameServer"):
                life = self._lives[owner.name]
                life.pod = pod
                if not (life.exit or pod.terminating or event.gone):
                    life.exit = next(((name, end, event.time) for name, end in _exits(pod)), None)
            case KubernetesEventSeen(object=note) if note.type == "Warning" or note.reason == "Killing":
                self._lives[note.involved_object.name].notes.append(note.message)

    def obstacles(self, now: float, revision: str | None = None) -> list[Obstacle]:
        """One for each server, of this template or of any, that has failed or is not Ready yet. The plainest first."""
        found = [
            obstacle
            for life in self._lives.values()
            if life.server and revision in (None, life.server.metadata.annotations.get(REVISION))
            if (obstacle := self._failure(life, life.server, now) or _hold_up(life, life.server, now))
        ]
        return sorted(found, key=lambda each: (not each.lasting, KINDS.index(each.kind), each.unexplained))

    def _failure(self, life: _ServerStory, server: GameServer, now: float) -> Obstacle | None:
        name, served = server.metadata.name, bool(life.states & IN_SERVICE)
        if "Error" in life.states and life.notes:
            return Obstacle("quota" if "quota" in life.notes[-1] else "cannot start", name, life.notes[-1])
        if any(words in note for note in life.notes for words in _HEALTH_FAILURES):
            health = server.spec.health
            missed = f"{health.failure_threshold} health checks in a row, {health.period_seconds} s apart"
            if served:
                return Obstacle("failed health checks", name, f"{name} was Ready, and then missed {missed}")
            after = f"after an initialDelaySeconds of {health.initial_delay_seconds}"
            return Obstacle("no SDK call", name, f"{name} never called Ready, and missed {missed}, {after}")
        if life.exit and (life.exit[1].exit_code or not served):
            container, end, when = life.exit
            reason = f" ({end.reason})" * (end.reason not in ("", "Error", "Completed"))
            words = end.message or self._last_words(name, container)
            provisional = now - when <= (_EVIDENCE_LAG if words else _EMPTY_LOG_LAG)
            ending = words or ("" if provisional else "Its saved log is empty.")
            exited = f"{container} in {name} exited with code {end.exit_code}{reason}."
            return Obstacle("crash", name, f"{exited} {ending}".strip(), provisional=provisional, unexplained=not words)
        return None

    def _last_words(self, pod: str, container: str) -> str:
        log = self._logs / f"{pod}.{container}.log"
        if not (size := log.stat().st_size if log.exists() else 0):
            return ""
        with log.open("rb") as file:
            file.seek(max(0, size - _LOG_BYTES))
            lines = [one_line(line, 160) for line in file.read().decode(errors="replace").splitlines() if line.strip()]
        return f"Its log ends: {' | '.join(lines[-_LOG_LINES:])}"


def _exits(pod: Pod) -> Iterator[tuple[str, Termination]]:
    games = {each.name for each in pod.spec.containers}
    for status in pod.container_statuses:
        end = status.state.terminated or status.last_state.terminated
        if end and status.name != SIDECAR_CONTAINER and (end.exit_code or status.name in games):
            yield status.name, end


def _hold_up(life: _ServerStory, server: GameServer, now: float) -> Obstacle | None:
    name, pod, age = server.metadata.name, life.pod, now - life.born
    if life.gone or not server.live or life.states & IN_SERVICE:
        return None
    if pod is None:
        refusal = (
            life.notes[-1] if life.notes else f"{name} has been {server.status.state} for {age:.0f} s, with no Pod"
        )
        return Obstacle("quota" if "quota" in refusal else "slow", name, refusal, lasting="quota" in refusal)
    for status in pod.container_statuses:
        if obstacle := _waiting(name, status):
            return obstacle
    for condition in pod.status.conditions:
        if condition.type == "PodScheduled" and condition.status == "False":
            kind = "no room" if FULL.search(condition.message) else "cannot start"
            return Obstacle(kind, name, _SCHEDULERS_ASIDES.sub("", condition.message), age > _PASSING)
    game = status_of(pod, server.spec.container)
    if game and game.state.running:
        return Obstacle("no SDK call", name, f"{name} runs, and has not called Ready in {age:.0f} s", lasting=False)
    if missing := [note for note in life.notes if note.startswith("MountVolume") and note.endswith("not found")]:
        return Obstacle("cannot start", name, missing[-1], age > _PASSING)
    return Obstacle("slow", name, f"the containers of {name} have not started in {age:.0f} s", lasting=False)


def _waiting(server: str, status: ContainerStatus) -> Obstacle | None:
    waiting = status.state.waiting
    if waiting and waiting.reason in CANNOT_PULL:
        return Obstacle("image pull", server, waiting.message or waiting.reason, waiting.reason != "ErrImagePull")
    if waiting and waiting.reason in _CANNOT_CREATE:
        return Obstacle("cannot start", server, f"{status.name}: {waiting.message or waiting.reason}")
    return None
