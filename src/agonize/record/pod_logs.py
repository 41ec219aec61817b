"""Follows Pods' logs: a game's before they go with the Pod, the stub's for its answers, and Agones's for panics."""

import re
import time
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from agonize.cluster.kube import PODS, Json, Kube
from agonize.history.concealed import Place
from agonize.history.events import (
    Event,
    Panicked,
    PodSeen,
    SdkCall,
    SdkLogEnded,
    SystemPodSeen,
    Target,
    WebhookAnswered,
)
from agonize.history.objects import SIDECAR_CONTAINER, Pod
from agonize.history.pod_spec import TAP_CONTAINER
from agonize.history.redact import redact_bytes
from agonize.model.autoscaling.stub import STUB_LABEL
from agonize.record.container_log import ContainerLog, LogFollower
from agonize.record.recorder import Recorder
from agonize.record.tap.log import TapLog
from agonize.record.watch import GAME_CONTAINER_LABEL

# The Go runtime starts a line with the first two. Loggers wrap the others.
_PANIC = re.compile(rb"^panic: |^fatal error: |http2?: panic serving|Observed a panic")
_LONGEST_LINE = 500


class SdkLog:
    """Turns the lines that one run of the game prints into events."""

    def __init__(self, server: Target) -> None:
        self.exited = False
        self._server = server
        self._whole = False
        self._lines = 0
        self._in_flight: dict[int, Json] = {}

    def read(self, line: bytes) -> list[Event]:
        try:
            entry = msgspec.json.decode(line, type=Json)
        except msgspec.DecodeError:
            return []  # a traceback
        self._lines += 1
        match entry.get("log"):
            case "exit":
                self.exited, self._whole = True, entry.get("lines") == self._lines
            case "sdk-begin":
                self._in_flight[entry["call"]] = entry
            case "sdk":
                self._in_flight.pop(entry.get("call", 0), None)
                return [self._call(entry)]
        return []

    def end(self) -> list[Event]:
        """The game's last line counts its lines, since the kubelet can drop some unnoticed when it rotates a log."""
        cut_off = {"error": "the log ended during the call"}
        unanswered = [self._call({"end": entry["start"]} | entry | cut_off) for entry in self._in_flight.values()]
        return [*unanswered, SdkLogEnded(self._server, whole=self._whole)]

    def _call(self, entry: Json) -> Event:
        return SdkCall(
            self._server,
            entry["method"],
            entry["path"],
            entry["start"],
            entry["end"],
            status=entry.get("status", 0),
            body=entry.get("body"),
            reply=entry.get("reply"),
            error=entry.get("error") or "",
        )


def answer_in(line: bytes, stub: Target) -> WebhookAnswered | None:
    """The stub prints a line for each request that it answers."""
    with suppress(msgspec.DecodeError):  # a traceback
        entry = msgspec.json.decode(line, type=Json)
        if entry.get("log") == "answer":
            fields = (entry[name] for name in ("path", "start", "end", "status", "request", "reply"))
            return WebhookAnswered(stub, *fields)
    return None


class PodLogs(LogFollower):
    def __init__(self, kube: Kube, recorder: Recorder, folder: Path) -> None:
        super().__init__(kube, recorder, "The log of")
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        recorder.listeners.append(self._observe)

    def _observe(self, event: Event) -> None:
        if isinstance(event, PodSeen) and (event.object.owner("GameServer") or _is_stub(event.object)):
            self.notice(event.object, event.gone)

    def _ends_by_itself(self, log: ContainerLog) -> bool:
        return not _is_stub(log.pod)  # which goes only with the namespace

    def _read(self, log: ContainerLog) -> None:
        if _is_stub(log.pod):
            self._read_stub(log)
        elif log.container == TAP_CONTAINER:
            self._read_tap(log)
        else:
            self._read_server(log)

    def _read_stub(self, log: ContainerLog) -> None:
        metadata = log.pod.metadata
        stub = Target(PODS.kind, metadata.namespace, metadata.name, metadata.uid)
        for line in log.lines(awaited=True):
            if answer := answer_in(line, stub):
                self._recorder.record(answer)

    def _read_tap(self, log: ContainerLog) -> None:
        """Its lines are not saved, since nothing could be redacted in them."""
        calls = TapLog(_server_of(log.pod))
        with closing(log.lines(awaited=True)) as lines:
            for line in lines:
                self._record(calls.read(line))
                if calls.exited:
                    break
        self._record(calls.end())

    def _read_server(self, log: ContainerLog) -> None:
        metadata = log.pod.metadata
        is_game = metadata.labels.get(GAME_CONTAINER_LABEL) == log.container
        calls = SdkLog(_server_of(log.pod))
        place = Place.TEXT if log.container == SIDECAR_CONTAINER else Place.GAME_OUTPUT
        name = f"{metadata.name}.{log.container}{f'.restart-{log.life}' if log.life else ''}.log"
        with (self._folder / name).open("ab", buffering=0) as file, closing(log.lines(awaited=is_game)) as lines:
            for line in lines:
                file.write(redact_bytes(line, place))
                self._record(calls.read(line) if is_game else [])
                if calls.exited:
                    break
        self._record(calls.end() if is_game else [])

    def _record(self, events: list[Event]) -> None:
        for event in events:
            self._recorder.record(event)


def _server_of(pod: Pod) -> Target:
    owner = pod.owner("GameServer")
    assert owner
    return Target("GameServer", pod.metadata.namespace, owner.name, owner.uid)


def _is_stub(pod: Pod) -> bool:
    return STUB_LABEL in pod.metadata.labels


class PanicFinder(LogFollower):
    """Records a `Panicked` event for each panic from now until `close`. It needs the "system-pod" watch.

    A panic that Go recovers from leaves no other trace.
    """

    def __init__(self, kube: Kube, recorder: Recorder) -> None:
        super().__init__(kube, recorder, "The search for panics in")
        self._began = time.monotonic()
        with recorder.changed:
            recorder.listeners.append(self._observe)
            for tracked in recorder.world.present(SystemPodSeen.watch, Pod):
                self.notice(tracked.view)

    def close(self) -> None:
        self.stop(patience=0)

    def _observe(self, event: Event) -> None:
        if isinstance(event, SystemPodSeen):
            self.notice(event.object, event.gone)

    def _read(self, log: ContainerLog) -> None:
        metadata = log.pod.metadata
        target = Target(PODS.kind, metadata.namespace, metadata.name, metadata.uid)
        for line in log.lines(began=self._began):
            if _PANIC.search(line):
                self._recorder.record(Panicked(target, line.decode(errors="replace").strip()[:_LONGEST_LINE]))
