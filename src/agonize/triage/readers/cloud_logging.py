"""The entries that Cloud Logging exports as JSON, as it does a build's, put back in order as the lines of a log."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing

from agonize.errors import BadInput
from agonize.triage.readers.decoding import LINE_LIMIT, clean, moment
from agonize.triage.readers.logs import read_log
from agonize.triage.records import Record, SourceRecord

_BETWEEN = re.compile(r"[\s,\[\]]*+")


def is_export(head: str) -> bool:
    return bool(re.match(r'(?:\[\s*)?\{\s*"', head)) and '"textPayload"' in head


def read_export(blocks: Iterable[str], name: str, source: SourceRecord) -> Iterator[Record]:
    # gcloud lists the newest first. A database with no name is a temporary file, so sorting takes no memory.
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE entries (resource, time, fraction, id, text)")
        database.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", _entries(blocks, name, source))
        (builds,) = database.execute("SELECT count(DISTINCT resource) FROM entries WHERE resource LIKE '%build_id%'")
        if builds[0] > 1:
            raise BadInput(f"{name} holds {builds[0]:,} builds, which are not one run. Export each by its build_id.")
        rows = database.execute("SELECT text FROM entries ORDER BY resource, time, fraction, length(id), id, rowid")
        texts = ("".join(text for (text,) in some) for some in iter(lambda: rows.fetchmany(2000), []))
        yield from read_log(map(clean, texts), name, source)


def _entries(blocks: Iterable[str], name: str, source: SourceRecord) -> Iterator[tuple[object, ...]]:
    rest, decode = "", json.JSONDecoder().raw_decode
    for block in blocks:
        rest, place = rest + block, 0
        try:
            while True:
                entry, place = decode(rest, _BETWEEN.match(rest, place).end())  # type: ignore[union-attr]
                if isinstance(entry, dict) and isinstance(text := entry.get("textPayload"), str):
                    stamp = str(entry.get("timestamp", ""))
                    lines = "".join(f"{stamp} {line}\n" for line in text.splitlines()).encode(errors="replace").decode()
                    fraction = ascii(stamp.partition(".")[2].rstrip("Z").ljust(9, "0"))  # finer than Python's times
                    yield ascii(entry.get("resource")), moment(stamp), fraction, ascii(entry.get("insertId")), lines
        except (ValueError, RecursionError):
            rest = rest[place:]
        if len(rest) > LINE_LIMIT:
            raise BadInput(f"{name} has an entry that is damaged, or over the limit of {LINE_LIMIT >> 20} MiB.")
    if not _BETWEEN.fullmatch(rest):
        source.unread.append("The export is cut short or damaged.")
