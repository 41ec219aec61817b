"""Telling a file's format by its content, and saying what was not read of it."""

import io
import re
from collections.abc import Iterator
from typing import BinaryIO

from agonize.errors import BadInput
from agonize.report.words import counted
from agonize.triage.readers.cloud_logging import is_export, read_export
from agonize.triage.readers.decoding import Text
from agonize.triage.readers.junit.stream import read_junit
from agonize.triage.readers.logs import read_log
from agonize.triage.readers.own_runs import is_summary, read_summary
from agonize.triage.records import AttemptRecord, NoTests, Record, SourceRecord
from agonize.triage.signatures import is_unexplained

FORMATS = "Give a run's folder, JUnit XML, or a log with the output of `go test`, gotestsum or pytest."

_XML = re.compile(r"(?><!--.*?-->\s*)*+<(?:\?xml|!DOCTYPE (?!html)|test-?(?:suite|run|results)|assemblies)", re.DOTALL)


def read_text(text: str, name: str) -> Iterator[Record]:
    return read_stream(io.BytesIO(text.encode(errors="replace")), name)


def read_stream(stream: BinaryIO, name: str) -> Iterator[Record]:
    """The stream must be able to seek. A `SourceRecord` comes last."""
    text, source = Text(stream, name), SourceRecord(format="", digest="")
    start = text.head.lstrip()
    if start.startswith(("---", "insertId: ")) and "\ntextPayload: " in start:
        raise BadInput(f"{name} is Cloud Logging's YAML. Export it with --format=json.")
    read = read_summary if is_summary(start) else read_export if is_export(start) else read_log
    found, garbled, unexplained, example = False, False, 0, ""
    for record in read_junit(text, name, source) if _XML.match(start) else read(text.blocks(), name, source):
        found = True
        if not isinstance(record, SourceRecord) and record.reason:
            garbled |= "\ufffd" in record.reason
            if is_unexplained(record.reason):
                unexplained += 1
                example = example or (record.test if isinstance(record, AttemptRecord) else record.package)[:200]
        yield record
    source.digest, notes = text.digest, source.unread
    notes += text.unread
    if unexplained:
        notes.append(f"No reason was found for {counted(unexplained, 'failure')}, first in {example or 'a package'}.")
    if garbled:
        notes.append("A reason has bytes that are not UTF-8, which show as \ufffd.")
    if text.is_garbled:
        notes.append("It is binary in part, or UTF-16 without a byte order mark, or mixes encodings. Save it as UTF-8.")
    if not found:
        raise NoTests(" ".join([f"{name} holds no tests.", *(notes or [FORMATS])]))
    yield source
