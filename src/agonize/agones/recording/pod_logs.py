"""Follows the log of every container in a game's Pod while it runs, since it goes when the Pod does."""

import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import cast

from agonize.agones.recording.recorder import Recorder
from agonize.agones.recording.sdk_log import SdkLog
from agonize.cluster.kube import PODS, ApiError, Kube, Stream
from agonize.history.events import Event, PodSeen, Target
from agonize.history.objects import ContainerStatus, Pod
from agonize.history.redact import redact_bytes as scrubbed

# On a Pod of our own game, it names the container whose log holds the SDK calls.
GAME_CONTAINER_LABEL = "agonize.dev/game-container"


class PodLogs:
    def __init__(self, kube: Kube, recorder: Recorder, folder: Path) -> None:
        self._kube = kube
        self._recorder = recorder
        self._folder = folder
        self._followers: dict[tuple[str, str, int], threading.Thread] = {}
        self._streams: list[Stream] = []
        self._cut_off = threading.Event()
        folder.mkdir(parents=True, exist_ok=True)
        recorder.listeners.append(self._notice)

    def stop(self, patience: float) -> None:
        """Give logs this long to end by themselves, then cut them off."""
        self._join(patience)
        self._cut_off.set()
        for stream in self._streams:
            stream.interrupt()
        self._join(5)

    def _join(self, patience: float) -> None:
        deadline = time.monotonic() + patience
        with self._recorder.changed:
            followers = list(self._followers.values())
        for follower in followers:
            follower.join(max(0, deadline - time.monotonic()))

    def _notice(self, event: Event) -> None:
        if not isinstance(event, PodSeen) or not event.object.owner("GameServer") or self._cut_off.is_set():
            return
        pod = event.object
        for status in pod.container_statuses:
            if status.state.running or status.state.terminated or status.last_state.terminated:
                for life in range(status.restart_count + 1):
                    key = (pod.metadata.uid, status.name, life)
                    if key not in self._followers:
                        work = partial(self._follow, pod, status.name, life)
                        self._followers[key] = self._recorder.in_background(f"The log of {pod.ref}", work)

    def _follow(self, pod: Pod, container: str, life: int) -> None:
        """Copy one life of a container: from a start to the next restart."""
        owner = pod.owner("GameServer")
        assert owner
        is_game = pod.metadata.labels.get(GAME_CONTAINER_LABEL) == container
        calls = SdkLog(Target("GameServer", pod.metadata.namespace, owner.name, owner.uid))
        name = f"{pod.metadata.name}.{container}{f'.restart-{life}' if life else ''}.log"
        with (self._folder / name).open("ab", buffering=0) as file:
            for line in self._lines(pod, container, life, more=lambda: is_game and not calls.exited):
                file.write(scrubbed(line))
                self._record(calls.read(line) if is_game else [])
        self._record(calls.end() if is_game else [])

    def _lines(self, pod: Pod, container: str, life: int, more: Callable[[], bool]) -> Iterator[bytes]:
        """Each line once, over as many requests as it takes: a stream can break while its game plays on."""
        first, copied, last_chances = None, 0, 3
        while last_chances:
            status = self._status(pod, container)
            if status.restart_count > life + 1:
                return  # the kubelet keeps the present life and the one before
            running = status.restart_count == life and status.state.running is not None
            try:
                for number, line in enumerate(self._request(pod, container, previous=status.restart_count > life)):
                    if number == 0 and line != (first := first or line):
                        break  # it has restarted, and the watch has yet to say so
                    if number == copied:
                        copied += 1
                        yield line
                if not running:
                    return
            except ApiError as error:
                if error.status == 404:
                    return
            if not more() or self._cut_off.wait(0.5):
                return
            last_chances -= not running

    def _request(self, pod: Pod, container: str, previous: bool) -> Stream:
        path = PODS.path(pod.metadata.namespace, pod.metadata.name, "log")
        stream = self._kube.stream(path, None, container=container, follow=not previous, previous=previous)
        self._streams.append(stream)
        return stream

    def _status(self, pod: Pod, container: str) -> ContainerStatus:
        with self._recorder.changed:
            latest = self._recorder.world.of_watch(PodSeen.watch)[pod.metadata.uid].view
        statuses = [*cast(Pod, latest).container_statuses, *pod.container_statuses]
        return next(status for status in statuses if status.name == container)

    def _record(self, events: list[Event]) -> None:
        for event in events:
            self._recorder.record(event)
