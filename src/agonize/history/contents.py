"""Tells from a file's content, whatever its name, whether it is a recording or may be one."""

import itertools
import re
from contextlib import closing
from pathlib import Path
from typing import Literal

from agonize.history.lines import CutOff, numbered_lines

Content = Literal[
    "history",
    "kubectl",
    "objects",  # of Kubernetes, with no watch events around them
    "empty",
    "document",  # in a format that no recording has
    "binary",  # anything else that is not text in UTF-8, such as an archive or UTF-16
    "stub",  # cut off too soon to tell
    "json",
    "text",
]

_FIRST_LINES = 4
_HEADER = re.compile(rb'\s*\{.*"type"\s*:\s*"history"')
_WATCH_EVENT = re.compile(
    rb'\s*\{(\s*"object"\s*:\s*\{|(?=.*"object"\s*:\s*\{).*"type"\s*:\s*"(ADDED|MODIFIED|DELETED|BOOKMARK|ERROR)")',
    re.DOTALL,
)
_OBJECT = re.compile(rb'\s*\{\s*"apiVersion"\s*:')
_DOCUMENT = re.compile(
    rb"""
      (?i: <!doctype\ html | <\?xml | <svg ) | \x89PNG | \xff\xd8\xff | GIF8 | %PDF-
    | \ *\d+\.\d{3}\ s\ \   # a timeline
    | SQLite\ format\ 3  # triage's store
    | \x00\x00\x00\x01Bud1  # macOS's .DS_Store
    """,
    re.VERBOSE,
)
_OPENINGS: dict[Content, re.Pattern[bytes]] = {
    "kubectl": _WATCH_EVENT,
    "history": _HEADER,
    "objects": _OBJECT,
    "document": _DOCUMENT,
}
_NOT_TEXT = re.compile(rb"[\x00-\x06\x0e-\x19]")
_TRACE = re.compile(
    rb"""
      resourceVersion\\*["']?\s*:  # a stored object, in JSON or YAML
    | "type\\*"\s*:\s*\\*"(ADDED|MODIFIED|DELETED|history|synced|invoke|complete|sdk|panic|end)\\*"
    | ^(EVENT|NAMESPACE|NAME|LAST\ SEEN)\ {3,}[A-Z] | ^(ADDED|MODIFIED|DELETED)\ {3}  # kubectl's tables
    | ^(error:|Error\ from\ server|Unable\ to\ connect|The\ connection\ to\ the\ server)  # and its failures
    """,
    re.VERBOSE,
)


def content_of(file: Path) -> Content:
    """A guess from the first lines. The reader that it chooses has the last word."""
    start = []
    try:
        with closing(numbered_lines(file)) as lines:
            for _, line in itertools.islice(lines, _FIRST_LINES):
                start.append(line)
    except CutOff:
        if not start:
            return "stub"
    if not start:
        return "empty"
    text = b"".join(start)
    if content := next((content for content, opening in _OPENINGS.items() if opening.match(text)), None):
        return content
    if _NOT_TEXT.search(start[0]):
        return "binary"
    if text.lstrip().startswith(b"{") and b"}" not in text and len(start) < _FIRST_LINES:
        return "stub"
    return "json" if text.lstrip().startswith((b"{", b"[")) else "text"


def first_trace(file: Path) -> int | None:
    """The first line that may be part of a recording in any form, if there is one."""
    with closing(numbered_lines(file)) as lines:
        try:
            return next((number for number, line in lines if _TRACE.search(line) or _NOT_TEXT.search(line)), None)
        except CutOff as cut:
            return cut.line
