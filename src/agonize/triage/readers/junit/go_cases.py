"""The cases of Go tests, which hold what the test printed."""

import re

from agonize.triage.readers.go.markers import TEST_PREFIX, Ending, is_frame
from agonize.triage.readers.go.output import Output, Surroundings
from agonize.triage.readers.go.section import Section
from agonize.triage.readers.junit.case import Case, Part

_TEST = re.compile(rf"{TEST_PREFIX}(?![a-z])\S*$")
_NEVER_ENDED = "No test result found"
_SAY_NOTHING = ("", "Failed", "Build error", "Runtime error", _NEVER_ENDED)
# What the tools call the case that stands for a package.
_PACKAGE = ("TestMain", "[build failed]", "[setup failed]", "Failure")


def is_go(case: Case) -> bool:
    if case.name in _PACKAGE[1:]:
        return any(part.message in _SAY_NOTHING[1:] for part in case.parts)
    # Other languages name tests in this way too, and have a type for what went wrong.
    return bool(_TEST.match(case.name)) and all(not part.type or ".go:" in part.text for part in case.parts)


def add_go_case(case: Case, package: str, section: Section) -> None:
    printing, took = section.printing, case.seconds_each
    for part in case.failures:
        output = _output(case, part, printing.around)
        if case.name in _PACKAGE:
            if output.crash:
                section.note_crash(package, output.crash)
            section.fail_package(package, printing.explain_package(package, output))
        else:
            section.add(case.name, package, _ending(case, part), took, output)
    if last_word := case.last_word:
        section.add(case.name, package, last_word, took)


def _output(case: Case, part: Part, around: Surroundings) -> Output:
    output = Output(around)
    for line in (part.text if part.text.strip() else case.printed).split("\n"):
        if (bare := line.strip()) and not is_frame(bare):
            output.read(line.rstrip(), bare)
    if not (output.messages or output.crash or output.race) and part.message not in _SAY_NOTHING:
        for line in filter(None, map(str.strip, part.message.split("\n"))):
            output.read_as_message(line)
    return output


def _ending(case: Case, part: Part) -> Ending:
    """gotestsum gives a negative time to a test that never ended."""
    if not (case.time.startswith("-") or part.message == _NEVER_ENDED):
        return "failed"
    return "paused" if "=== PAUSE" in part.text and "=== CONT" not in part.text else "running"
