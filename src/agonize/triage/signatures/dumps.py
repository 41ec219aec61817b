"""Printed structs and maps, of which only states and codes say anything about a cause."""

import re

_BRACKET = re.compile(r"map\[|[{}\[\]]")
_STATE = re.compile(r'\b(State|Phase|Reason|Code|state|phase|reason|code)"?[:=] ?"?([A-Z][A-Za-z]{1,40}|\d{1,3})\b')
_STATES_KEPT = 3
# As %#v prints an error.
_ERROR_VALUE = re.compile(r"&?\b\w{1,40}\.\w{1,60}\{")
_ERROR_TEXT = re.compile(r'\b(?:s|msg|Message):"((?:[^"\\]|\\.)++)"')


def without_dumps(text: str) -> str:
    if "{" not in text and "map[" not in text:
        return text
    kept, start, depth = [], 0, 0
    for bracket in _BRACKET.finditer(text):
        if depth:
            depth += -1 if bracket[0] in "}]" else 1
            if not depth:
                kept.append(_digest(text[start : bracket.end()]))
                start = bracket.end()
        elif bracket[0] in ("{", "map["):
            kept.append(text[start : bracket.start()])
            start, depth = bracket.start(), 1
    return "".join([*kept, _digest(text[start:]) if depth else text[start:]])


def _digest(dump: str) -> str:
    states = sorted({f"{key}={value}" for key, value in _STATE.findall(dump)})
    return f"{{{' '.join(states[:_STATES_KEPT]) or '...'}}}"


def text_of_error(printed: str) -> str:
    """What the error would have said of itself, had it not been printed as a struct."""
    found = _ERROR_VALUE.match(printed) and _ERROR_TEXT.search(printed)
    return found[1].replace('\\"', '"') if found else printed
