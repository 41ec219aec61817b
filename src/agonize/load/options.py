"""What the settings mean for stress tests. They are checked before a cluster starts."""

import hashlib
import tempfile
from pathlib import Path

from agonize.cluster.processors import usable_cores
from agonize.errors import BadInput
from agonize.load.arrivals import MAX_SECONDS, Arrivals, seconds_in
from agonize.load.endpoints import host_and_port
from agonize.settings import Settings
from agonize.shipped import FIXTURES

SERVERS_PER_LEVEL = 100


def servers_of(settings: Settings) -> int:
    return SERVERS_PER_LEVEL * settings.level


def profile_of(settings: Settings) -> Arrivals:
    return Arrivals.from_file(settings.load_profile or FIXTURES / "load/evening.txt")


def local_workers(settings: Settings) -> int:
    return 0 if settings.remote_workers and "load-workers" not in settings.given else settings.load_workers


def soak_seconds(settings: Settings) -> float:
    try:
        seconds = seconds_in(settings.soak.strip())
    except ValueError as error:
        raise BadInput(f"--soak: {error}.") from None
    if not 0 < seconds <= MAX_SECONDS:
        raise BadInput(f"--soak takes over 0 s and up to {MAX_SECONDS // 3600}h.")
    return seconds


def stress_conditions(settings: Settings) -> dict[str, int | str]:
    """What a baseline must share with a run, as far as that is known before there is a cluster."""
    profile = profile_of(settings)
    if settings.allocator:
        host_and_port(settings.allocator)
    if (settings.remote_workers or settings.allocator) and settings.cluster != "existing":
        raise BadInput("--remote-workers and --allocator go only with --cluster existing.")
    return {
        "cores": usable_cores(),
        "level": settings.level,
        "load-workers": local_workers(settings) + settings.remote_workers,
        "load-profile": hashlib.sha256(repr(profile).encode()).hexdigest()[:8],
        "soak": f"{soak_seconds(settings):g}s",
    }


def prepare_perf_output(settings: Settings) -> None:
    if settings.perf_output:
        try:
            Path(settings.perf_output).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=settings.perf_output).close()
        except OSError as error:
            raise BadInput(f"Cannot write to --perf-output {settings.perf_output}: {error.strerror}.") from None
