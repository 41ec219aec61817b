"""Writes all that the watches and the harness report into one history, and judges it as it grows."""

import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from agonize.agones.recording.sources import Narrowed
from agonize.agones.recording.watch import Source, Watch
from agonize.agones.recording.world import World
from agonize.checks.base import Check
from agonize.checks.judge import Judge
from agonize.cluster.kube import Json, Kube
from agonize.history.events import (
    Broken,
    Ended,
    Event,
    GameServerSeen,
    Gap,
    Header,
    SdkCall,
    Seen,
    Synced,
    SystemPodSeen,
)
from agonize.history.file import HistoryWriter
from agonize.history.writers import state_writer as state_writer

CATCH_UP_LIMIT = 60.0


class RecordingFailed(Exception):
    """The history cannot be trusted to be whole."""


class Recorder:
    """Hold `changed` to read `world` or `judge`. It is notified after every event.

    Without `keeps_gone`, `world` forgets deleted objects, as a long recording must. It keeps Agones's own Pods,
    whose logs are read to their end.
    """

    def __init__(
        self, kube: Kube, path: Path, header: Header, checks: Iterable[type[Check]], keeps_gone: bool = True
    ) -> None:
        self.path = path
        self.changed = threading.Condition()
        self.world = World()
        self.judge = Judge(checks)
        self.listeners: list[Callable[[Event], None]] = []
        self._kube = kube
        self._writer = HistoryWriter(path)
        self._watches: list[Watch] = []
        self._keeps_gone = keeps_gone
        self._catching_up = False
        self._to_forget: list[Seen] = []
        self._only: dict[str, frozenset[str]] = {}
        self._failure: str | None = None
        self._closed = False
        self.record(header)

    def watch(self, source: Source) -> None:
        """List now, and follow from there in the background."""
        if isinstance(source, Narrowed):
            self._only[source.watch] = source.namespaces
        watch = Watch(self._kube, source, self)
        watch.relist()
        self._watches.append(watch)
        self.in_background(f"The watch on {source.path}", watch.follow)

    def in_background(self, name: str, work: Callable[[], None]) -> threading.Thread:
        """Run a part of the recording. If it dies, so does every wait."""

        def guarded() -> None:
            try:
                work()
            except Exception as error:
                with self.changed:
                    self._failure = self._failure or f"{name} died: {error!r}"
                    self.changed.notify_all()
                    self.listeners.clear()  # it may be one of them that fails
                    self.record(Broken(f"{name} died: {error!r}"))

        thread = threading.Thread(target=guarded, name=name, daemon=True)
        thread.start()
        return thread

    def record(self, event: Event | Json, manifest: Json | None = None) -> None:
        with self.changed:
            if self._closed:
                return
            stored = self._writer.write(event)
            if isinstance(stored, Seen):
                self.world.apply(stored, manifest or {})
            elif isinstance(stored, SdkCall):
                self.world.started_games.add(stored.server.uid)
            self.judge.observe(stored)
            for listener in self.listeners:
                listener(stored)
            if (
                not self._keeps_gone
                and isinstance(stored, Seen)
                and stored.gone
                and stored.watch != SystemPodSeen.watch
            ):
                self._to_forget.append(stored)
                self._forget()
            self.changed.notify_all()

    def changed_object(self, watch: str, change: str, found: Json) -> None:
        if not self._wanted(watch, found):
            return
        event = {"type": watch, "change": change, "object": found}
        if watch == GameServerSeen.watch:
            event["writer"] = state_writer(found)
        self.record(event, found)

    def listed(self, watch: str, objects: list[Json], gap: str | None) -> None:
        with self.changed:
            if gap:
                self.record(Gap(watch, gap))
            for found in objects:
                self.changed_object(watch, "listed", found)
            there = {found["metadata"]["uid"] for found in objects}
            for uid, tracked in list(self.world.of_watch(watch).items()):
                if not tracked.gone and uid not in there:
                    self.changed_object(watch, "vanished", tracked.manifest)
            self.record(Synced(watch))

    def wait_for(self, reached: Callable[[], object], timeout: float) -> bool:
        """Whether `reached` came true in time. It is asked again after each event, with the lock held."""
        deadline = time.monotonic() + timeout
        with self.changed:
            while True:
                if self._closed:
                    raise RecordingFailed("The recording has ended: the test's objects are gone.")
                if self._failure:
                    raise RecordingFailed(self._failure)
                if reached():
                    return True
                if (left := deadline - time.monotonic()) <= 0:
                    return False
                self.changed.wait(left)

    def catch_up(self) -> None:
        """Return when every watch has delivered all that the API server holds now."""
        self._catching_up = True
        try:
            for watch in self._watches:
                if not self.wait_for(self._as_new_as(watch.source.watch, watch.list_now()), CATCH_UP_LIMIT):
                    raise RecordingFailed(f"The watch on {watch.source.path} is over {CATCH_UP_LIMIT:g} s behind.")
        finally:
            self._catching_up = False

    def end(self) -> None:
        """Catch up, and mark the history as whole."""
        self.catch_up()
        self.end_here()

    def end_here(self) -> None:
        """For a caller that has just caught up."""
        with self.changed:
            self.record(Ended())
            self.close()

    def close(self) -> None:
        with self.changed:
            self._closed = True
            self._writer.close()
            self.changed.notify_all()
        for watch in self._watches:
            watch.stop()

    def _wanted(self, watch: str, found: Json) -> bool:
        return watch not in self._only or found["metadata"].get("namespace") in self._only[watch]

    def _forget(self) -> None:
        # Catching up must tell an object that has come and gone from one that has yet to come.
        while self._to_forget and not self._catching_up:
            seen = self._to_forget.pop()
            known = self.world.of_watch(seen.watch)
            if (tracked := known.get(seen.object.metadata.uid)) and tracked.gone:
                del known[seen.object.metadata.uid]

    def _as_new_as(self, watch: str, listing: Json) -> Callable[[], bool]:
        known = self.world.of_watch(watch)
        wanted = (each["metadata"] for each in listing["items"] if self._wanted(watch, each))
        listed = {metadata["uid"]: int(metadata["resourceVersion"]) for metadata in wanted}
        listed_at = int(listing["metadata"]["resourceVersion"])

        def caught_up() -> bool:
            updates = (uid in known and (known[uid].gone or known[uid].view.version >= v) for uid, v in listed.items())
            deletions = (uid in listed or each.gone or each.view.version > listed_at for uid, each in known.items())
            return all(updates) and all(deletions)

        return caught_up
