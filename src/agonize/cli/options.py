"""Gives commands their options, mostly from the fields of `Settings`, and spells a call out again."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, TypeVar

import typer

from agonize.settings import OPTIONS

Command = TypeVar("Command", bound=Callable[..., None])

AsJson = Annotated[bool, typer.Option("--json", help="Print the verdict as JSON.")]


def with_settings(*names: str, beside: Sequence[Callable[..., None]] = ()) -> Callable[[Command], Command]:
    """Puts these options, and the parameters of those `beside` it, in place of a command's closing `**settings`."""

    def parameter(name: str) -> inspect.Parameter:
        declared = OPTIONS[name]
        kind: Any = list[str] if declared.repeatable else declared.type
        flag = typer.Option(f"--{name}", metavar=declared.option.metavar or None, help=declared.help)
        annotation = Annotated[kind | None, flag]
        return inspect.Parameter(declared.field, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)

    def extend(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        others = (one for each in beside for one in inspect.signature(each).parameters.values())
        every = (*own, *others, *map(parameter, names))
        vars(command)["__signature__"] = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in every])
        return command

    return extend


def text_option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(f"--{name}", metavar=metavar, help=help, show_default=False)


def words_of(call: typer.Context) -> Iterator[str]:
    """Those of a command that repeats it."""
    from agonize.install.helm_settings import only_harmless

    for parameter in call.command.params:
        value = call.params.get(parameter.name or "")
        if value is None or value is False or parameter.name in ("out", "keep_on_failure", "seed"):
            continue
        for each in value if isinstance(value, list | tuple) else [value]:
            if parameter.param_type_name == "argument":
                yield str(each)
            elif each is True:
                yield parameter.opts[0]
            else:
                yield f"{parameter.opts[0]}={only_harmless(each) if parameter.opts[0].endswith('-set') else each}"


def each_side(
    from_values: Annotated[list[str] | None, text_option("from-values", "FILE", "Over --values. Repeatable.")] = None,
    to_values: Annotated[list[str] | None, text_option("to-values", "FILE", "Over --values. Repeatable.")] = None,
    from_set: Annotated[list[str] | None, text_option("from-set", "KEY=VALUE", "Over --set. Repeatable.")] = None,
    to_set: Annotated[list[str] | None, text_option("to-set", "KEY=VALUE", "Over --set. Repeatable.")] = None,
    from_gates: Annotated[list[str] | None, text_option("from-gates", "A=true,B=false", "Over --gates.")] = None,
    to_gates: Annotated[list[str] | None, text_option("to-gates", "A=true,B=false", "Over --gates.")] = None,
) -> None:
    """The options of a command that has two builds."""
