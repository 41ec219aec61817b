"""A log or a pasted part of one: sorting its lines by prefix, so that each step and cluster is read apart."""

import re
from collections.abc import Iterable, Iterator

from agonize.triage.readers.decoding import whole_lines
from agonize.triage.readers.findings import Findings
from agonize.triage.readers.go.logrus import is_chatter
from agonize.triage.readers.lane import Lane
from agonize.triage.readers.prefixes import labels_of, split_lines
from agonize.triage.readers.values import moment
from agonize.triage.records import Record, Source
from agonize.triage.signatures.masks import AS_TYPED

_MOST_LANES = 200
_LOGGED_TIME = re.compile(r'\s*time="([^"]{10,40})"')


def read_log(blocks: Iterable[str], name: str, source: Source) -> Iterator[Record]:
    log = _Log(Findings(name))
    for block in whole_lines(blocks, name):
        log.read(block)
        yield from log.findings.take_records()
    for lane in log.lanes.values():
        lane.close()
        yield from log.findings.take_records()
    log.findings.describe(source)


class _Log:
    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.lanes: dict[tuple[str, str], Lane] = {}
        self._previous = ""

    def read(self, block: str) -> None:
        findings, lanes = self.findings, self.lanes
        for job, stamp, steps, replay, text in split_lines(block):
            if findings.when is None and (stamp or 'time="' in text):
                logged = _LOGGED_TIME.match(text)
                findings.when = moment(stamp or (logged and logged[1]))
            if is_chatter(text) or not (text := text.rstrip()):
                continue
            lane = lanes.get((job, steps)) or self._open(job, steps)
            if replay:
                lane.read_replay(text)
            else:
                lane.read(text)
            self._previous = text

    def _open(self, job: str, steps: str) -> Lane:
        steps = steps.translate(AS_TYPED)
        if known := self.lanes.get((job, steps)):
            return known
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
