"""What a step is."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from agonize.program.code import Code
from agonize.program.scope import Scope

Position = Annotated[int, Meta(ge=0)]  # 0 is the newest object of its kind
Place = Annotated[float, Meta(ge=0, lt=1)]  # among those whose names and number differ in every run
Seconds = Annotated[float, Meta(ge=0, le=600)]


class Statement(NamedTuple):
    code: Code
    binds: str = ""  # the variable that gets its value
    waits: bool = False  # it is a call that takes a `timeout`


class Step(Struct, frozen=True, tag_field="do", forbid_unknown_fields=True, omit_defaults=True):
    def statements(self, scope: Scope) -> Iterator[Statement]:
        """Each is run before the next is asked for, and one that fails ends the step."""
        raise NotImplementedError

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Action(Step, frozen=True):
    """A step that is one expression, and so can run at the same moment as others."""

    def expression(self, scope: Scope) -> Code:
        raise NotImplementedError

    def statements(self, scope: Scope) -> Iterator[Statement]:
        yield Statement(self.expression(scope))


def given(**arguments: object) -> dict[str, object]:
    """Those that are not empty."""
    return {name: value for name, value in arguments.items() if value}
