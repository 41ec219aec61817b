"""The failures of agonize's own runs, signed alike whether they come from `summary.json` or `junit.xml`."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from agonize.checks.base import Violation
from agonize.checks.catalog import CHECKS
from agonize.checks.judge import judge
from agonize.errors import BadInput
from agonize.history.events import Header
from agonize.history.file import HistoryError, read_history
from agonize.history.standin import STANDIN
from agonize.report.files import UNFINISHED_FILE, attempt_histories
from agonize.report.summary import (
    FINDING_PREFIX,
    FORMAT,
    OWN_CHECK,
    SIZE_LIMIT,
    WHOLE_RUN,
    Result,
    Summary,
    one_of_each_kind,
)
from agonize.report.text import explain_violations
from agonize.triage.readers.decoding import Text
from agonize.triage.readers.exceptions import exception_reason, excerpt_of
from agonize.triage.readers.labels import gates_label
from agonize.triage.readers.old_runs import migrate_summary
from agonize.triage.records import AttemptRecord, NoTests, PackageFailure, Record, SourceRecord
from agonize.triage.signatures import mask, placed

_TESTS = re.compile(r'"tests"\s*:\s*\[\s*')
_BETWEEN = re.compile(r"\s*,?\s*")
_TELLING_KEYS = (("system", "seed"), ("system", "tests"), ("tests", "attempts", "verdict"))
_OPTIONAL: dict[str, Any] = {"seed": 0, "cluster": "", "gates": {}, "images": {}}


def is_summary(head: str) -> bool:
    is_one_object = head.startswith("{") and "\n{" not in head
    return is_one_object and any(all(f'"{key}"' in head for key in keys) for keys in _TELLING_KEYS)


def read_summary(blocks: Iterable[str], name: str, source: SourceRecord) -> Iterator[Record]:
    return _records_in(_decode_summary(blocks, name, source), source)


def _records_in(summary: Summary, source: SourceRecord) -> Iterator[Record]:
    source.format, source.when = "agonize-run", summary.started
    source.standin = summary.system.get("name") == STANDIN
    source.unread += map(doubt, ["it was interrupted"] if summary.interrupted else summary.doubts)
    labels = _run_labels(summary.system, summary.gates, summary.cluster, summary.kubernetes)
    for test in summary.tests:
        yield from _records_of(test, labels | nodes_label(test.nodes))
    yield from (whole_run(each, labels) for each in one_of_each_kind(summary.violations))


def _records_of(test: Result, labels: dict[str, str]) -> Iterator[Record]:
    if not test.collected:
        yield not_collected(test.id, test.detail, labels)
        return
    alone = test.as_attempt()
    for each in test.attempts or [alone]:
        attempt = AttemptRecord(
            test=test.id, outcome="passed", seconds=each.seconds, labels=labels, quarantined=bool(test.quarantine)
        )
        if each.went_wrong:
            told = each if each.reason or each.cause else alone
            last_state = told.cause.last_state if told.cause else None
            yield failed(attempt, told.cause_path, told.reason, told.detail, last_state)
        else:
            yield replace(attempt, outcome="skipped") if each.outcome == "skipped" else attempt


def _whole(blocks: Iterable[str], name: str) -> str:
    kept, size = [], 0
    for block in blocks:
        kept.append(block)
        if (size := size + len(block)) > SIZE_LIMIT:
            raise BadInput(f"{name} is over the limit of {SIZE_LIMIT >> 20} MiB for a run's summary.")
    return "".join(kept)


def _decode_summary(blocks: Iterable[str], name: str, source: SourceRecord) -> Summary:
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


def read_killed_run(folder: Path) -> Iterator[Record]:
    """Of a run that wrote no summary: what it had finished, and the violations in its other histories."""
    histories = attempt_histories(folder)
    if not histories:
        raise NoTests(f"{folder} holds no tests: it has neither a summary.json nor the history of an attempt.")
    source = SourceRecord(format="agonize-run", digest="", lists_passes=False)
    digest, found = hashlib.sha256(), 0
    if (so_far := folder / UNFINISHED_FILE).exists():
        with so_far.open("rb") as stream:
            text = Text(stream, str(so_far))
            summary = _decode_summary(text.blocks(), str(so_far), source)
        digest.update(text.digest.encode())
        yield from _records_in(summary, source)
        found, source.lists_passes = len(summary.tests), True
        judged = {folder / each.history for test in summary.tests for each in test.attempts if each.history}
        histories = [each for each in histories if each not in judged]
    for history in histories:
        try:
            events = read_history(history)
            header = next(events, None)
            if not isinstance(header, Header):
                continue
            violations = judge(chain([header], events), CHECKS).violations
        except HistoryError as error:
            source.unread.append(str(error))
            continue
        digest.update(f"{header.name} {header.started}\n".encode(errors="backslashreplace"))
        source.standin |= header.system.get("name") == STANDIN
        source.when = min(header.started, source.when or header.started)
        # Only the summary would have said whether the test expected a known fault.
        if violations := [each for each in violations if not each.known_fault]:
            found += 1
            labels = _run_labels(header.system, header.gates, "", "")
            attempt = AttemptRecord(test=header.name, outcome="failed", labels=labels)
            first = violations[0]
            yield failed(attempt, f"agones/{first.check}", first.message, explain_violations(violations), None)
    lost = f"The run wrote no summary.json, so of {len(histories):,} unfinished attempts only violations could be read."
    if not found:
        raise NoTests(f"{folder} holds no tests. {lost} There are none.")
    source.digest = digest.hexdigest()
    source.unread.append(lost)
    yield source


def _run_labels(system: dict[str, str], gates: dict[str, bool], cluster: str, kubernetes: str) -> dict[str, str]:
    minor = ".".join(kubernetes.removeprefix("v").split(".")[:2])
    labels = {"agones": system.get("version"), "cluster": cluster, "kubernetes": minor, "gates": gates_label(gates)}
    return {key: value for key, value in labels.items() if value}


def nodes_label(nodes: str) -> dict[str, str]:
    return {"nodes": nodes or "real"}


def failed(
    template: AttemptRecord, cause_path: str, message: str, detail: str, last_state: str | None
) -> AttemptRecord:
    kind, name, known_fault, *_ = *cause_path.split("/"), "", ""
    if kind in ("agones", OWN_CHECK):
        # The fuzzer tells apart faults that one check finds, and signs each alike on every machine.
        is_finding = template.test.startswith(FINDING_PREFIX) and not known_fault
        reason = (
            _broken(name, known_fault) + f" (the finding {template.test.removeprefix(FINDING_PREFIX)})" * is_finding
        )
    elif kind == "environment" and name != "equipment":
        reason = f"the environment: {name}"
    else:
        words = mask(message.removeprefix("AssertionError: "))
        # Every wait that runs out says the same, wherever the server was stuck.
        reason = placed(words, template.test.partition("[")[0]) + f" (last seen {last_state})" * bool(last_state)
    return replace(template.failing(reason, excerpt_of(message, detail)), cause=f"{kind}/{name}" if name else None)


def not_collected(file: str, detail: str, labels: dict[str, str]) -> PackageFailure:
    why, excerpt = exception_reason("", "", detail, file)
    return PackageFailure.of(file, f"cannot be collected: {why}", excerpt, labels)


def whole_run(violation: Violation, labels: dict[str, str]) -> PackageFailure:
    excerpt = excerpt_of("", explain_violations([violation]))
    return PackageFailure.of(WHOLE_RUN, _broken(violation.check, violation.known_fault), excerpt, labels)


def doubt(words: str) -> str:
    return f"The run is not whole: {words[:300].rstrip('.')}."


def _broken(check: str, known_fault: str | None) -> str:
    return f"a violation of {check}" + (f" (the known fault {known_fault})" if known_fault else "")
