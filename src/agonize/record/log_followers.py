"""Gives each life of each container in some Pods a thread that reads its log."""

import threading
import time
from collections.abc import Callable
from functools import partial

from agonize.cluster.kube import Kube
from agonize.history.objects import Pod
from agonize.record.container_log import ContainerLog
from agonize.record.recorder import Recorder

_LAST_READ_LIMIT = 5.0


class LogFollowers:
    def __init__(self, kube: Kube, recorder: Recorder, job: str, read: Callable[[ContainerLog], None]) -> None:
        self._kube = kube
        self._recorder = recorder
        self._job = job
        self._read = read
        self._stopped = False
        self._first_lines: dict[tuple[str, str], dict[bytes, int]] = {}
        self._next_life: dict[tuple[str, str], int] = {}
        self._reading: dict[str, dict[ContainerLog, threading.Thread]] = {}

    def notice(self, pod: Pod, gone: bool = False) -> None:
        """Hold the recorder's lock, as its listeners do."""
        uid = pod.metadata.uid
        for status in [] if self._stopped else pod.container_statuses:
            if status.state.running or status.state.terminated or status.last_state.terminated:
                key = (uid, status.name)
                # The kubelet keeps two lives. One more is enough to record that some log is missing.
                for life in range(max(self._next_life.get(key, 0), status.restart_count - 2), status.restart_count + 1):
                    self._next_life[key] = life + 1
                    log = ContainerLog(self._kube, pod, status.name, life, self._first_lines.setdefault(key, {}))
                    thread = self._recorder.in_background(f"{self._job} {pod.ref}", partial(self._follow, log))
                    self._reading.setdefault(uid, {})[log] = thread
        for log in self._reading.get(uid, ()):
            log.update(pod, gone)

    def stop(self, patience: float) -> None:
        """Give logs this long to end by themselves, then cut them off."""
        self._join(patience)
        with self._recorder.changed:
            was_stopped, self._stopped = self._stopped, True
            for logs in self._reading.values():
                for log in logs:
                    log.cut_off()
        self._join(0 if was_stopped else _LAST_READ_LIMIT)

    def _follow(self, log: ContainerLog) -> None:
        try:
            self._read(log)
        finally:
            with self._recorder.changed:
                del self._reading[log.pod.metadata.uid][log]

    def _join(self, patience: float) -> None:
        deadline = time.monotonic() + patience
        with self._recorder.changed:
            threads = [thread for logs in self._reading.values() for thread in logs.values()]
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
