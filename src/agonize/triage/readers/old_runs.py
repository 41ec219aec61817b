"""The first summaries and JUnit files said some things only in words. This finds the data in them.

It matches the words as they were then, whatever they are now, and no newer file comes here.
"""

import re

from msgspec.structs import replace

from agonize.checks.base import Violation
from agonize.history.standin import NOT_AGONES, STANDIN
from agonize.report.junit import CaseFacts
from agonize.report.summary import AttemptResult, Cause, Result, Summary, one_of_each_kind

_NOT_COLLECTED = "cannot be collected"
_VIOLATION = re.compile(
    r"^([\w-]+): (.*)\n  Promise: (.*)\n  Object:  ?(.*)(?:\n  It has the marks .* (\S+)\.$)?", re.MULTILINE
)
# The states that a server has been through, as a wait that failed lists them.
_LAST_STATE = re.compile(r"^(?:E +)?(?:Last seen: )?[a-z][\w.-]*+: (?:\w++ > )*+([A-Z][A-Za-z]+)(?:,|$)", re.MULTILINE)


def migrate_summary(summary: Summary) -> None:
    for test in summary.tests:
        test.collected = test.reason != _NOT_COLLECTED or bool(test.attempts)
        accounts: list[Result | AttemptResult] = [test, *test.attempts]
        for each in accounts:
            if state := _last_state(each.reason, each.detail):
                each.cause = replace(each.cause or Cause("test", "", ""), last_state=state)


def migrate_case(suite: str, classname: str, name: str, failures: list[tuple[str, str]]) -> CaseFacts:
    """Each failure is its message and its text."""
    file = f"{classname.replace('.', '/')}.py"
    facts = CaseFacts(name if name == file else f"{file}::{name}", STANDIN if NOT_AGONES in suite else "")
    facts.last_states = [_last_state(*each) for each in failures]
    if failures and name == "the whole run":
        found = (each.groups() for each in _VIOLATION.finditer(failures[0][1]))
        facts.run_violations = one_of_each_kind(
            [Violation(check, promise, subject, words, [], fault) for check, words, promise, subject, fault in found]
        )
    elif failures and failures[0][0] == _NOT_COLLECTED:
        facts.id, facts.collected = name, False
    return facts


def _last_state(message: str, detail: str) -> str | None:
    found = message.startswith("Waited ") and _LAST_STATE.search(detail, max(detail.rfind("Last seen: ") - 20, 0))
    return found[1] if found else None
