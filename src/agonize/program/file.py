"""A program, and the file that it is saved in."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from agonize.errors import BadInput
from agonize.files import reading
from agonize.program.steps.base import Step
from agonize.program.steps.faults import Inject, Undo
from agonize.program.steps.objects import CreateAutoscaler, CreateFleet, CreateQuota, CreateServer
from agonize.program.steps.timing import AnyAction, Pause, Together, Wait, taken_apart

FORMAT = 1
SIZE_LIMIT = 16 * 2**20
MOST_STEPS = 1000

AnyStep = (
    AnyAction | CreateAutoscaler | CreateFleet | CreateQuota | CreateServer | Inject | Pause | Together | Undo | Wait
)
T = TypeVar("T")


class Program(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Annotated[int, Meta(ge=1)] = FORMAT
    gates: dict[
        Annotated[str, Meta(pattern=r"\A[A-Za-z][A-Za-z0-9]*\Z")], bool
    ] = {}  # where they differ from the run's
    simulated: bool = False
    steps: Annotated[list[AnyStep], Meta(min_length=1, max_length=MOST_STEPS)]
    # In a corpus: the part of Agones that it was drawn for, and what its history was the first to show.
    area: str = ""
    showed: list[str] = []

    @property
    def digest(self) -> str:
        """Of what it does, under whichever gates."""
        return hashlib.sha256(msgspec.json.encode([self.simulated, self.steps], order="sorted")).hexdigest()[:12]

    def every_step(self) -> Iterator[Step]:
        return taken_apart(self.steps)

    def encoded(self) -> bytes:
        """A step to a line."""
        fields = {name: value for name, value in msgspec.to_builtins(self).items() if value}
        lines = [
            f'  "{name}": {_listed(value) if isinstance(value, list) else json.dumps(value)}'
            for name, value in fields.items()
        ]
        return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def read_program(path: Path, advice: str) -> Program:
    return read_edited(path, "program", Program, FORMAT, advice)


def read_edited(path: Path, title: str, kind: type[T], newest: int, advice: str) -> T:
    """A versioned file that people edit by hand."""
    with reading(path, f"the {title}", SIZE_LIMIT, advice, may_be_pipe=True) as content:
        # Not msgspec, which tells a byte's offset and not a line.
        data = json.loads(content.decode("utf-8-sig"), parse_float=_finite, parse_constant=_finite)
        # First, since a newer format may have any fields.
        if isinstance(data, dict) and isinstance(found := data.get("format"), int) and found > newest:
            raise BadInput(f"The {title} {path} has format {found}, and this version reads {newest}. Upgrade agonize.")
        try:
            msgspec.json.encode(data)  # JSON can spell half a character
            return msgspec.convert(data, kind)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise BadInput(f"The {title} {path} is not valid: {str(error)[:800]}.") from None


def _finite(text: str) -> float:
    if not -1e308 < (number := float(text)) < 1e308:
        raise ValueError(f"{text[:40]} is not a finite number")
    return number


def _listed(items: list[Any]) -> str:
    return "[\n" + ",\n".join(f"    {json.dumps(each)}" for each in items) + "\n  ]"
