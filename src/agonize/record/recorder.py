"""Writes all that the watches and the harness report into one history, and judges it as it grows."""

import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from agonize.checks.base import Check
from agonize.checks.judge import Judge, Judgement, judge
from agonize.cluster.kube import ApiError, Json, Kube
from agonize.errors import CannotWrite, as_unwritable
from agonize.history.events import (
    Broken,
    Completed,
    Ended,
    Event,
    GameServerSeen,
    Gap,
    Header,
    Invoked,
    Outcome,
    Reconnected,
    Seen,
    Synced,
    SystemPodSeen,
    Target,
)
from agonize.history.file import HistoryWriter, read_history
from agonize.history.objects import state_writer
from agonize.record.watch import Watch, WatchSource
from agonize.record.world import World

CATCH_UP_LIMIT = 60.0
# A wait must not look after every event if it looks at thousands of objects, or if there are thousands of events.
_COSTLY_LOOK, _PROMPT_LOOKS = 0.0002, 200
_SHARE_FOR_LOOKING = 0.004
_LONGEST_REST = 2.0


class RecordingFailed(Exception):
    """The history cannot be trusted to be whole."""


class Recorder:
    """Hold `changed` to read `world` or `judge`. It is notified after every event.

    Without `keeps_gone`, `world` forgets deleted objects, as a long recording must. It keeps Agones's own Pods,
    whose logs are read to their end. `preview` is shown each manifest and request before it is redacted.
    """

    def __init__(
        self,
        kube: Kube,
        path: Path,
        header: Header,
        checks: Iterable[type[Check]],
        keeps_gone: bool = True,
        preview: Callable[[bytes], None] | None = None,
    ) -> None:
        self.unwritable: CannotWrite | None = None  # from then on nothing is recorded, and every wait raises it
        self._preview = preview
        lock = threading.RLock()
        self.changed = threading.Condition(lock)
        self._resting = threading.Condition(lock)  # never notified
        self.world = World()
        self._checks = tuple(checks)
        self.judge = Judge(self._checks)
        self.listeners: list[Callable[[Event], None]] = []
        self._kube = kube
        self._writer = HistoryWriter(path)
        self._watches: list[Watch] = []
        self._keeps_gone = keeps_gone
        self._catching_up = 0  # threads
        self._to_forget: list[Seen] = []
        self._failure: str | None = None
        self._closed = False
        self.record(header)

    @property
    def path(self) -> Path:
        return self._writer.path

    @property
    def is_open(self) -> bool:
        return not self._closed

    def now(self) -> float:
        """The time that an event would get."""
        return self._writer.now()

    def watch(self, source: WatchSource) -> None:
        """List now, and follow from there in the background."""
        watch = Watch(self._kube, source, self)
        watch.relist()
        self._watches.append(watch)
        self.in_background(f"The watch on {source.path}", watch.follow)

    @contextmanager
    def listening(self, listener: Callable[[Event], None]) -> Iterator[None]:
        with self.changed:
            self.listeners.append(listener)
        try:
            yield
        finally:
            with self.changed:
                self.listeners = [each for each in self.listeners if each != listener]

    def in_background(self, name: str, work: Callable[[], None]) -> threading.Thread:
        """Run a part of the recording. If it dies, so does every wait."""

        def guarded() -> None:
            try:
                work()
            except Exception as error:
                with self.changed:
                    self.unwritable = self.unwritable or as_unwritable(error, self.path.parent)
                    self._failure = self._failure or f"{name} died: {error!r}"
                    self.changed.notify_all()
                    self.listeners.clear()  # it may be one of them that fails
                    self.record(Broken(f"{name} died: {error!r}"))

        thread = threading.Thread(target=guarded, name=name, daemon=True)
        thread.start()
        return thread

    def record(self, event: Event | Json, manifest: bytes = b"{}") -> None:
        with self.changed:
            if self._closed or self.unwritable:
                return
            if self._preview:
                self._preview(msgspec.json.encode(event.request) if isinstance(event, Invoked) else manifest)
            try:
                stored = self._writer.write(event)
            except OSError as error:
                self.unwritable = CannotWrite(self.path, error)
                self.changed.notify_all()
                return
            self.world.apply(stored, manifest)
            self.judge.observe(stored)
            for listener in self.listeners:
                listener(stored)
            if isinstance(stored, Seen) and stored.gone and not self._keeps_gone:
                self._forget(stored)
            self.changed.notify_all()

    def changed_object(self, watch: str, change: str, found: Json, writer: str = "") -> None:
        metadata = {key: value for key, value in found["metadata"].items() if key != "managedFields"}
        event: Json = {"type": watch, "change": change, "object": found | {"metadata": metadata}}
        if watch == GameServerSeen.watch:
            event["writer"] = writer or state_writer(found)
        if not self._keeps_gone:  # among thousands of objects, managed fields would be half of what is held
            found = event["object"]
        self.record(event, msgspec.json.encode(found))

    def reconnected(self, watch: str) -> None:
        self.record(Reconnected(watch))

    def listed(self, watch: str, objects: list[Json], gap: str | None) -> None:
        with self.changed:
            if gap:
                self.record(Gap(watch, gap))
            for found in objects:
                self.changed_object(watch, "listed", found)
            there = {found["metadata"]["uid"] for found in objects}
            for uid, tracked in list(self.world.of_watch(watch).items()):
                if not tracked.gone and uid not in there:
                    self.changed_object(watch, "vanished", tracked.manifest, tracked.writer)
            self.record(Synced(watch))

    def raise_if_failed(self) -> None:
        if self.unwritable:
            raise self.unwritable
        if self._closed:
            raise RecordingFailed("The recording has ended: the test's objects are gone.")
        if self._failure:
            raise RecordingFailed(self._failure)

    def wait_for(self, reached: Callable[[], object], timeout: float) -> bool:
        """Whether `reached` came true in time. It is asked again after events, with the lock held."""
        deadline, looks = time.monotonic() + timeout, itertools.count(1)
        with self.changed:
            while True:
                self.raise_if_failed()
                before = time.thread_time()
                if reached():
                    return True
                cost = time.thread_time() - before
                if (left := deadline - time.monotonic()) <= 0:
                    return False
                if next(looks) > _PROMPT_LOOKS or cost > _COSTLY_LOOK:
                    self._resting.wait(min(left, max(cost, _COSTLY_LOOK) / _SHARE_FOR_LOOKING, _LONGEST_REST))
                else:
                    self.changed.wait(left)

    def catch_up(self, *only: type[Seen]) -> None:
        """Return when these watches, or all, have delivered all that the API server holds now."""
        names = {kind.watch for kind in only}
        with self.changed:
            self._catching_up += 1
        try:
            for watch in (each for each in self._watches if not names or each.source.watch in names):
                if not self.wait_for(self._as_new_as(watch), CATCH_UP_LIMIT):
                    raise RecordingFailed(f"The watch on {watch.source.path} is over {CATCH_UP_LIMIT:g} s behind.")
        finally:
            with self.changed:
                self._catching_up -= 1

    def end(self) -> None:
        """Catch up, and mark the history as whole."""
        self.catch_up()
        self.end_here()

    def end_here(self) -> None:
        """For a caller that has just caught up."""
        with self.changed:
            self.record(Ended())
            self.close()
        if self.unwritable:
            raise self.unwritable

    def close(self) -> None:
        with self.changed:
            self._closed = True
            self._writer.close()
            self.changed.notify_all()
        for watch in self._watches:
            watch.stop()

    def judgement(self) -> Judgement:
        """Ask once, after `close`. It comes from the file, as that of `agonize check` does, unless that is long."""
        if not self._writer.is_long:
            return judge(read_history(self.path), self._checks)
        with self.changed:
            return self.judge.finish()

    def _forget(self, gone: Seen) -> None:
        if gone.watch != SystemPodSeen.watch:
            self._to_forget.append(gone)
        # Catching up must tell an object that has come and gone from one that has yet to come.
        while self._to_forget and not self._catching_up:
            self.world.forget(self._to_forget.pop())

    def _as_new_as(self, watch: Watch) -> Callable[[], bool]:
        listed, listed_at = watch.versions_now()
        known = self.world.of_watch(watch.source.watch)

        def caught_up() -> bool:
            updates = (uid in known and (known[uid].gone or known[uid].view.version >= v) for uid, v in listed.items())
            deletions = (uid in listed or each.gone or each.view.version > listed_at for uid, each in known.items())
            return all(updates) and all(deletions)

        return caught_up


@dataclass
class Ending:
    """The body of an operation fills this in. An exception overrules it."""

    outcome: Outcome = "ok"
    result: Json = field(default_factory=dict)
    error: str = ""


class Operations:
    """Everything that the harness does goes into the history twice: before it is sent, and with its outcome."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._numbers = itertools.count(1)

    def new_id(self) -> str:
        return f"op-{next(self._numbers)}"

    @contextmanager
    def perform(
        self, action: str, target: Target, request: Json, operation: str = "", route: str = ""
    ) -> Iterator[Ending]:
        operation = operation or self.new_id()
        self._recorder.record(Invoked(operation, action, target, request, route=route))
        # Nothing may be done that has not been recorded.
        self._recorder.raise_if_failed()
        ending = Ending()
        try:
            yield ending
        except BaseException as error:
            refused = isinstance(error, ApiError) and error.refused
            complaint = str(error).partition("\n")[0] or type(error).__name__
            self._recorder.record(Completed(operation, "failed" if refused else "unknown", error=complaint))
            raise
        self._recorder.record(Completed(operation, ending.outcome, ending.result, ending.error))
