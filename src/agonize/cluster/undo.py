"""What must be undone in a cluster that outlives us, noted before it is done so that even SIGKILL loses nothing."""

import shutil
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec import Struct

from agonize.cluster.kube import Json, Kube, unless_missing
from agonize.cluster.provider import Cluster
from agonize.files import replace_file


class Patch(Struct, tag=True):
    path: str
    patch: Json


class Remove(Struct, tag=True):
    path: str


class Reboot(Struct, tag=True):
    """It also ends whatever was done to the node's containers."""

    node: str


Undoing = Patch | Remove | Reboot


class UndoLog:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._folder = cluster.folder / "undo"

    @property
    def disturbed(self) -> bool:
        """Something was done since the cluster was last seen to be healthy, whether or not it was undone."""
        return self._folder.exists()

    def note(self, name: str, undoings: list[Undoing]) -> None:
        self._folder.mkdir(exist_ok=True)
        replace_file(self._file(name), msgspec.json.encode(undoings))

    def strike(self, name: str) -> None:
        self._file(name).unlink(missing_ok=True)

    def play(self) -> bool:
        """Undo all that is still noted. Whether there was any."""
        files = sorted(self._folder.glob("*.json"))
        for file in files:
            for undoing in msgspec.json.decode(file.read_bytes(), type=list[Undoing]):
                self._undo(undoing)
            file.unlink()
        return bool(files)

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _undo(self, undoing: Undoing) -> None:
        if isinstance(undoing, Reboot):
            self._cluster.restart_node(undoing.node)
            return
        with closing(Kube(self._cluster.kubeconfig)) as kube, unless_missing():
            kube.patch(undoing.path, undoing.patch) if isinstance(undoing, Patch) else kube.delete(undoing.path)

    def _file(self, name: str) -> Path:
        return self._folder / f"{name}.json"
