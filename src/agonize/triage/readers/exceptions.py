"""The reason in an exception, as Python and Java print one."""

import re

from agonize.triage.signatures import is_vague, mask, placed, root_cause

_EXCERPT = 4000
_RAISED = re.compile(r"(?:[\w$]++\.)*+([\w$]*(?:Error|Exception|Failure|Failed|Timeout|Expired))(?::\s*|$)")
_IN_FIXTURE = re.compile(r'failed on (?:setup|teardown) with "(.*)"', re.DOTALL)
_FRAME = ("at ", "File ", "Traceback ")


def exception_reason(kind: str, message: str, text: str, place: str) -> tuple[str, str]:
    """The reason, and the lines that it was taken from."""
    if wrapped := _IN_FIXTURE.match(message):
        message = wrapped[1]
    lines = _worded(message) or raised_in(text)
    first = lines[0] if lines else ""
    if raised := _RAISED.match(first):
        kind, first = raised[1], first[raised.end() :]
    masked = mask(first)
    if is_vague(masked) and len(lines) > 1 and not first.startswith("assert "):
        masked = mask(" ".join([first, *lines[1:3]]))
    # pytest names it in some assertions and not in others.
    kind = kind.rpartition(".")[2] if _RAISED.match(kind) and not kind.endswith("AssertionError") else ""
    reason = placed(masked if kind or masked.startswith("assert ") else root_cause(masked), place)
    return f"{kind}: {reason}" if kind else reason, excerpt_of(message, text)


def raised_in(text: str) -> list[str]:
    """The lines that say what was raised: those that pytest marks, or Python's last, or Java's first."""
    lines = _worded(text)
    if marked := [line[1:].strip() for line in lines if line.startswith("E  ")]:
        return [line for line in marked if _RAISED.match(line)][-1:] or marked
    if "Traceback (most recent call last)" in text:
        return [line for line in lines if _RAISED.match(line)][-1:] or lines[-1:]
    return lines


def excerpt_of(message: str, text: str) -> str:
    text = text.strip()
    if len(text) > _EXCERPT:
        text = f"{text[: _EXCERPT // 2]}\n...\n{text[-_EXCERPT // 2 :]}"
    message = message.strip()[:_EXCERPT]
    return text if message.partition("\n")[0] in text else f"{message}\n{text}".strip()


def _worded(text: str) -> list[str]:
    return [line for line in map(str.strip, text.splitlines()) if line and not line.startswith(_FRAME)]
