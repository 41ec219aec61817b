"""The `summary.json` of one of agonize's own runs."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from agonize.errors import BadInput
from agonize.history.standin import STANDIN
from agonize.report.summary import FORMAT, Result, Summary, one_of_each_kind
from agonize.triage.readers import own
from agonize.triage.readers.old_runs import migrate_summary
from agonize.triage.records import ReadAttempt, Record, Source

_LIMIT = 256 * 2**20  # it is held in memory whole
_TESTS = re.compile(r'"tests"\s*:\s*\[\s*')
_BETWEEN = re.compile(r"\s*,?\s*")
_TELLING_KEYS = (("system", "seed"), ("system", "tests"), ("tests", "attempts", "verdict"))
_OPTIONAL: dict[str, Any] = {"seed": 0, "cluster": "", "gates": {}, "images": {}}


def is_summary(head: str) -> bool:
    is_one_object = head.startswith("{") and "\n{" not in head
    return is_one_object and any(all(f'"{key}"' in head for key in keys) for keys in _TELLING_KEYS)


def read_summary(blocks: Iterable[str], name: str, source: Source) -> Iterator[Record]:
    return records_in(decode_summary(blocks, name, source), source)


def records_in(summary: Summary, source: Source) -> Iterator[Record]:
    source.format, source.when = "agonize-run", summary.started
    source.standin = summary.system.get("name") == STANDIN
    source.unread += map(own.doubt, ["it was interrupted"] if summary.interrupted else summary.doubts)
    labels = own.run_labels(summary.system, summary.gates, summary.cluster, summary.kubernetes)
    for test in summary.tests:
        yield from _records_of(test, labels | own.nodes_label(test.nodes))
    yield from (own.whole_run(each, labels) for each in one_of_each_kind(summary.violations))


def _records_of(test: Result, labels: dict[str, str]) -> Iterator[Record]:
    if not test.collected:
        yield own.not_collected(test.id, test.detail, labels)
        return
    alone = test.as_attempt()
    for each in test.attempts or [alone]:
        attempt = ReadAttempt(
            test=test.id, outcome="passed", seconds=each.seconds, labels=labels, quarantined=bool(test.quarantine)
        )
        if each.went_wrong:
            told = each if each.reason or each.cause else alone
            last_state = told.cause.last_state if told.cause else None
            yield own.failed(attempt, told.cause_path, told.reason, told.detail, last_state)
        else:
            yield replace(attempt, outcome="skipped") if each.outcome == "skipped" else attempt


def _whole(blocks: Iterable[str], name: str) -> str:
    kept, size = [], 0
    for block in blocks:
        kept.append(block)
        if (size := size + len(block)) > _LIMIT:
            raise BadInput(f"{name} is over the limit of {_LIMIT >> 20} MiB for a run's summary.")
    return "".join(kept)


def decode_summary(blocks: Iterable[str], name: str, source: Source) -> Summary:
    text = _whole(blocks, name)
    try:
        try:
            fields = msgspec.json.decode(text)
        except msgspec.DecodeError:
            fields = _as_far_as_it_goes(text)
            source.unread.append(f"The summary is cut short or damaged after {len(fields['tests']):,} tests.")
        if fields.get("format", FORMAT) != FORMAT:
            raise BadInput(f"{name} is in format {fields['format']!r:.40}, and this agonize reads {FORMAT}.")
        summary = msgspec.convert(_OPTIONAL | fields, Summary)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} is not a run's summary as agonize writes it: {error}.") from None
    if "revision" not in fields:
        migrate_summary(summary)
    return summary


def _as_far_as_it_goes(text: str) -> dict[str, Any]:
    start = _TESTS.search(text)
    if not start:
        raise ValueError("it stops before its first test")
    fields: dict[str, Any] = json.loads(f"{text[: start.end()]}]}}")
    place, decode = start.end(), json.JSONDecoder().raw_decode
    with suppress(json.JSONDecodeError):
        while True:
            test, place = decode(text, place)
            fields["tests"].append(test)
            place = between.end() if (between := _BETWEEN.match(text, place)) else place
    return fields
