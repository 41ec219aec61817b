"""The same outcome as JUnit XML, for CI systems."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from agonize.files import replace_file
from agonize.report.summary import AttemptResult, Result, Summary, redacted
from agonize.report.text import explain_violations

# An inconclusive test is neither a pass nor Agones's failure.
_TAGS = {"failed": "failure", "inconclusive": "error", "skipped": "skipped"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(summary: Summary, path: Path) -> None:
    summary = redacted(summary)
    cases = [_case(result, summary.fail_on_flaky) for result in [*summary.tests, *_whole_run(summary)]]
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


def _case(result: Result, fail_on_flaky: bool) -> Element:
    """One for each test, with its other failed attempts inside, as Maven's Surefire writes them."""
    file, _, name = _legal(result.id).partition("::")
    module = file.removesuffix(".py").replace("/", ".")
    case = Element("testcase", classname=module, name=name or file, time=f"{result.seconds:.3f}")
    properties = {
        "nodes": result.nodes == "simulated" and result.nodes,
        "outcome": result.outcome == "flaky" and result.outcome,
        "quarantine": result.quarantine,
    }
    if given := [Element("property", name=key, value=_legal(value)) for key, value in properties.items() if value]:
        SubElement(case, "properties").extend(given)
    failures = [each for each in result.attempts if each.went_wrong]
    strict = fail_on_flaky and result.outcome == "flaky" and not result.excused
    if result.excused and result.went_wrong:
        SubElement(case, "skipped", message=_legal(f"quarantined: {result.quarantine}"))
    elif tag := _TAGS.get("failed" if strict else result.outcome):
        _account(case, tag, result).text = _legal(result.detail)
        alike = (each for each in failures if (each.detail, each.cause) == (result.detail, result.cause))
        told = max(alike, key=lambda each: each.outcome == "failed", default=None)
        failures = [each for each in failures if each is not told]
    for attempt in failures:
        tag = ("flaky" if result.outcome == "flaky" else "rerun") + _TAGS[attempt.outcome].capitalize()
        SubElement(_account(case, tag, attempt), "stackTrace").text = _legal(attempt.detail)
    return case


def _account(case: Element, tag: str, told: Result | AttemptResult) -> Element:
    element = SubElement(case, tag, message=_legal(told.reason))
    if told.cause:
        marks = [each.known_fault for each in told.violations if each.check == told.cause.name]
        element.set("type", _legal("/".join(filter(None, [told.cause.kind, told.cause.name, *marks[:1]]))))
    return element


def _whole_run(summary: Summary) -> list[Result]:
    """What went wrong outside any one test must still turn the report red."""
    name = "agonize::the whole run"
    if summary.violations:
        detail = explain_violations(summary.violations)
        return [Result(id=name, outcome="failed", reason=summary.violations[0].message, detail=detail)]
    doubts = summary.open_questions
    return [Result(id=name, outcome="inconclusive", reason=doubts[0], detail="\n".join(doubts))] if doubts else []


def _legal(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
