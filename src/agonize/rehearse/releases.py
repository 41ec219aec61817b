"""The two ends of an upgrade."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from agonize.agones.settings import Settings


@dataclass(frozen=True)
class Release:
    """An Agones to install, as `--agones`, `--values`, `--set` and `--gates` give one. What is None is the run's."""

    agones: str | Path | None = None
    values: Sequence[str | Path] | None = None
    set: Sequence[str] | None = None
    gates: str | None = None


def settings_for(release: Release, run: Settings) -> Settings:
    return msgspec.structs.replace(
        run,
        agones=run.agones if release.agones is None else str(release.agones),
        values=run.values if release.values is None else tuple(map(str, release.values)),
        set=run.set if release.set is None else tuple(release.set),
        gates=run.gates if release.gates is None else (release.gates,),
    )
