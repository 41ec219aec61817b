"""What was played, as the body of a test."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from agonize.cluster.kube import ApiError
from agonize.program.code import chained, roots_of, text_of, with_argument
from agonize.program.player import Played
from agonize.scenario.workspace import Refused, WaitFailed

_INDENT = " " * 4


def lines_of(played: Sequence[Played], patience: float) -> Iterator[str]:
    """A statement that failed is allowed to. A wait that failed is given `patience`, as it was then."""
    entries = _joined([each for each in played if not each.error or tolerance_for(each.error)])
    for place, entry in enumerate(entries):
        code, name, waits = entry.statement
        is_used = any(name in roots_of(later.statement.code) for later in entries[place + 1 :])
        if entry.error:
            yield f"{_INDENT}with suppress({tolerance_for(entry.error)}):"
            yield text_of(with_argument(code, timeout=patience) if waits else code, _INDENT * 2)
        else:
            yield text_of(code, _INDENT, f"{name} = " * is_used)


def tolerance_for(error: BaseException) -> str:
    """The public name of its class. After any other error nothing was sent, or it was not the test's doing."""
    return next((kind.__name__ for kind in (Refused, WaitFailed, ApiError) if isinstance(error, kind)), "")


def _joined(played: list[Played]) -> list[Played]:
    """A wait for what was just made reads best on the same line."""
    joined: list[Played] = []
    for entry in played:
        last = joined[-1] if joined else None
        follows = last and last.step == entry.step and last.statement.binds == next(roots_of(entry.statement.code))
        if last and follows and entry.statement.waits and not entry.error:
            code = chained(last.statement.code, entry.statement.code)
            joined[-1] = replace(last, statement=last.statement._replace(code=code))
        else:
            joined.append(entry)
    return joined
