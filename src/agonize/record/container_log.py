"""Reads the log of one life of a container, each line once, over as many requests as it takes.

A stream can end anywhere, and a kubelet that fails reports that in the stream, as text after the last line.
It does so at every request to follow once its node is out of inotify instances.
"""

import re
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from agonize.cluster.kube import PODS, ApiError, Kube, Stream
from agonize.history.objects import ContainerStatus, Pod
from agonize.record.recorder import Recorder

RETRY_PAUSE = 1.0
# Between requests for a log that cannot be followed, if its lines are awaited or it is about to be deleted.
SHORT_PAUSE = 0.2
# How long freed inotify instances are left to others, since the runtime needs them to start containers.
POLLING_SPELL = 10.0
# How long the watch may take to show a restart that the kubelet knows of.
WATCH_LAG = 3.0
_LAST_CHANCES = 5
_LAST_READ_LIMIT = 5.0
# Stamps are not quite in order: stdout and stderr are stamped apart, and a node's clock may be set back.
_OVERLAP = timedelta(seconds=5)
_STAMPED = re.compile(rb"(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)) (.*)", re.DOTALL)


class _RecentLines:
    """The lines that the next reply will repeat. Counting from the top would not survive a rotation."""

    def __init__(self) -> None:
        self.since: datetime | None = None
        self.last = b""
        self._copied: dict[datetime, Counter[bytes]] = {}
        self._in_reply: dict[datetime, Counter[bytes]] = {}

    def begin_reply(self) -> None:
        self._in_reply = {}

    def is_repeat(self, stamp: datetime, line: bytes) -> bool:
        """Ask once for each line of a reply, since equal lines can have equal stamps."""
        second = stamp.replace(microsecond=0)
        met = self._in_reply.setdefault(second, Counter())
        met[line] += 1
        return second in self._copied and met[line] <= self._copied[second][line]

    def add(self, stamp: datetime, line: bytes) -> None:
        second = stamp.replace(microsecond=0)
        if second not in self._copied:
            self.since = since = max(second - _OVERLAP, self.since or second - _OVERLAP)
            self._copied = {each: lines for each, lines in self._copied.items() if each >= since}
            self._in_reply = {each: lines for each, lines in self._in_reply.items() if each >= since}
        self._copied.setdefault(second, Counter())[line] += 1
        self.last = line


class ContainerLog:
    """A life lasts from a start to the next restart. Another thread may `update` or `cut_off` its log."""

    def __init__(self, kube: Kube, pod: Pod, container: str, life: int, first_lines: dict[bytes, int]) -> None:
        """The lives of a container share `first_lines`, so that no two of them copy one log."""
        self.pod, self.container, self.life = pod, container, life
        self._kube = kube
        self._first_lines = first_lines
        self._status = next(each for each in pod.container_statuses if each.name == container)
        self._gone = self._cut_off = False
        self._news = threading.Condition()
        self._stream: Stream | None = None
        self._recent = _RecentLines()
        self._earliest: datetime | None = None

    def update(self, pod: Pod, gone: bool) -> None:
        with self._news:
            self.pod, self._gone = pod, gone
            self._status = next((each for each in pod.container_statuses if each.name == self.container), self._status)
            self._news.notify_all()

    def cut_off(self) -> None:
        with self._news:
            self._cut_off = True
            if self._stream:
                self._stream.interrupt()
            self._news.notify_all()

    def lines(self, *, awaited: bool = False, began: float | None = None) -> Generator[bytes, None, None]:
        """What the container prints, or only from the monotonic time `began`. A test waits for `awaited` lines."""
        chances, is_first, poll_until = _LAST_CHANCES, True, 0.0
        ending: bytes | None = None
        while chances and not self._gone and self._status.restart_count <= self.life + 1:
            status, is_last, copied, ending_before = self._status, self._cut_off, self._recent.last, ending
            running = status.restart_count == self.life and status.state.running is not None
            leaving = self.pod.metadata.deletion_timestamp is not None
            follow = running and not is_last and (leaving or time.monotonic() >= poll_until)
            try:
                ending = yield from self._read(status, follow, began)
            except ApiError as error:
                # A later refusal comes from an API server that is starting.
                if error.status == 404 or (error.status == 403 and is_first and not awaited):
                    return
                ending = None
            is_first, is_stuck = False, self._recent.last == copied
            if is_stuck and not running and not self._is_starting(status):
                chances -= 1
                # One reply may have been cut. Two that end alike show where the log ends.
                if ending == ending_before == copied:
                    return
                if ending and ending == ending_before and not awaited and (rest := _unended(ending)):
                    yield rest
                    return
            if follow and ending and ending != self._recent.last:
                poll_until = time.monotonic() + POLLING_SPELL
            polling = ending is not None and time.monotonic() < poll_until
            if not is_last and (running or is_stuck):
                self._pause(status, SHORT_PAUSE if running and polling and (awaited or leaving) else RETRY_PAUSE)
            # A log that is polled has lines that we have yet to ask for.
            if is_last or (self._cut_off and not polling):
                return

    def _is_starting(self, status: ContainerStatus) -> bool:
        """The kubelet counts a restart before the new life runs, and meanwhile serves the log of the old one."""
        waiting = status.state.waiting
        return status.restart_count == self.life and waiting is not None and waiting.reason != "CrashLoopBackOff"

    def _pause(self, status: ContainerStatus, seconds: float) -> None:
        with self._news:
            self._news.wait_for(lambda: self._cut_off or self._gone or self._status != status, seconds)

    def _read(self, status: ContainerStatus, follow: bool, began: float | None) -> Generator[bytes, None, bytes | None]:
        """Yields the new lines of one reply. Returns what it ended with, or None if it is another life's."""
        previous = status.restart_count > self.life
        if previous and status.state.waiting:
            return None  # during a back-off, the kubelet's "previous" is the life that has just ended
        query: dict[str, object] = {"follow": follow, "previous": previous}
        if since := self._recent.since:
            query["sinceTime"] = since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            since = max(since, self._earliest or since)
        elif began is not None:
            # An age, unlike a time, does not depend on the node's clock agreeing with ours.
            query["sinceSeconds"] = int(time.monotonic() - began) + 1
        self._recent.begin_reply()
        line, is_ours = b"", False
        for line in self._request(query):
            stamp, text = _split(line)
            if stamp is None or (since and stamp < since):
                continue
            is_repeat = self._recent.is_repeat(stamp, line)
            if not (is_ours := is_ours or is_repeat or self._begins_our_log(line, status)):
                return None
            if not is_repeat:
                if began is not None:
                    self._earliest = self._earliest or stamp
                self._recent.add(stamp, line)
                yield text
        return line

    def _begins_our_log(self, line: bytes, asked_at: ContainerStatus) -> bool:
        """A reply that repeats nothing follows a rotation, or else comes from a later life or a later Pod."""

        def has_moved_on() -> bool:
            return self._status.restart_count != asked_at.restart_count or (self._gone and bool(self._recent.last))

        with self._news:
            if self._news.wait_for(has_moved_on, WATCH_LAG if self._recent.last else 0):
                return False
        return self._first_lines.setdefault(line, self.life) == self.life

    def _request(self, query: dict[str, object]) -> Iterator[bytes]:
        path = PODS.path(self.pod.metadata.namespace, self.pod.metadata.name, "log")
        stream = self._kube.stream(path, None, container=self.container, timestamps=True, **query)
        with self._news:
            self._stream = stream if query["follow"] else None
            if self._cut_off and self._stream:
                stream.interrupt()
        try:
            yield from stream
        finally:
            with self._news:
                self._stream = None


def _split(line: bytes) -> tuple[datetime | None, bytes]:
    """No stamp for the kubelet's own words, or for a line that was cut."""
    if line.endswith(b"\n") and (stamped := _STAMPED.match(line)):
        with suppress(ValueError):
            return datetime.fromisoformat(stamped[1].decode()), stamped[2]
    return None, line


def _unended(line: bytes) -> bytes:
    """The text of a line that has a stamp and no end."""
    stamped = _STAMPED.match(line)
    return stamped[2] if stamped and not line.endswith(b"\n") else b""


class LogFollower(ABC):
    """Gives each life of each container in some Pods a thread that reads its log."""

    def __init__(self, kube: Kube, recorder: Recorder, job: str) -> None:
        self._kube = kube
        self._recorder = recorder
        self._job = job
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

    @abstractmethod
    def _read(self, log: ContainerLog) -> None: ...

    def _ends_by_itself(self, log: ContainerLog) -> bool:
        return True

    def _follow(self, log: ContainerLog) -> None:
        try:
            self._read(log)
        finally:
            with self._recorder.changed:
                del self._reading[log.pod.metadata.uid][log]

    def _join(self, patience: float) -> None:
        deadline = time.monotonic() + patience
        with self._recorder.changed:
            reading = (each for logs in self._reading.values() for each in logs.items())
            threads = [thread for log, thread in reading if self._stopped or self._ends_by_itself(log)]
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
