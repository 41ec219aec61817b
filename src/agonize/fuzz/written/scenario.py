"""A finding as a pytest file."""

import textwrap
from collections.abc import Iterator

from agonize.checks.base import Violation
from agonize.fuzz.trial import PATIENCE, RECOVERS, Outcome
from agonize.program.code import WIDTH, Code, roots_of, text_of
from agonize.program.listing import lines_of, tolerance_for
from agonize.report.files import FINDING_TEST_START
from agonize.report.summary import Finding
from agonize.report.words import one_line
from agonize.run.requirements import Requirements


def written_test(function: str, outcome: Outcome, violation: Violation, finding: Finding, needs: Requirements) -> str:
    """It asserts nothing itself: the checks that judge every test fail it while Agones has the fault."""
    played = [each for each in outcome.played if not each.error or tolerance_for(each.error)]
    roots = {root for each in played for root in roots_of(each.statement.code)}
    errors = sorted({tolerance_for(each.error) for each in played if each.error})
    faults = sorted(each.__name__ for each in roots if not isinstance(each, str))
    ours = [
        f"from agonize{module} import {', '.join(names)}"
        for module, names in (("", errors), (".faults", faults))
        if names
    ]
    fixtures = ", ".join(["agones", *["chaos"] * ("chaos" in roots)])
    reporter = "The checks that judge every test report it."
    if violation.check == RECOVERS:
        reporter = "It shows after these steps, when `agonize fuzz --replay` tries Agones again."
    about = (
        f"{violation.check}: {violation.promise}",
        f"Seen: {violation.message.replace(outcome.namespace + '/', '')}",
        f"It showed in {finding.reproduced} of {finding.tries} tries. {reporter}",
    )
    comment = [f"# {line}" for each in about for line in textwrap.wrap(one_line(each, 600), WIDTH - 2)]
    blocks = [
        [FINDING_TEST_START],
        ["from contextlib import suppress"] * bool(errors),
        ["import pytest"],
        ours,
        [
            "",
            *comment,
            *_markers(needs),
            f"def {function}({fixtures}):",
            *(list(lines_of(played, PATIENCE)) or ["    agones.settle()"]),
        ],
    ]
    return "\n\n".join("\n".join(each) for each in blocks if each) + "\n"


def _markers(needs: Requirements) -> Iterator[str]:
    mark = Code("pytest").mark
    flags = {
        "alone": needs.alone,
        "disruptive": needs.disruptive,
        "simulated": needs.simulated,
        "replicated": needs.replicated,
    }
    markers = [getattr(mark, name) for name, is_set in flags.items() if is_set]
    markers += [mark.gates(**needs.gates)] * bool(needs.gates) + [mark.pods(needs.pods)] * (not needs.runs_alone)
    return (text_of(each, before="@") for each in markers)
