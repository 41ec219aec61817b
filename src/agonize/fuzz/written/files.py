"""A finding's files, and its entries in the run's summary."""

from msgspec.structs import replace

from agonize.files import replace_file
from agonize.fuzz.findings import Finding
from agonize.fuzz.needs import requirements_of
from agonize.fuzz.written.report import written_report
from agonize.fuzz.written.scenario import written_test
from agonize.history.redact import redact_text
from agonize.report import summary
from agonize.report.files import FINDINGS_FOLDER, history_in
from agonize.report.summary import FINDING_PREFIX, Cause, Result, combined
from agonize.report.text import explain_violations, shown_path
from agonize.run.context import RunContext


def write_finding(finding: Finding, context: RunContext) -> tuple[summary.Finding, Result]:
    best, violation, (reproduced, tries) = finding.best, finding.violation, finding.rate
    stem = f"{FINDINGS_FOLDER}/{finding.signature}"
    function = f"test_{finding.signature.replace('-', '_')}"
    entry = summary.Finding(
        signature=finding.signature,
        check=violation.check,
        known_fault=violation.known_fault,
        test=f"{FINDINGS_FOLDER}/{function}.py",
        steps=len(list(best.program.every_step())),
        reproduced=reproduced,
        tries=tries,
        found_after=round(finding.found_after, 1),
        seen=finding.seen,
        report=f"{stem}.md",
        program=f"{stem}.json",
        result=f"{FINDING_PREFIX}{finding.signature}",
    )
    repeat = context.repeating([shown_path(context.out / entry.test)])
    test = written_test(function, best, violation, entry, requirements_of(best.program, finding.crashes))
    (context.out / FINDINGS_FOLDER).mkdir(exist_ok=True)
    history = history_in(best.folder)
    report = written_report(entry, violation, history, best.program.gates, context.installation, test)
    program = replace(best.program, area="").encoded().decode()
    for name, content in {entry.test: test, entry.report: report, entry.program: program}.items():
        replace_file(context.out / name, redact_text(content).encode())
    result = Result(
        id=entry.result,
        outcome="known-fault" if finding.expected else "failed",
        verdict="invalid",
        nodes="simulated" if best.program.simulated else "real",
        history=history.relative_to(context.out).as_posix(),
        known_fault=violation.known_fault if finding.expected else None,
        violations=[violation],
        checks={violation.check: "invalid"},
        repeat=repeat,
    )
    if not finding.expected:
        result.reason, result.detail = f"{violation.check}: {violation.message}", explain_violations([violation])
        result.cause = Cause.of(violation)
    return entry, combined([result])
