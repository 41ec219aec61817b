"""Gives commands their options from the fields of `Settings`."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from agonize.settings import OPTIONS

Command = TypeVar("Command", bound=Callable[..., None])

AsJson = Annotated[bool, typer.Option("--json", help="Print the verdict as JSON.")]


def with_settings(*names: str, beside: Callable[..., None] = lambda: None) -> Callable[[Command], Command]:
    """Puts these options, and the parameters of `beside`, in place of a command's closing `**settings`."""

    def parameter(name: str) -> inspect.Parameter:
        declared = OPTIONS[name]
        kind: Any = list[str] if declared.repeatable else declared.type
        flag = typer.Option(f"--{name}", metavar=declared.option.metavar or None, help=declared.help)
        annotation = Annotated[kind | None, flag]
        return inspect.Parameter(declared.field, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)

    def extend(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        every = (*own, *inspect.signature(beside).parameters.values(), *map(parameter, names))
        vars(command)["__signature__"] = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in every])
        return command

    return extend
