"""Reads the logs of Agones's own Pods for Go panics, since one that is recovered leaves no other trace."""

import re
import time

from agonize.cluster.kube import PODS, Kube
from agonize.history.events import Event, Panicked, SystemPodSeen, Target
from agonize.history.objects import Pod
from agonize.record.container_log import ContainerLog, LogFollower
from agonize.record.recorder import Recorder

# The Go runtime starts a line with the first two. Loggers wrap the others.
_PANIC = re.compile(rb"^panic: |^fatal error: |http2?: panic serving|Observed a panic")
_LONGEST_LINE = 500


class PanicFinder(LogFollower):
    """Records a `Panicked` event for each panic from now until `close`. It needs the "system-pod" watch."""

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
