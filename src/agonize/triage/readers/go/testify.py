"""The reason in a failed assertion of testify."""

import re

from agonize.triage.readers.go.output import FIELDS
from agonize.triage.signatures.dumps import text_of_error
from agonize.triage.signatures.masks import mask
from agonize.triage.signatures.reasons import is_vague, root_cause

_NO_ERROR = ("Received unexpected error", "Expected nil, but got:")
_COMPARISON = re.compile(
    r'Not |Should |Expected |Condition |An error|Error message|Target error|Max diff|Object |elements |func |[\["]'
)
_FRAME = re.compile(r"\S+\.(?:go|s):\d+(?: \+0x\w+)?$|[\w./-]+\.[\w.()*\[\]-]+$")
_VALUES = ("expected", "actual", "in chain")


def assertion_reason(lines: list[str]) -> str:
    error, note = _fields(lines)
    first = error[0] if error else ""
    if first.startswith(_NO_ERROR):
        # The note stands where t.Fatalf has its own words: before the error.
        links = [note, *_chain([text_of_error(first.partition(":")[2].strip()), *error[1:]])]
    elif _COMPARISON.match(first):
        values = [line.replace("  :", ":").replace(" :", ":") for line in error[1:4] if line.startswith(_VALUES)]
        compared = mask(" ".join([first, *values]))
        noted = root_cause(mask(note))
        return compared if is_vague(noted) else f"{compared}: {noted}"
    else:
        links = [first, note]
    return root_cause(mask(": ".join(filter(None, links))))


def _fields(lines: list[str]) -> tuple[list[str], str]:
    """The lines of the error, and the first of the note."""
    error: list[str] = []
    in_error, note = False, ""
    for line in lines:
        if not line.startswith(FIELDS):
            if in_error:
                error.append(line)
            continue
        field, _, text = line.partition(":")
        in_error = field == "Error"
        if in_error:
            error.append(text.strip())
        elif field == "Messages":
            note = note or text.strip()
    return error, note


def _chain(lines: list[str]) -> list[str]:
    """Outermost first. With a stack, as %+v prints them, the errors come innermost first."""
    links = [line for line in lines if line and not _FRAME.match(line)]
    has_stack = any(map(_FRAME.match, lines[1:]))
    return links[::-1] if has_stack else links[:1]
