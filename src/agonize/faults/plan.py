"""A storm's plan as data: drawn from a seed, saved, edited by hand and replayed."""

import json
import math
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from pathlib import Path
from random import Random
from typing import Annotated, Self

import msgspec
from msgspec import Meta, Struct

from agonize.errors import BadInput
from agonize.faults.base import STORM_KINDS, Fault, StormKind
from agonize.files import reading
from agonize.load.arrivals import seconds_in
from agonize.scenario.fleet import Fleet
from agonize.settings import Settings

FORMAT = 1
SIZE_LIMIT = 16 * 2**20
MAX_SECONDS = 86_400  # of a drawn plan, whose file so stays well under the size limit

_HEAVY_SECONDS = 15
_LIGHT_ODDS = 3

_Seconds = Annotated[float, Meta(ge=0, le=600)]


class StormStep(Struct, frozen=True, forbid_unknown_fields=True):
    fault: str
    pause: _Seconds  # before it
    hold: _Seconds  # until it is undone
    pick: Annotated[float, Meta(ge=0, lt=1)]  # chooses among the sorted candidates, whose names differ in every run

    def __post_init__(self) -> None:
        if self.fault not in STORM_KINDS:
            raise ValueError(_no_such(self.fault))
        if self.hold and not self.kind.fault.lasts:
            raise ValueError(f"{self.fault} is over at once, so its hold must be 0")

    @property
    def kind(self) -> StormKind:
        return STORM_KINDS[self.fault]

    @property
    def seconds(self) -> float:
        return self.pause + self.hold + (_HEAVY_SECONDS if self.kind.aim.heavy else 0)

    def make_fault(self, fleet: Fleet, nodes: Sequence[str]) -> Fault:
        kind, arguments = self.kind, []
        if kind.aim.candidates:
            candidates = kind.aim.candidates(fleet, nodes)
            arguments = [candidates[int(self.pick * len(candidates))]]
        return kind.fault(*arguments, **kind.options)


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
    def draw(cls, seed: str, seconds: float, kinds: Collection[str] = STORM_KINDS) -> Self:
        if not 0 <= seconds <= MAX_SECONDS:
            raise BadInput(f"A storm cannot last {seconds:g} s. Give from 0 to {MAX_SECONDS:,} s.")
        if not kinds:
            raise BadInput("A storm needs at least one kind of fault.")
        for kind in kinds:
            if kind not in STORM_KINDS:
                raise BadInput(f"Cannot plan a storm: {_no_such(kind)}.")
        lots = [kind for kind in _in_order(kinds) for _ in range(1 if kind.aim.heavy else _LIGHT_ODDS)]
        last_lots = [kind for kind in lots if not kind.aim.heavy] or lots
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
        with reading(path, "the plan", SIZE_LIMIT, "Give --storm-plan a plan in JSON.", may_be_pipe=True) as content:
            # Not msgspec, which tells somebody who edits by hand a byte's offset and not a line.
            data = json.loads(content.decode("utf-8-sig"))
        # First, since a newer format may have any fields.
        if isinstance(data, dict) and isinstance(found := data.get("format"), int) and found > FORMAT:
            raise BadInput(f"The plan {path} has format {found}, and this version reads {FORMAT}. Upgrade agonize.")
        try:
            return msgspec.convert(data, cls)
        except (msgspec.ValidationError, UnicodeError) as error:  # JSON can spell half a character
            raise BadInput(f"The plan {path} is not valid: {str(error)[:800]}.") from None

    def write(self, path: Path) -> None:
        steps = ",\n".join(f"    {json.dumps(msgspec.structs.asdict(step))}" for step in self.steps)
        head = f'  "format": {self.format},\n  "seed": {json.dumps(self.seed)},'
        path.write_text(f'{{\n{head}\n  "steps": [\n{steps}\n  ]\n}}\n', encoding="utf-8")


def _in_order(names: Collection[str]) -> list[StormKind]:
    return sorted((STORM_KINDS[name] for name in set(names)), key=lambda kind: (kind.order, kind.name))


def _no_such(fault: str) -> str:
    shown, names = fault[:60], [kind.name for kind in _in_order(STORM_KINDS)]
    close = get_close_matches(shown.lower(), names, n=1)
    advice = f"did you mean {close[0]}?" if close else f"the faults are {', '.join(names)}"
    return f"there is no fault {shown!r} ({advice})"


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
