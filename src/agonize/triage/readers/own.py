"""The failures of agonize's own runs, signed alike whether they come from `summary.json` or `junit.xml`."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from agonize.triage.readers.exceptions import exception_reason, excerpt_of
from agonize.triage.readers.labels import gates_label
from agonize.triage.records import PackageFailure, ReadAttempt
from agonize.triage.signatures import signature_of
from agonize.triage.signatures.masks import mask
from agonize.triage.signatures.reasons import placed

WHOLE_RUN = "the whole run"
NOT_COLLECTED = "cannot be collected"

_VIOLATION = re.compile(
    r"^([\w-]+): .*\n  Promise: .*\n  Object: .*(?:\n  It has the marks .* (\S+)\.$)?", re.MULTILINE
)
# The states that a server has been through, as a wait that failed lists them.
_LAST_STATE = re.compile(r"^(?:E +)?(?:Last seen: )?[a-z][\w.-]*+: (?:\w++ > )*+([A-Z][A-Za-z]+)(?:,|$)", re.MULTILINE)


def run_labels(system: dict[str, str], gates: dict[str, bool], cluster: str, kubernetes: str) -> dict[str, str]:
    minor = ".".join(kubernetes.removeprefix("v").split(".")[:2])
    labels = {"agones": system.get("version"), "cluster": cluster, "kubernetes": minor, "gates": gates_label(gates)}
    return {key: value for key, value in labels.items() if value}


def nodes_label(nodes: str) -> dict[str, str]:
    return {"nodes": nodes or "real"}


def failed(template: ReadAttempt, cause: str, message: str, detail: str) -> ReadAttempt:
    """`cause` is `kind/name`, and then `/known-fault` if a violation has the marks of one."""
    kind, name, known_fault, *_ = *cause.split("/"), "", ""
    if kind == "agones":
        reason = _broken(name, known_fault)
    elif kind == "environment" and name != "equipment":
        reason = f"the environment: {name}"
    else:
        words = mask(message.removeprefix("AssertionError: "))
        reason = placed(words, template.test.partition("[")[0]) + _last_seen(message, detail)
    return replace(
        template,
        outcome="failed",
        signature=signature_of(reason),
        reason=reason,
        excerpt=excerpt_of(message, detail),
        cause=f"{kind}/{name}" if name else None,
    )


def not_collected(file: str, detail: str, labels: dict[str, str]) -> PackageFailure:
    why, excerpt = exception_reason("", "", detail, file)
    reason = f"{NOT_COLLECTED}: {why}"
    return PackageFailure(package=file, signature=signature_of(reason), reason=reason, excerpt=excerpt, labels=labels)


def whole_run(check: str, known_fault: str | None, excerpt: str, labels: dict[str, str]) -> PackageFailure:
    reason = _broken(check, known_fault)
    return PackageFailure(
        package=WHOLE_RUN, signature=signature_of(reason), reason=reason, excerpt=excerpt_of("", excerpt), labels=labels
    )


def whole_run_in_junit(detail: str, labels: dict[str, str]) -> Iterator[PackageFailure]:
    kinds = {found.groups(): found[0] for found in _VIOLATION.finditer(detail)}
    return (whole_run(check, known_fault, excerpt, labels) for (check, known_fault), excerpt in kinds.items())


def doubt(words: str) -> str:
    return f"The run is not whole: {words[:300].rstrip('.')}."


def _broken(check: str, known_fault: str | None) -> str:
    return f"a violation of {check}" + (f" (the known fault {known_fault})" if known_fault else "")


def _last_seen(message: str, detail: str) -> str:
    """Every wait that runs out says the same, wherever the server was stuck."""
    found = message.startswith("Waited ") and _LAST_STATE.search(detail, max(detail.rfind("Last seen: ") - 20, 0))
    return f" (last seen {found[1]})" if found else ""
