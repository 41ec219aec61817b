"""The failures of agonize's own runs, signed alike whether they come from `summary.json` or `junit.xml`."""

from msgspec.structs import replace

from agonize.checks.base import Violation
from agonize.report.summary import WHOLE_RUN
from agonize.report.text import explain_violations
from agonize.triage.readers.exceptions import exception_reason, excerpt_of
from agonize.triage.readers.labels import gates_label
from agonize.triage.records import PackageFailure, ReadAttempt
from agonize.triage.signatures.masks import mask
from agonize.triage.signatures.reasons import placed


def run_labels(system: dict[str, str], gates: dict[str, bool], cluster: str, kubernetes: str) -> dict[str, str]:
    minor = ".".join(kubernetes.removeprefix("v").split(".")[:2])
    labels = {"agones": system.get("version"), "cluster": cluster, "kubernetes": minor, "gates": gates_label(gates)}
    return {key: value for key, value in labels.items() if value}


def nodes_label(nodes: str) -> dict[str, str]:
    return {"nodes": nodes or "real"}


def failed(template: ReadAttempt, cause_path: str, message: str, detail: str, last_state: str | None) -> ReadAttempt:
    kind, name, known_fault, *_ = *cause_path.split("/"), "", ""
    if kind == "agones":
        reason = _broken(name, known_fault)
    elif kind == "environment" and name != "equipment":
        reason = f"the environment: {name}"
    else:
        words = mask(message.removeprefix("AssertionError: "))
        # Every wait that runs out says the same, wherever the server was stuck.
        reason = placed(words, template.test.partition("[")[0]) + f" (last seen {last_state})" * bool(last_state)
    return replace(template.failing(reason, excerpt_of(message, detail)), cause=f"{kind}/{name}" if name else None)


def not_collected(file: str, detail: str, labels: dict[str, str]) -> PackageFailure:
    why, excerpt = exception_reason("", "", detail, file)
    return PackageFailure.of(file, f"cannot be collected: {why}", excerpt, labels)


def whole_run(violation: Violation, labels: dict[str, str]) -> PackageFailure:
    excerpt = excerpt_of("", explain_violations([violation]))
    return PackageFailure.of(WHOLE_RUN, _broken(violation.check, violation.known_fault), excerpt, labels)


def doubt(words: str) -> str:
    return f"The run is not whole: {words[:300].rstrip('.')}."


def _broken(check: str, known_fault: str | None) -> str:
    return f"a violation of {check}" + (f" (the known fault {known_fault})" if known_fault else "")
