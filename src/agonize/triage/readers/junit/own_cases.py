"""The cases of agonize's own `junit.xml`."""

from collections.abc import Iterator
from itertools import chain, repeat

import msgspec
from msgspec.structs import replace

from agonize.errors import BadInput
from agonize.history.standin import STANDIN
from agonize.report.junit import CaseFacts
from agonize.triage.readers import own
from agonize.triage.readers.go.printing import Setting
from agonize.triage.readers.junit.case import Case
from agonize.triage.readers.old_runs import migrate_case
from agonize.triage.records import ReadAttempt, ResultRecord


def own_records(case: Case, suite: str, setting: Setting) -> Iterator[ResultRecord]:
    failures, facts = case.failures, _facts_of(case, suite, setting.findings.name)
    setting.findings.standin |= facts.system == STANDIN
    if failures and facts.run_violations is not None:
        yield from (own.whole_run(each, setting.labels) for each in facts.run_violations)
        if failures[0].tag == "error":
            setting.findings.could_not_read(own.doubt(failures[0].message))
    elif failures and not facts.collected:
        yield own.not_collected(facts.id, failures[0].text, setting.labels)
    else:
        attempt = ReadAttempt(
            test=facts.id,
            outcome="failed",
            seconds=case.seconds_each,
            labels=setting.labels | own.nodes_label(case.properties.get("nodes", "")),
            quarantined="quarantine" in case.properties,
        )
        for part, last_state in zip(failures, chain(facts.last_states, repeat(None)), strict=False):
            yield own.failed(attempt, part.type, part.message, part.text, last_state)
        if last_word := case.last_word:
            yield replace(attempt, outcome=last_word)


def _facts_of(case: Case, suite: str, source: str) -> CaseFacts:
    if "agonize" not in case.properties:
        return migrate_case(suite, case.classname, case.name, [(part.message, part.text) for part in case.failures])
    try:
        return msgspec.json.decode(case.properties["agonize"], type=CaseFacts)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{source} has a property `agonize` that agonize did not write: {error}.") from None
