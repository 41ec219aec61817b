"""Reads the logs of Agones's own Pods for Go panics, since one that is recovered leaves no other trace."""

import math
import re
import threading
import time
from functools import partial
from typing import cast

from agonize.agones.recording.recorder import Recorder
from agonize.cluster.kube import PODS, ApiError, Kube, Stream
from agonize.history.events import Event, Panicked, SystemPodSeen, Target
from agonize.history.objects import ContainerStatus, Pod

RETRY_PAUSE = 1.0
# The Go runtime starts a line with the first two. Loggers wrap the others.
_PANIC = re.compile(rb"^panic: |^fatal error: |http2?: panic serving|Observed a panic")
_LONGEST_LINE = 500


class PanicFinder:
    """Records a `Panicked` event for each panic from now until `close`. It needs the "system-pod" watch."""

    def __init__(self, kube: Kube, recorder: Recorder) -> None:
        self._kube = kube
        self._recorder = recorder
        self._began = time.monotonic()
        self._closed = threading.Event()
        self._followed: set[tuple[str, str, int]] = set()
        self._streams: set[Stream] = set()
        self._found: set[tuple[str, bytes]] = set()
        with recorder.changed:
            recorder.listeners.append(self._notice)
            for tracked in recorder.world.present(SystemPodSeen.watch, Pod):
                self._follow_new_lives(tracked.view)

    def close(self) -> None:
        with self._recorder.changed:
            self._closed.set()
            for stream in self._streams:
                stream.interrupt()

    def _notice(self, event: Event) -> None:
        if isinstance(event, SystemPodSeen) and not event.gone and not self._closed.is_set():
            self._follow_new_lives(event.object)

    def _follow_new_lives(self, pod: Pod) -> None:
        for status in pod.container_statuses:
            if status.state.running or status.state.terminated or status.last_state.terminated:
                # The kubelet keeps the logs of the present life and of the one before.
                for life in range(max(0, status.restart_count - 1), status.restart_count + 1):
                    key = (pod.metadata.uid, status.name, life)
                    if key not in self._followed:
                        self._followed.add(key)
                        work = partial(self._follow, pod, status.name, life)
                        self._recorder.in_background(f"The search for panics in {pod.ref}", work)

    def _follow(self, pod: Pod, container: str, life: int) -> None:
        """Read one life of a container, over as many requests as it takes."""
        last_chances, is_first = 3, True
        while last_chances:
            status = self._status(pod, container)
            if status is None or status.restart_count > life + 1:
                return
            running = status.restart_count == life and status.state.running is not None
            try:
                self._search(pod, container, previous=status.restart_count > life)
                if not running:
                    return
            except ApiError as error:
                # A later refusal comes from an API server that is starting.
                if error.status == 404 or (error.status == 403 and is_first):
                    return
            is_first = False
            if self._closed.wait(RETRY_PAUSE):
                return
            last_chances -= not running

    def _search(self, pod: Pod, container: str, previous: bool) -> None:
        stream = self._kube.stream(
            PODS.path(pod.metadata.namespace, pod.metadata.name, "log"),
            None,
            container=container,
            follow=not previous,
            previous=previous,
            # An age, unlike a time, does not depend on the node's clock agreeing with ours.
            sinceSeconds=math.floor(time.monotonic() - self._began) + 1,
            timestamps=True,
        )
        with self._recorder.changed:
            self._streams.add(stream)
            if self._closed.is_set():
                stream.interrupt()
        try:
            for line in stream:
                stamp, _, text = line.partition(b" ")
                if _PANIC.search(text):
                    self._record(pod, stamp, text)
        finally:
            with self._recorder.changed:
                self._streams.discard(stream)

    def _record(self, pod: Pod, stamp: bytes, text: bytes) -> None:
        metadata = pod.metadata
        with self._recorder.changed:
            # A second request repeats the lines of the first, and the timestamp tells them from new ones.
            if (metadata.uid, stamp) not in self._found:
                self._found.add((metadata.uid, stamp))
                target = Target(PODS.kind, metadata.namespace, metadata.name, metadata.uid)
                self._recorder.record(Panicked(target, text.decode(errors="replace").strip()[:_LONGEST_LINE]))

    def _status(self, pod: Pod, container: str) -> ContainerStatus | None:
        with self._recorder.changed:
            latest = self._recorder.world.of_watch(SystemPodSeen.watch).get(pod.metadata.uid)
            statuses = [] if latest is None or latest.gone else cast(Pod, latest.view).container_statuses
        return next((status for status in statuses if status.name == container), None)
