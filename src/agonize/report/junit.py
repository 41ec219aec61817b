"""The same outcome as JUnit XML, for CI systems."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import msgspec
from msgspec.structs import replace

from agonize.checks.base import Violation
from agonize.files import replace_file
from agonize.report.summary import WHOLE_RUN, AttemptResult, Result, Summary, one_of_each_kind, redacted
from agonize.report.text import explain_violations

# An inconclusive test is neither a pass nor Agones's failure.
_TAGS = {"failed": "failure", "inconclusive": "error", "skipped": "skipped"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class CaseFacts(msgspec.Struct, omit_defaults=True):
    """What triage needs of a case and JUnit has no place for. It is the JSON in the property `agonize`."""

    id: str
    system: str = ""
    collected: bool = True
    last_states: list[str | None] = []  # of its failures, in their order
    run_violations: list[Violation] | None = None  # only the case of the whole run has a list


def write_junit(summary: Summary, path: Path) -> None:
    summary = redacted(summary)
    cases = [*(_case(result, summary) for result in summary.tests), *_whole_run(summary)]
    root = Element("testsuites")
    suite = SubElement(
        root,
        "testsuite",
        name=f"agonize. {summary.caveat}" if summary.caveat else "agonize",
        tests=str(len(cases)),
        failures=_count(cases, "failure"),
        errors=_count(cases, "error"),
        skipped=_count(cases, "skipped"),
        flakes=str(sum(test.outcome == "flaky" for test in summary.tests)),
        time=f"{summary.seconds:.3f}",
    )
    suite.extend(cases)
    replace_file(path, tostring(root, encoding="utf-8", xml_declaration=True))


def _count(cases: list[Element], tag: str) -> str:
    return str(sum(case.find(tag) is not None for case in cases))


def _case(result: Result, summary: Summary, run_violations: list[Violation] | None = None) -> Element:
    """One for each test, with its other failed attempts inside, as Maven's Surefire writes them."""
    file, _, name = _legal(result.id).partition("::")
    module = file.removesuffix(".py").replace("/", ".")
    case = Element("testcase", classname=module, name=name or file, time=f"{result.seconds:.3f}")
    properties = SubElement(case, "properties")
    failures, told = [each for each in result.attempts if each.went_wrong], []
    strict = summary.fail_on_flaky and result.outcome == "flaky" and not result.excused
    if result.excused and result.went_wrong:
        SubElement(case, "skipped", message=_legal(f"quarantined: {result.quarantine}"))
    elif tag := _TAGS.get("failed" if strict else result.outcome):
        _account(case, tag, result.as_attempt()).text = _legal(result.detail)
        alike = (each for each in failures if (each.detail, each.cause) == (result.detail, result.cause))
        same = max(alike, key=lambda each: each.outcome == "failed", default=None)
        failures, told = [each for each in failures if each is not same], [result.as_attempt()]
    for attempt in failures:
        tag = ("flaky" if result.outcome == "flaky" else "rerun") + _TAGS[attempt.outcome].capitalize()
        SubElement(_account(case, tag, attempt), "stackTrace").text = _legal(attempt.detail)
    states = [each.cause.last_state if each.cause else None for each in (*told, *failures)]
    facts = CaseFacts(result.id, summary.system.get("name", ""), result.collected, states, run_violations)
    values = {
        "nodes": result.nodes == "simulated" and result.nodes,
        "outcome": result.outcome == "flaky" and result.outcome,
        "quarantine": result.quarantine,
        "agonize": msgspec.json.encode(facts).decode(),
    }
    properties.extend([Element("property", name=key, value=_legal(value)) for key, value in values.items() if value])
    return case


def _account(case: Element, tag: str, told: AttemptResult) -> Element:
    element = SubElement(case, tag, message=_legal(told.reason))
    if told.cause:
        element.set("type", _legal(told.cause_path))
    return element


def _whole_run(summary: Summary) -> list[Element]:
    """What went wrong outside any one test must still turn the report red."""
    name, violations, doubts = f"agonize::{WHOLE_RUN}", summary.violations, summary.open_questions
    if violations:
        result = Result(id=name, outcome="failed", reason=violations[0].message, detail=explain_violations(violations))
    elif doubts:
        result = Result(id=name, outcome="inconclusive", reason=doubts[0], detail="\n".join(doubts))
    else:
        return []
    return [_case(result, summary, [replace(each, evidence=[]) for each in one_of_each_kind(violations)])]


def _legal(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
