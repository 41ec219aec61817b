"""Lets processes take turns with combinations of feature gates on one cluster.

Each says which combination its test wants. When nobody wants the installed one any more, the first in
order is installed. Tests come in that order, so each is installed once.
"""

import time
from collections.abc import Callable
from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec import Struct

from agonize.agones.stage import Stage
from agonize.cluster.errors import SetupError, Unavailable
from agonize.cluster.paths import replace_file

Gates = list[tuple[str, bool]]

_WISH: msgspec.json.Decoder[Gates | None] = msgspec.json.Decoder(Gates | None)


class _Installed(Struct):
    gates: Gates = []
    stage: Stage | None = None  # None for the run's own
    failure: str = ""


class GateTurns:
    """A process takes part while `folder` has its file NAME.pid."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        self._name = name
        self._record = folder / "installed.json"

    def wait_for(self, changes: dict[str, bool], install: Callable[[], Stage]) -> Stage | None:
        """Return once these changes are installed, and keep them so until the next call or `leave`."""
        wanted = sorted(changes.items())
        while True:
            with FileLock(self._folder / "turns.lock"):
                replace_file(self._folder / f"{self._name}.wants", msgspec.json.encode(wanted))
                installed, wishes = self._installed(), self._wishes()
                if installed.gates not in wishes and wanted == min(wishes):
                    installed = self._install(wanted, install)
            if installed.gates == wanted:
                if installed.failure:
                    raise Unavailable(installed.failure)
                return installed.stage
            time.sleep(0.1)

    def stand_aside(self) -> None:
        """Hold nobody up until the first call of `wait_for`, which may never come."""
        replace_file(self._folder / f"{self._name}.wants", b"null")

    def leave(self) -> None:
        (self._folder / f"{self._name}.pid").unlink(missing_ok=True)

    def _install(self, gates: Gates, install: Callable[[], Stage]) -> _Installed:
        # If this process dies meanwhile, nobody may take the cluster for what it was.
        replace_file(self._record, msgspec.json.encode(_Installed([("unfinished", True)])))
        try:
            installed = _Installed(gates, install())
        except SetupError as error:
            installed = _Installed(gates, failure=str(error))
        replace_file(self._record, msgspec.json.encode(installed))
        return installed

    def _installed(self) -> _Installed:
        return (
            msgspec.json.decode(self._record.read_bytes(), type=_Installed) if self._record.exists() else _Installed()
        )

    def _wishes(self) -> list[Gates]:
        """A process that has not spoken yet may be about to want the run's own gates."""
        files = {
            self._folder / f"{self._name}.wants",
            *(pid.with_suffix(".wants") for pid in self._folder.glob("*.pid")),
        }
        wishes = (_WISH.decode(file.read_bytes()) if file.exists() else [] for file in files)
        return [wish for wish in wishes if wish is not None]
