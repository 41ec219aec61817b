"""A storm's plan as data: drawn from a seed, saved, edited by hand and replayed."""

import json
import math
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from random import Random
from typing import Annotated, Self

import msgspec
from msgspec import Meta, Struct

from agonize.errors import BadInput
from agonize.load.profiles import seconds_in
from agonize.settings import Settings

FORMAT = 1
SIZE_LIMIT = 16 * 2**20
MAX_SECONDS = 86_400  # of a drawn plan, whose file so stays well under the size limit

KINDS = (
    "kill-sidecar",
    "pause-sidecar",
    "partition-sidecar",
    "kill-game",
    "delete-game-pod",
    "force-delete-game-pod",
    "kill-controller",
    "pause-controller",
    "partition-controller",
    "delete-controller",
    "kill-extensions",
    "partition-extensions",
    "kill-allocator",
    "pause-allocator",
    "partition-allocator",
    "delete-allocator",
    "stress-controller",
    "quota",
    "restart-node",
    "pause-node",
    "drain-node",
    "restart-api-server",
)

_NOT_HELD = ("kill-", "delete-", "force-", "restart-")
# A cluster takes long to get over these, so a storm has fewer of them and allows time for each.
_HEAVY = ("restart-node", "pause-node", "drain-node", "restart-api-server")
_HEAVY_SECONDS = 15
_LIGHT_ODDS = 3

_Seconds = Annotated[float, Meta(ge=0, le=600)]


class StormStep(Struct, frozen=True, forbid_unknown_fields=True):
    fault: str
    pause: _Seconds  # before it
    hold: _Seconds  # until it is undone
    pick: Annotated[float, Meta(ge=0, lt=1)]  # chooses among the sorted candidates, whose names differ in every run

    def __post_init__(self) -> None:
        if self.fault not in KINDS:
            raise ValueError(_no_such(self.fault))
        if self.hold and self.fault.startswith(_NOT_HELD):
            raise ValueError(f"{self.fault} is over at once, so its hold must be 0")

    @property
    def seconds(self) -> float:
        return self.pause + self.hold + (_HEAVY_SECONDS if self.fault in _HEAVY else 0)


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
    def draw(cls, seed: str, seconds: float, kinds: Sequence[str] = KINDS) -> Self:
        if not 0 <= seconds <= MAX_SECONDS:
            raise BadInput(f"A storm cannot last {seconds:g} s. Give from 0 to {MAX_SECONDS:,} s.")
        if not kinds:
            raise BadInput("A storm needs at least one kind of fault.")
        for kind in kinds:
            if kind not in KINDS:
                raise BadInput(f"Cannot plan a storm: {_no_such(kind)}.")
        lots = [kind for kind in KINDS if kind in kinds for _ in range(1 if kind in _HEAVY else _LIGHT_ODDS)]
        last_lots = [kind for kind in lots if kind not in _HEAVY] or lots
        # Of all its methods, Python promises only that `random` gives the same in every version.
        chance = Random(seed).random
        steps: list[StormStep] = []
        left = seconds
        while left > 0 or not steps:
            fitting = lots if left > _HEAVY_SECONDS else last_lots
            fault = fitting[int(chance() * len(fitting))]
            pause, hold, pick = round(1 + 3 * chance(), 1), round(2 + 6 * chance(), 1), int(1000 * chance()) / 1000
            steps.append(StormStep(fault, pause, 0.0 if fault.startswith(_NOT_HELD) else hold, pick))
            left -= steps[-1].seconds
        return cls(seed=seed, steps=steps)

    @classmethod
    def read(cls, path: Path) -> Self:
        data = _json_in(path)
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


def _no_such(fault: str) -> str:
    shown = fault[:60]
    close = get_close_matches(shown.lower(), KINDS, n=1)
    advice = f"did you mean {close[0]}?" if close else f"the faults are {', '.join(KINDS)}"
    return f"there is no fault {shown!r} ({advice})"


def _json_in(path: Path) -> object:
    try:
        with path.open("rb") as file:
            content = file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise BadInput(f"Cannot read the plan {path}: {error.strerror}.") from None
    if len(content) > SIZE_LIMIT:
        raise BadInput(f"The plan {path} is over the limit of {SIZE_LIMIT >> 20} MiB.")
    try:
        # Not msgspec, which tells somebody who edits by hand a byte's offset and not a line.
        return json.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise BadInput(f"The plan {path} is not UTF-8 text. Save it as that.") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The plan {path} is not JSON: {error}.") from None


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
