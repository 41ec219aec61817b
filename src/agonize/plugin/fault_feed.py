"""Copies each test's faults into the run's history, which judges what they may do to Agones's own Pods."""

import threading
from pathlib import Path

import msgspec

from agonize.agones.recording.recorder import Recorder
from agonize.cluster.kube import Json, Kube
from agonize.history.events import Event, FaultHealed, Header

_FILE = "faults.jsonl"
_READ_EVERY = 0.2


def announce(cluster_folder: Path, namespace: str, event: Event) -> None:
    fields = msgspec.to_builtins(event)
    _append(cluster_folder, fields | {"fault": f"{namespace}/{fields['fault']}"})


def announce_restored(cluster_folder: Path) -> None:
    """The cluster is healthy, so a fault that its own test never healed must excuse nothing further."""
    lines = [msgspec.json.decode(line, type=Json) for line in (cluster_folder / _FILE).read_bytes().splitlines()]
    for fault in sorted({each["fault"] for each in lines} - {each["fault"] for each in lines if each.get("healed")}):
        _append(cluster_folder, msgspec.to_builtins(FaultHealed(fault, healed=True, undone=0)))


def _append(cluster_folder: Path, fields: Json) -> None:
    with (cluster_folder / _FILE).open("ab", buffering=0) as feed:
        feed.write(msgspec.json.encode(fields) + b"\n")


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
                fields = msgspec.json.decode(line, type=Json)
                if "undone" in fields:  # which is on the test's clock
                    fields["undone"] = round(self.now() - fields.get("time", 0) + fields["undone"], 4)
                super().record(fields)
