"""The same outcome as JUnit XML, for CI systems."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from agonize.report.summary import Result, Summary
from agonize.report.text import explain_violations

# An inconclusive test is neither a pass nor Agones's failure.
_TAGS = {"failed": "failure", "inconclusive": "error", "skipped": "skipped"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(summary: Summary, path: Path) -> None:
    results = [*summary.tests, *_whole_run(summary)]
    outcomes = [result.outcome for result in results]
    root = Element("testsuites")
    suite = SubElement(
        root,
        "testsuite",
        name=f"agonize. {summary.caveat}" if summary.caveat else "agonize",
        tests=str(len(results)),
        failures=str(outcomes.count("failed")),
        errors=str(outcomes.count("inconclusive")),
        skipped=str(outcomes.count("skipped")),
        time=f"{summary.seconds:.3f}",
    )
    for result in results:
        file, _, name = _legal(result.id).partition("::")
        module = file.removesuffix(".py").replace("/", ".")
        case = SubElement(suite, "testcase", classname=module, name=name or file, time=f"{result.seconds:.3f}")
        if result.nodes == "simulated":
            SubElement(SubElement(case, "properties"), "property", name="nodes", value=result.nodes)
        if tag := _TAGS.get(result.outcome):
            SubElement(case, tag, message=_legal(result.reason)).text = _legal(result.detail)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _whole_run(summary: Summary) -> list[Result]:
    """What went wrong outside any one test must still turn the report red."""
    name = "agonize::the whole run"
    if summary.violations:
        detail = explain_violations(summary.violations)
        return [Result(id=name, outcome="failed", reason=summary.violations[0].message, detail=detail)]
    doubts = ["the run was interrupted"] if summary.interrupted else summary.doubts
    return [Result(id=name, outcome="inconclusive", reason=doubts[0], detail="\n".join(doubts))] if doubts else []


def _legal(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
