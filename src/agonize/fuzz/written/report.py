"""A finding as a bug report in Markdown. Whatever came from the cluster goes in a code span or block."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from agonize.checks.base import Violation
from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.checks.servers.stability import ComponentsStable
from agonize.fuzz.written.recipe import recipe
from agonize.history.file import read_history
from agonize.history.standin import caveat_for, title_of
from agonize.install.features import format_gates
from agonize.install.installation import REPLICATED, Installation
from agonize.report.files import FINDING_REPORT_START
from agonize.report.summary import Finding
from agonize.report.text import timed_line, write_timelines
from agonize.report.words import code_span, counted, visible
from agonize.shipped import CHECK_PAGES

_PRIVATELY = (
    "> **This is a crash of Agones. Report it privately**, at https://github.com/agones-dev/agones/security/advisories/new,"
    " and not in a public issue: whoever can do this can stop Agones for everybody. agonize has sent nothing."
)
_TIMELINE_LINES = 60
_LONGEST_LINE = 300


def written_report(
    finding: Finding, violation: Violation, history: Path, gates: dict[str, bool], installation: Installation, test: str
) -> str:
    """`gates` are those that differ from the installation's, and `test` is the text of the written test."""
    system, known = installation.system, KNOWN_FAULTS.get(finding.known_fault or "")
    until = max((each.time for each in violation.evidence), default=0.0)
    in_effect = installation.gates | {name: on for name, on in gates.items() if name != REPLICATED}
    script = recipe(read_history(history), until, violation.object)
    title = known.summary[0].upper() + known.summary[1:] if known else f"A violation of `{finding.check}`"
    blocks = [
        f"{FINDING_REPORT_START}\n# {title}",
        (caveat := caveat_for(system)) and f"> {caveat}",
        _PRIVATELY * (violation.check == ComponentsStable.name),
        known
        and f"This has the marks of the known fault `{finding.known_fault}`, so look for an earlier report first.",
        "## What Agones promises",
        violation.promise,
        _source_of(violation.check),
        "## What happened",
        code_span(violation.message, 2000),
        _block("text", "\n".join(timed_line(each.time, each.text) for each in violation.evidence)),
        "## Where",
        "\n".join(_facts(finding, installation, in_effect, bool(gates.get(REPLICATED)))),
        "## How to reproduce it",
        "Run this in the namespace `default`. It is written from the record of the trial, and agonize has not run it."
        + " `ALLOCATOR` and the certificates are those of the allocator service." * ("$ALLOCATOR" in script),
        _block("sh", script),
        f"Or with agonize, as `{finding.test}`:",
        _block("python", test.rstrip()),
        "## Timeline",
        _block("text", _timeline(history, until)),
    ]
    return "\n\n".join(each for each in blocks if each) + "\n"


def _facts(finding: Finding, installation: Installation, gates: dict[str, bool], replicated: bool) -> Iterator[str]:
    yield f"- {code_span(title_of(installation.system))}, with images tagged {code_span(installation.rendering.tag)}"
    yield f"- Kubernetes {code_span(installation.kubernetes)}"
    yield f"- Feature gates: {code_span(format_gates(gates), 2000)}"
    yield from ["- Two replicas of each of Agones's programs"] * replicated
    ranges = ", ".join(f"{name} {first}-{last}" for name, (first, last) in installation.rendering.port_ranges.items())
    yield f"- Port ranges: {code_span(ranges, 2000)}"
    yield f"- It showed in {finding.reproduced} of {finding.tries} tries of {counted(finding.steps, 'step')}"


def _timeline(history: Path, until: float) -> str:
    write_timelines(history)
    lines = history.with_name("timeline.txt").read_text(encoding="utf-8").splitlines()
    lines = [
        each[:_LONGEST_LINE]
        for each in lines
        if (time := re.match(r" *([\d.]+) s ", each)) and float(time[1]) <= until + 0.001
    ]
    left_out = max(0, len(lines) - _TIMELINE_LINES)
    return "\n".join([f"... {counted(left_out, 'earlier line')}"] * bool(left_out) + lines[left_out:])


def _block(language: str, text: str) -> str:
    fence = "`" * max([3, *(len(each) + 1 for each in re.findall("`+", text))])
    return f"{fence}{language}\n{visible(text)}\n{fence}"


@cache
def _source_of(check: str) -> str:
    """The paragraph of the check's own page that says where in Agones the promise is made."""
    pages = "\n".join(each.read_text(encoding="utf-8") for each in sorted(CHECK_PAGES.glob("*.md")))
    found = re.search(rf"^## `{re.escape(check)}`\n(?:(?!^## ).)*?^Source: (.*?)\n\n", pages, re.MULTILINE | re.DOTALL)
    where = "Paths are those of the Agones repository, with `.md` files under `site/content/en/docs/`."
    return f"Source: {' '.join(found[1].split())} {where}" if found else ""
