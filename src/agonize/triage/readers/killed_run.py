"""The folder of a run that was killed before it wrote its summary. What it had finished, and violations."""

import hashlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from agonize.checks.catalog import CHECKS
from agonize.checks.judge import judge
from agonize.history.events import Header
from agonize.history.file import read_history
from agonize.history.lines import HistoryError
from agonize.history.standin import STANDIN
from agonize.report.files import UNFINISHED_FILE
from agonize.report.text import explain_violations
from agonize.triage.readers import own
from agonize.triage.readers.decoding import Text
from agonize.triage.readers.summary import decode_summary, records_in
from agonize.triage.records import NoTests, ReadAttempt, Record, Source


def read_killed_run(folder: Path) -> Iterator[Record]:
    histories = sorted(folder.glob("attempts/*/history.jsonl"))
    if not histories:
        raise NoTests(f"{folder} holds no tests: it has neither a summary.json nor the history of an attempt.")
    source = Source(format="agonize-run", digest="", lists_passes=False)
    digest, found = hashlib.sha256(), 0
    if (so_far := folder / UNFINISHED_FILE).exists():
        with so_far.open("rb") as stream:
            text = Text(stream, str(so_far))
            summary = decode_summary(text.blocks(), str(so_far), source)
        digest.update(text.digest.encode())
        yield from records_in(summary, source)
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
            labels = own.run_labels(header.system, header.gates, "", "")
            attempt = ReadAttempt(test=header.name, outcome="failed", labels=labels)
            first = violations[0]
            yield own.failed(attempt, f"agones/{first.check}", first.message, explain_violations(violations), None)
    lost = f"The run wrote no summary.json, so of {len(histories):,} unfinished attempts only violations could be read."
    if not found:
        raise NoTests(f"{folder} holds no tests. {lost} There are none.")
    source.digest = digest.hexdigest()
    source.unread.append(lost)
    yield source
