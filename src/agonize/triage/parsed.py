"""What `agonize triage parse` prints."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from typing import TextIO

import msgspec

from agonize.report.words import counted, one_line
from agonize.triage.findings import GENERATOR
from agonize.triage.records import PackageFailure, ReadAttempt, Record
from agonize.triage.tally import Tally


def write_parsed_json(records: Iterable[Record], out: TextIO) -> None:
    """The lists wait in files: they may be of any length, and a source that fails must leave no half of an answer."""
    tally = Tally()
    with tempfile.TemporaryFile("w+") as attempts, tempfile.TemporaryFile("w+") as packages:
        lists, separators = {ReadAttempt: attempts, PackageFailure: packages}, dict[type, str]()
        for record in tally.counting(records):
            if isinstance(record, ReadAttempt | PackageFailure):
                kind = type(record)
                lists[kind].write(separators.get(kind, "\n") + json.dumps(msgspec.to_builtins(record)))
                separators[kind] = ",\n"
        out.write(json.dumps({"generator": GENERATOR} | msgspec.to_builtins(tally.source)).removesuffix("}"))
        for key, items in (("attempts", attempts), ("package_failures", packages)):
            items.seek(0)
            out.write(f',\n"{key}": [')
            shutil.copyfileobj(items, out)
            out.write("]")
        out.write("}\n")


def parsed_lines(records: Iterable[Record], name: str) -> Iterator[str]:
    tally = Tally.of(records)
    for signature, group in sorted(tally.signatures.items(), key=lambda each: -each[1].tests.total()):
        yield f"{one_line(signature)}  {one_line(group.reason)}"
        for test, failures in group.tests.most_common():
            yield f"  in {one_line(test)}" + f" ({failures:,} times)" * (failures > 1)
        yield ""
    yield from (f"Not read: {one_line(what)}" for what in tally.source.unread)
    parents = f", besides {counted(tally.parents, 'parent')} of subtests" * bool(tally.parents)
    yield f"{one_line(name)}: {tally}{parents}"
