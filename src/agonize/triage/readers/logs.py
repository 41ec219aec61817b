"""A log or a pasted part of one: sorting its lines by prefix, so that each step and cluster is read apart."""

import re
from collections.abc import Iterable, Iterator

from agonize.triage.readers.decoding import lines_of
from agonize.triage.readers.findings import Findings
from agonize.triage.readers.lane import Lane
from agonize.triage.readers.prefixes import PREFIX, labels_of
from agonize.triage.readers.values import moment
from agonize.triage.records import Record, Source

_MOST_LANES = 200
_LOGGED_TIME = re.compile(r'\s*time="([^"]{10,40})"')


def read_log(blocks: Iterable[str], name: str, source: Source) -> Iterator[Record]:
    log = _Log(Findings(name))
    for lines in lines_of(blocks, name):
        log.read(lines)
        yield from log.findings.ready.drain()
    for lane in log.lanes.values():
        lane.close()
        yield from log.findings.ready.drain()
    log.findings.describe(source)


class _Log:
    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.lanes: dict[tuple[str | None, str], Lane] = {}
        self._previous = ""

    def read(self, lines: list[str]) -> None:
        findings, lanes, match = self.findings, self.lanes, PREFIX.match
        for line in filter(None, lines):
            prefix = match(line)
            assert prefix  # every part of it is optional
            text = line[prefix.end() :].rstrip()
            if not text:
                continue
            key = (prefix["job"], prefix["steps"])
            lane = lanes.get(key) or self._open(*key)
            if findings.when is None:
                logged = _LOGGED_TIME.match(text)
                findings.when = moment(prefix["stamp"] or (logged and logged[1]))
            if prefix["replay"]:
                lane.read_replay(text)
            else:
                lane.read(text)
            self._previous = text

    def _open(self, job: str | None, steps: str) -> Lane:
        # Who copies a failure often starts in the middle of its first line, after the prefix.
        begun = self._previous.lstrip().startswith("--- FAIL") and len(self.lanes) == 1
        if begun and steps.endswith(next(iter(self.lanes))[1]):
            lane = self.lanes.popitem()[1]
            lane.relabel(labels_of(job, steps))
        else:
            lane = Lane(labels_of(job, steps), self.findings)
        if len(self.lanes) == _MOST_LANES:
            oldest = next((key for key, each in self.lanes.items() if not each.is_testing), next(iter(self.lanes)))
            self.lanes.pop(oldest).close()
        self.lanes[job, steps] = lane
        return lane
