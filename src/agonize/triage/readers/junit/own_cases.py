"""The cases of agonize's own `junit.xml`."""

from collections.abc import Iterator

from msgspec.structs import replace

from agonize.triage.readers import own
from agonize.triage.readers.go.printing import Setting
from agonize.triage.readers.junit.case import Case
from agonize.triage.records import PackageFailure, ReadAttempt


def own_records(case: Case, setting: Setting) -> Iterator[ReadAttempt | PackageFailure]:
    failures = case.failures
    if case.name == own.WHOLE_RUN and failures:
        yield from own.whole_run_in_junit(failures[0].text, setting.labels)
        if failures[0].tag == "error":
            setting.findings.could_not_read(own.doubt(failures[0].message))
    elif failures and failures[0].message == own.NOT_COLLECTED:
        yield own.not_collected(case.name, failures[0].text, setting.labels)
    else:
        file = f"{case.classname.replace('.', '/')}.py"
        attempt = ReadAttempt(
            test=case.name if case.name == file else f"{file}::{case.name}",
            outcome="failed",
            seconds=case.seconds_each,
            labels=setting.labels | own.nodes_label(case.properties.get("nodes", "")),
            quarantined="quarantine" in case.properties,
        )
        yield from (own.failed(attempt, part.type, part.message, part.text) for part in failures)
        if last_word := case.last_word:
            yield replace(attempt, outcome=last_word)
