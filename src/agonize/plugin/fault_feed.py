"""Copies each test's faults into the run's history, which judges what they may do to Agones's own Pods."""

import threading
from pathlib import Path

import msgspec

from agonize.agones.recording.recorder import Recorder
from agonize.cluster.kube import Json, Kube
from agonize.history.events import Event, Header

_FILE = "faults.jsonl"
_READ_EVERY = 0.2


def announce(cluster_folder: Path, namespace: str, event: Event) -> None:
    fields = msgspec.to_builtins(event)
    with (cluster_folder / _FILE).open("ab", buffering=0) as feed:
        feed.write(msgspec.json.encode(fields | {"fault": f"{namespace}/{fields['fault']}"}) + b"\n")


class RunRecorder(Recorder):
    """It reads the feed before it records anything else, so a fault stands before all of its effects."""

    def __init__(self, kube: Kube, path: Path, header: Header, cluster_folder: Path) -> None:
        self._feed = (cluster_folder / _FILE).open("w+b", buffering=0)
        self._unread = b""
        self._over = threading.Event()
        super().__init__(kube, path, header, checks=(), keeps_gone=False)
        self.in_background("The feed of faults", self._keep_reading)

    def record(self, event: Event | Json, manifest: bytes = b"{}") -> None:
        with self.changed:
            self._read_feed()
            super().record(event, manifest)

    def close(self) -> None:
        with self.changed:
            self._over.set()
            self._feed.close()
        super().close()

    def _keep_reading(self) -> None:
        """Or the end of a fault would get the time of whatever came next, and excuse it."""
        while not self._over.wait(_READ_EVERY):
            with self.changed:
                self._read_feed()

    def _read_feed(self) -> None:
        if not self._over.is_set():
            *lines, self._unread = (self._unread + self._feed.readall()).split(b"\n")
            for line in lines:
                super().record(msgspec.json.decode(line, type=Json))
