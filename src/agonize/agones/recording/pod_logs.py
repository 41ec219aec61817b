"""Follows the log of every container in a game's Pod while it runs, since it goes when the Pod does."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from agonize.agones.recording.recorder import Recorder
from agonize.agones.recording.sdk_log import SdkLog
from agonize.cluster.kube import PODS, ApiError, Kube, Stream
from agonize.history.events import Event, PodSeen, Target
from agonize.history.objects import Pod

# On a Pod of our own game, it names the container whose log holds the SDK calls.
GAME_CONTAINER_LABEL = "agonize.dev/game-container"


class PodLogs:
    def __init__(self, kube: Kube, recorder: Recorder, folder: Path) -> None:
        self._kube = kube
        self._recorder = recorder
        self._folder = folder
        self._followers: dict[tuple[str, str, int], threading.Thread] = {}
        self._streams: list[Stream] = []
        self._stopped = threading.Event()
        folder.mkdir(parents=True, exist_ok=True)
        recorder.listeners.append(self._notice)

    def stop(self, patience: float) -> None:
        """Give logs this long to end by themselves, then cut them off."""
        self._stopped.set()
        self._join(patience)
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
        if not isinstance(event, PodSeen) or not event.object.owner("GameServer") or self._stopped.is_set():
            return
        pod = event.object
        for status in pod.container_statuses:
            if status.state.running or status.state.terminated or status.last_state.terminated:
                for life in range(status.restart_count + 1):
                    key = (pod.metadata.uid, status.name, life)
                    if key not in self._followers:
                        work = partial(self._follow, pod, status.name, life, status.restart_count - life)
                        self._followers[key] = self._recorder.in_background(f"The log of {pod.ref}", work)

    def _follow(self, pod: Pod, container: str, life: int, lives_ago: int) -> None:
        """Copy one life of a container: from a start to the next restart."""
        owner = pod.owner("GameServer")
        assert owner
        is_game = pod.metadata.labels.get(GAME_CONTAINER_LABEL) == container
        calls = SdkLog(Target("GameServer", pod.metadata.namespace, owner.name, owner.uid))
        name = f"{pod.metadata.name}.{container}{f'.restart-{life}' if life else ''}.log"
        copied = 0
        with (self._folder / name).open("ab", buffering=0) as file:
            # The kubelet keeps the present life and the one before.
            while lives_ago <= 1:
                with suppress(ApiError):
                    for line in itertools.islice(self._lines(pod, container, previous=bool(lives_ago)), copied, None):
                        copied += 1
                        file.write(line)
                        self._record(calls.read(line) if is_game else [])
                # A stream can break while its game plays on.
                if not is_game or calls.exited or self._stopped.wait(1) or not self._runs(pod, container, life):
                    break
        self._record(calls.end() if is_game else [])

    def _lines(self, pod: Pod, container: str, previous: bool) -> Iterator[bytes]:
        path = PODS.path(pod.metadata.namespace, pod.metadata.name, "log")
        stream = self._kube.stream(path, None, container=container, follow=not previous, previous=previous)
        self._streams.append(stream)
        return iter(stream)

    def _runs(self, pod: Pod, container: str, life: int) -> bool:
        with self._recorder.changed:
            return any(
                status.name == container and status.restart_count == life and status.state.running
                for each in self._recorder.world.pods()
                if each.view.metadata.uid == pod.metadata.uid
                for status in each.view.container_statuses
            )

    def _record(self, events: list[Event]) -> None:
        for event in events:
            self._recorder.record(event)
