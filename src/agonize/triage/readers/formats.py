"""Test results from a run folder, JUnit XML or a log, told apart by their content. A `SourceRecord` comes last."""

import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from agonize.errors import BadInput
from agonize.triage.readers.decoding import Text
from agonize.triage.readers.junit.stream import read_junit
from agonize.triage.readers.logs import read_log
from agonize.triage.readers.own_runs import is_summary, read_killed_run, read_summary
from agonize.triage.records import NoTests, Record, SourceRecord

_XML = re.compile(r"(?><!--.*?-->\s*)*+<(?:\?xml|!DOCTYPE (?!html)|testsuite)", re.DOTALL)
_FORMATS = "Give a run's folder, JUnit XML, or a log with the output of `go test` or gotestsum."


def read_path(path: Path) -> Iterator[Record]:
    try:
        if path.is_dir() and not (path / "summary.json").exists():
            yield from read_killed_run(path)
            return
        with (path / "summary.json" if path.is_dir() else path).open("rb") as stream:
            yield from read_stream(stream, str(path))
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def read_text(text: str, name: str) -> Iterator[Record]:
    return read_stream(io.BytesIO(text.encode(errors="ignore")), name)


def read_stream(stream: BinaryIO, name: str) -> Iterator[Record]:
    text = Text(stream, name)
    blocks = text.blocks()
    head = next((block for block in blocks if block.strip()), "")
    start = head.lstrip()
    read = read_junit if _XML.match(start) else read_summary if is_summary(start) else read_log
    source = SourceRecord(format="", digest="")
    found = False
    for record in read(chain([head], blocks), name, source):
        found = True
        yield record
    source.digest = text.digest
    source.unread += text.unread
    if not found:
        raise NoTests(" ".join([f"{name} holds no tests.", *(source.unread or [_FORMATS])]))
    yield source
