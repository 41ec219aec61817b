"""Expressions of scenario code. One object is both run and printed, so a written test does what its trial did."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

WIDTH = 120
_INDENT = " " * 4


class _Arguments(NamedTuple):
    positional: tuple[object, ...]
    named: Mapping[str, object]


class _Item(NamedTuple):
    key: int | str


@dataclass(frozen=True)
class Code:
    """`Code("fleet").scale(2)` stands for that expression. Arguments are JSON values, which may hold more code."""

    _root: Any  # the name of a variable, or a class or function of `agonize.faults`
    _tail: tuple[str | _Arguments | _Item, ...] = ()

    def __getattr__(self, name: str) -> "Code":
        if name.startswith("_"):
            raise AttributeError(name)
        return Code(self._root, (*self._tail, name))

    def __call__(self, *positional: object, **named: object) -> "Code":
        return Code(self._root, (*self._tail, _Arguments(positional, named)))

    def __getitem__(self, key: int | str) -> "Code":
        return Code(self._root, (*self._tail, _Item(key)))


@dataclass(frozen=True)
class Deferred:
    """A lambda with no parameters."""

    body: Code


def with_argument(call: Code, **named: object) -> Code:
    *rest, last = call._tail
    assert isinstance(last, _Arguments)
    return Code(call._root, (*rest, last._replace(named={**last.named, **named})))


def chained(first: Code, then: Code) -> Code:
    """`then`, with `first` in place of the variable that it begins with."""
    return replace(first, _tail=first._tail + then._tail)


def value_of(thing: object, variables: Mapping[str, Any]) -> Any:
    match thing:
        case Code():
            value = variables[thing._root] if isinstance(thing._root, str) else thing._root
            for part in thing._tail:
                if isinstance(part, _Arguments):
                    value = value(*value_of(part.positional, variables), **value_of(part.named, variables))
                else:
                    value = value[part.key] if isinstance(part, _Item) else getattr(value, part)
            return value
        case Deferred(body):
            return lambda: value_of(body, variables)
        case dict():
            return {key: value_of(each, variables) for key, each in thing.items()}
        case list() | tuple():
            return type(thing)(value_of(each, variables) for each in thing)
    return thing


def roots_of(thing: object) -> Iterator[Any]:
    """The names of the variables, and the classes and functions, that it uses."""
    match thing:
        case Code():
            yield thing._root
            yield from roots_of([each for each in thing._tail if isinstance(each, _Arguments)])
        case Deferred(body):
            yield from roots_of(body)
        case dict():
            yield from roots_of(list(thing.values()))
        case list() | tuple():
            for each in thing:
                yield from roots_of(each)


def text_of(thing: object, indent: str = "", before: str = "") -> str:
    """As lines of Python that start with `indent` and `before`. What is too wide is broken at its largest brackets."""
    pieces = list(_pieces(thing))
    line = indent + before + "".join(map(_flat, pieces))
    brackets = [each for each in pieces if isinstance(each, _Brackets) and each.items]
    if len(line) < WIDTH or not brackets:
        return line
    widest = max(brackets, key=lambda each: len(_flat(each)))
    place = next(place for place, each in enumerate(pieces) if each is widest)
    head, tail = "".join(map(_flat, pieces[:place])), "".join(map(_flat, pieces[place + 1 :]))
    items = (text_of(value, indent + _INDENT, label) + "," for label, value in widest.items)
    return "\n".join([indent + before + head + widest.pair[0], *items, indent + widest.pair[1] + tail])


class _Brackets(NamedTuple):
    pair: str
    items: list[tuple[str, object]]  # what comes before each value, and the value


def _pieces(thing: object) -> Iterator[str | _Brackets]:
    match thing:
        case Code():
            yield thing._root if isinstance(thing._root, str) else thing._root.__name__
            yield from map(_piece_of_tail, thing._tail)
        case Deferred(body):
            yield "lambda: "
            yield from _pieces(body)
        case dict():
            yield _Brackets("{}", [(f"{_literal(key)}: ", each) for key, each in thing.items()])
        case list() | tuple():
            yield _Brackets("[]" if isinstance(thing, list) else "()", [("", each) for each in thing])
        case _:
            yield _literal(thing)


def _piece_of_tail(part: str | _Arguments | _Item) -> str | _Brackets:
    if isinstance(part, _Arguments):
        named = ((f"{name}=", each) for name, each in part.named.items())
        return _Brackets("()", [*(("", each) for each in part.positional), *named])
    return f"[{_literal(part.key)}]" if isinstance(part, _Item) else f".{part}"


def _flat(piece: str | _Brackets) -> str:
    if isinstance(piece, str):
        return piece
    items = (label + "".join(map(_flat, _pieces(value))) for label, value in piece.items)
    return piece.pair[0] + ", ".join(items) + piece.pair[1]


def _literal(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if not isinstance(value, str):
        return repr(value)
    if len(value) > 20 and len(set(value)) == 1:
        return f"{_literal(value[0])} * {len(value)}"
    return ascii(value) if '"' in value or "'" in value else f'"{ascii(value)[1:-1]}"'
