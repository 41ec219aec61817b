"""How the threads and processes of a run share its cluster."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct

from agonize.errors import SetupError, Unavailable
from agonize.files import load_json, save_json
from agonize.install.installation import Installation

Gates = list[tuple[str, bool]]

_WANTED: msgspec.json.Decoder[Gates | None] = msgspec.json.Decoder(Gates | None)


class _Installed(Struct):
    gates: Gates = []
    installation: Installation | None = None  # None for the run's own
    failure: str = ""


class GateTurns:
    """Lets tests take turns with combinations of feature gates. One takes part while `folder` has its file NAME.pid.

    Each says which combination it wants. When nobody wants the installed one any more, the first in order is
    installed. A suite's tests come in that order, so each is installed once.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        self._name = name
        self._record = folder / "installed.json"

    def wait_for(self, changes: dict[str, bool], install: Callable[[], Installation]) -> Installation | None:
        """Return once these changes are installed, and keep them so until the next call or `leave`."""
        wanted = sorted(changes.items())
        while True:
            with FileLock(self._folder / "turns.lock"):
                save_json(self._folder / f"{self._name}.wants", wanted)
                installed, requests = self._installed(), self._requests()
                if installed.gates not in requests and wanted == min(requests):
                    installed = self._install(wanted, install)
            if installed.gates == wanted:
                if installed.failure:
                    raise Unavailable(installed.failure)
                return installed.installation
            time.sleep(0.1)

    @contextmanager
    def joined(self) -> Iterator["GateTurns"]:
        self.stand_aside()
        (self._folder / f"{self._name}.pid").touch()
        try:
            yield self
        finally:
            self.leave()

    def stand_aside(self) -> None:
        """Hold nobody up until the first call of `wait_for`, which may never come."""
        save_json(self._folder / f"{self._name}.wants", None)

    def leave(self) -> None:
        (self._folder / f"{self._name}.pid").unlink(missing_ok=True)

    def _install(self, gates: Gates, install: Callable[[], Installation]) -> _Installed:
        # If this process dies meanwhile, nobody may take the cluster for what it was.
        save_json(self._record, _Installed([("unfinished", True)]))
        try:
            installed = _Installed(gates, install())
        except SetupError as error:
            installed = _Installed(gates, failure=str(error))
        save_json(self._record, installed)
        return installed

    def _installed(self) -> _Installed:
        return load_json(self._record, _Installed) if self._record.exists() else _Installed()

    def _requests(self) -> list[Gates]:
        """A process that has not spoken yet may be about to want the run's own gates."""
        files = {
            self._folder / f"{self._name}.wants",
            *(pid.with_suffix(".wants") for pid in self._folder.glob("*.pid")),
        }
        requests = (_WANTED.decode(file.read_bytes()) if file.exists() else [] for file in files)
        return [each for each in requests if each is not None]


class PodBudget:
    """Shares out a number of Pods. Each is a lock file, so a crash gives its share back."""

    def __init__(self, folder: Path, size: int) -> None:
        self.size = size
        self._folder = folder

    @contextmanager
    def claim(self, pods: int) -> Iterator[None]:
        """Wait for a share. Even the smallest holds one Pod, so a claim on all of them runs alone."""
        with ExitStack() as held:
            # One gathers at a time: two could each hold half, and small claims could starve a large one.
            with FileLock(self._folder / "turnstile.lock"):
                for _ in itertools.islice(self._gather(held), min(max(pods, 1), self.size)):
                    pass
            yield

    def _gather(self, held: ExitStack) -> Iterator[None]:
        """Take one more Pod at each step."""
        others = [FileLock(self._folder / f"pod-{number}.lock") for number in range(self.size)]
        while True:
            for lock in list(others):
                try:
                    held.enter_context(lock.acquire(blocking=False))
                except Timeout:
                    continue
                others.remove(lock)
                yield
            time.sleep(0.05)
