"""Copies each test's faults into the run's history, which judges what they may do to Agones's own Pods."""

import threading
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from agonize.cluster.kube import Json, Kube
from agonize.history.events import Event, FaultHealed, Header, PodSeen
from agonize.history.objects import Pod
from agonize.history.redact import conceal_environment
from agonize.install.installation import Installation
from agonize.record.recorder import Recorder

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

    def __init__(self, kube: Kube, path: Path, header: Header, installation: Installation) -> None:
        self._secrets_mark = installation.secrets_mark
        self._feed = (installation.cluster.folder / _FILE).open("w+b", buffering=0)
        self._unread = b""
        self._over = threading.Event()
        super().__init__(kube, path, header, checks=(), keeps_gone=False)
        self.in_background("The feed of faults", self._keep_reading)

    def record(self, event: Event | Json, manifest: bytes = b"{}") -> None:
        with self.changed:
            self._read_feed()
            if isinstance(event, dict) and event["type"] == PodSeen.watch:
                event = self._trimmed(event)
            super().record(event, manifest)

    def close(self) -> None:
        with self.changed:
            self._over.set()
            self._feed.close()
        super().close()

    def _trimmed(self, event: Json) -> Json:
        """To what checks read: this process does not know the tests' Secrets, and some Pods are other people's."""
        pod = msgspec.convert(event["object"], Pod)
        if self._secrets_mark.exists():
            labels = {key: value for key, value in pod.metadata.labels.items() if key.startswith("agones.dev/")}
            pod = replace(pod, metadata=replace(pod.metadata, labels=labels, annotations={}))
            return event | {"object": _without_messages(msgspec.to_builtins(pod))}
        conceal_environment(event)
        return event | {"object": msgspec.to_builtins(pod)}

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


def _without_messages(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_messages(item) for key, item in value.items() if key != "message"}
    return [_without_messages(item) for item in value] if isinstance(value, list) else value
