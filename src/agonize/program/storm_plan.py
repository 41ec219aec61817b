"""A storm's plan as data: drawn from a seed, saved, edited by hand and replayed."""

import json
import math
from pathlib import Path
from random import Random
from typing import Annotated, Self

import msgspec
from msgspec import Meta, Struct

from agonize.errors import BadInput
from agonize.faults.base import FAULT_KINDS, FaultKind
from agonize.load.arrivals import seconds_in
from agonize.program.file import read_edited
from agonize.program.steps.base import Place, Seconds, Step
from agonize.program.steps.faults import Inject, Undo, require_kind
from agonize.program.steps.timing import Pause
from agonize.settings import Settings

FORMAT = 1
MAX_SECONDS = 86_400  # of a drawn plan, whose file so stays well under the size limit

_HEAVY_SECONDS = 15
_LIGHT_ODDS = 3


class StormStep(Struct, frozen=True, forbid_unknown_fields=True):
    fault: str
    pause: Seconds  # before it
    hold: Seconds  # until it is undone
    pick: Place

    def __post_init__(self) -> None:
        require_kind(self.fault)
        if self.hold and not self.kind.fault.lasts:
            raise ValueError(f"{self.fault} is over at once, so its hold must be 0")

    @property
    def kind(self) -> FaultKind:
        return FAULT_KINDS[self.fault]

    @property
    def seconds(self) -> float:
        return self.pause + self.hold + (_HEAVY_SECONDS if self.kind.aim.heavy else 0)

    def as_steps(self) -> list[Step]:
        return [Pause(self.pause), Inject(self.fault, pick=self.pick), Pause(self.hold), Undo()]


class StormPlan(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Annotated[int, Meta(ge=1)] = FORMAT
    seed: str
    steps: list[StormStep]

    def __post_init__(self) -> None:
        if not self.steps:
            raise ValueError("it has no steps")

    @property
    def seconds(self) -> float:
        """Its nominal length. Proving and healing each fault takes what it takes."""
        return math.fsum(step.seconds for step in self.steps)

    @classmethod
    def draw(cls, seed: str, seconds: float) -> Self:
        if not 0 <= seconds <= MAX_SECONDS:
            raise BadInput(f"A storm cannot last {seconds:g} s. Give from 0 to {MAX_SECONDS:,} s.")
        kinds = (FAULT_KINDS[name] for name in storm_kinds())
        lots = [kind for kind in kinds for _ in range(1 if kind.aim.heavy else _LIGHT_ODDS)]
        last_lots = [kind for kind in lots if not kind.aim.heavy]
        # Of all its methods, Python promises only that `random` gives the same in every version.
        chance = Random(seed).random
        steps: list[StormStep] = []
        left = seconds
        while left > 0 or not steps:
            fitting = lots if left > _HEAVY_SECONDS else last_lots
            drawn = fitting[int(chance() * len(fitting))]
            pause, hold, pick = round(1 + 3 * chance(), 1), round(2 + 6 * chance(), 1), int(1000 * chance()) / 1000
            steps.append(StormStep(drawn.name, pause, hold if drawn.fault.lasts else 0.0, pick))
            left -= steps[-1].seconds
        return cls(seed=seed, steps=steps)

    @classmethod
    def read(cls, path: Path) -> Self:
        return read_edited(path, "plan", cls, FORMAT, "Give --storm-plan a plan in JSON.")

    def write(self, path: Path) -> None:
        steps = ",\n".join(f"    {json.dumps(msgspec.structs.asdict(step))}" for step in self.steps)
        head = f'  "format": {self.format},\n  "seed": {json.dumps(self.seed)},'
        path.write_text(f'{{\n{head}\n  "steps": [\n{steps}\n  ]\n}}\n', encoding="utf-8")


def storm_kinds() -> list[str]:
    drawn = (kind for kind in FAULT_KINDS.values() if kind.order)
    return [kind.name for kind in sorted(drawn, key=lambda kind: kind.order or 0)]


def replayed_plan(settings: Settings) -> StormPlan | None:
    """It also checks the length of the storms that are drawn."""
    if "storm" in settings.given and settings.storm_plan:
        raise BadInput("A saved plan has its own length. Give --storm or --storm-plan, not both.")
    drawn_plan(settings, "")
    return StormPlan.read(Path(settings.storm_plan)) if settings.storm_plan else None


def drawn_plan(settings: Settings, seed: str) -> StormPlan:
    try:
        return StormPlan.draw(seed, seconds_in(settings.storm.strip()))
    except (ValueError, BadInput) as error:
        raise BadInput(f"--storm: {str(error).rstrip('.')}.") from None
