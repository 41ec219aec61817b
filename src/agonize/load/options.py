"""The settings that stress tests use, checked before a cluster starts."""

import hashlib
import tempfile
from pathlib import Path

from msgspec import Struct

from agonize.agones.settings import Settings
from agonize.agones.shipped import FIXTURES
from agonize.cluster.errors import BadInput
from agonize.cluster.processors import usable_cores
from agonize.load.arrivals import MAX_SECONDS, Arrivals
from agonize.load.endpoints import host_and_port
from agonize.load.profiles import seconds_in

DEFAULT_LEVEL = 2
SERVERS_PER_LEVEL = 100


class StressOptions(Struct, frozen=True):
    level: int
    soak: float
    profile: str
    workers: int
    remote_workers: int
    allocator: str | None
    perf_output: str | None

    @property
    def servers(self) -> int:
        return SERVERS_PER_LEVEL * self.level

    @classmethod
    def of(cls, settings: Settings) -> "StressOptions":
        profile = settings.load_profile or str(FIXTURES / "load/evening.txt")
        try:
            Arrivals.from_file(profile)
            if settings.allocator:
                host_and_port(settings.allocator)
            if not 0 < (soak := _soak_seconds(settings.soak or "30s")) <= MAX_SECONDS:
                raise ValueError(f"--soak takes over 0 s and up to {MAX_SECONDS // 3600}h.")
        except ValueError as error:
            raise BadInput(str(error)) from None
        remote = settings.remote_workers or 0
        if (remote or settings.allocator) and settings.cluster != "existing":
            raise BadInput("--remote-workers and --allocator go only with --cluster existing.")
        workers = settings.load_workers or (0 if remote else 1)
        return cls(
            settings.level or DEFAULT_LEVEL, soak, profile, workers, remote, settings.allocator, settings.perf_output
        )

    def conditions(self) -> dict[str, int | str]:
        """What a baseline must share with a run, as far as that is known before there is a cluster."""
        return {
            "cores": usable_cores(),
            "level": self.level,
            "load-workers": self.workers + self.remote_workers,
            "load-profile": hashlib.sha256(repr(Arrivals.from_file(self.profile)).encode()).hexdigest()[:8],
            "soak": f"{self.soak:g}s",
        }

    def prepare_folder(self) -> None:
        if self.perf_output:
            try:
                Path(self.perf_output).mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=self.perf_output).close()
            except OSError as error:
                raise BadInput(f"Cannot write to --perf-output {self.perf_output}: {error.strerror}.") from None


def _soak_seconds(text: str) -> float:
    try:
        return seconds_in(text.strip())
    except ValueError as error:
        raise ValueError(f"--soak: {error}.") from None
