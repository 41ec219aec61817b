"""Violations and histories as plain text."""

from pathlib import Path

from agonize.checks.base import Violation
from agonize.history.describe import describe
from agonize.history.events import Header, KubernetesEventSeen, SdkCall, Seen, Synced
from agonize.history.file import read_history
from agonize.report.terminal import printable

_SHOWN = 10


def explain_violations(violations: list[Violation]) -> str:
    parts = [_explain(violation) for violation in violations[:_SHOWN]]
    if len(violations) > _SHOWN:
        parts.append(f"... and {len(violations) - _SHOWN} more violations")
    return "\n\n".join(parts)


def write_timelines(history: Path) -> None:
    """Put beside a history `timeline.txt`, with a line an event, and `events.txt`, with Kubernetes's Events."""
    with (
        history.with_name("timeline.txt").open("w", encoding="utf-8") as timeline,
        history.with_name("events.txt").open("w", encoding="utf-8") as kubernetes_events,
    ):
        prefix, latest = " ", dict[str, Seen]()
        for event in read_history(history):
            if isinstance(event, Header) and event.namespace:
                prefix = f" {event.namespace}/"
            if isinstance(event, KubernetesEventSeen):
                note, subject = event.object, event.object.involved_object
                words = f"{note.type} {note.reason} {subject.kind}/{subject.name}: {note.message}"
                kubernetes_events.write(printable(timed_line(event.time, " ".join(words.split()))) + "\n")
            elif not isinstance(event, Synced) and not _is_answered_ping(event):
                words = describe(event, _replaced(latest, event) if isinstance(event, Seen) else None)
                timeline.write(printable(timed_line(event.time, words.replace(prefix, " "))) + "\n")


def shown_path(path: Path) -> str:
    """Relative where that is shorter."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _replaced(latest: dict[str, Seen], event: Seen) -> Seen | None:
    before = latest.pop(event.object.metadata.uid, None)
    if not event.gone:
        latest[event.object.metadata.uid] = event
    return before


def _is_answered_ping(event: object) -> bool:
    return isinstance(event, SdkCall) and event.path == "/health" and event.status == 200


def _explain(violation: Violation) -> str:
    lines = (
        f"{violation.check}: {violation.message}",
        f"  Promise: {violation.promise}",
        f"  Object:  {violation.object}",
        *([f"  It has the marks of the known fault {violation.known_fault}."] if violation.known_fault else []),
        *(timed_line(each.time, each.text) for each in violation.evidence),
    )
    return "\n".join(lines)


def timed_line(time: float, text: str) -> str:
    return f"{time:9.3f} s  {text}"
