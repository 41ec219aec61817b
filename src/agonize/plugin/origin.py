"""Finds the line of a test at which it failed."""

import inspect
import linecache
import traceback
from contextlib import suppress
from pathlib import Path

import pytest

from agonize.report.summary import Origin
from agonize.report.terminal import printable
from agonize.report.text import shown_path
from agonize.report.words import one_line

_MOST_SAID = 4


def origin_of(item: pytest.Item, error: BaseException) -> Origin:
    """The innermost line in the test's file or a conftest.py. A complaint of the checks leads there by its cause."""
    for raised in filter(None, (error, error.__cause__)):
        frames = traceback.extract_tb(raised.__traceback__)
        own = [each for each in frames if Path(each.filename) == item.path]
        if own := own or [each for each in frames if Path(each.filename).name == "conftest.py"]:
            file, line, code = Path(own[-1].filename), own[-1].lineno or 0, _code_of(own[-1])
            return Origin(shown_path(file), line, one_line(printable(code)), _first_lines(raised))
    return Origin(shown_path(item.path), _own_line(item), said=_first_lines(error))


def _code_of(frame: traceback.FrameSummary) -> str:
    """A line that ends in an open bracket says little without the rest."""
    first = frame.line or ""
    if not (first.endswith(("(", "[", "{")) and frame.lineno and frame.end_lineno):
        return first
    return " ".join(linecache.getline(frame.filename, n).strip() for n in range(frame.lineno, frame.end_lineno + 1))


def _first_lines(error: BaseException) -> list[str]:
    """The name of an assertion's error, or of one of ours, adds nothing to its message."""
    is_ours = type(error).__module__.startswith("agonize.")
    words = "".join(traceback.format_exception_only(error))
    if is_ours or isinstance(error, AssertionError | pytest.fail.Exception):
        words = words.partition(": ")[2] or words
    return [one_line(line) for line in printable(words).splitlines() if line.strip()][:_MOST_SAID]


def _own_line(item: pytest.Item) -> int:
    """That of its `def`, where pytest gives that of its first marker."""
    with suppress(AttributeError, OSError, TypeError, StopIteration):
        lines, first = inspect.getsourcelines(item.function)  # type: ignore[attr-defined]
        return next(number for number, line in enumerate(lines, first) if line.lstrip().startswith("def "))
    return (item.location[1] or 0) + 1
