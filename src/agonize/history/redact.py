"""Keeps out of a history what may be secret."""

import hashlib
import secrets
from collections.abc import Iterable
from typing import Any

import msgspec

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

# Never stored, so a short value cannot be found by trying candidates.
_KEY = secrets.token_bytes(16)
_REDACTED_KEYS = (b'"env":', b'"managedFields":', f'"{LAST_APPLIED}":'.encode())
# Free text, which may quote what a container printed or what was sent.
_QUOTING = ("message", "error")
_QUOTING_KEYS = tuple(f'"{key}":'.encode() for key in _QUOTING)
_TEXT_TO_REDACT = frozenset({LAST_APPLIED, *_QUOTING})
# A shorter value would be found all over a log.
SHORTEST_CONCEALED = 6
_concealed: list[bytes] = []  # the longest first


def conceal(values: Iterable[bytes]) -> None:
    """From now on this process keeps each line of these values out of logs and messages."""
    lines = {line.strip() for value in values for line in value.splitlines()}
    wanted = {*_concealed, *(line for line in lines if len(line) >= SHORTEST_CONCEALED)}
    _concealed[:] = sorted(wanted, key=len, reverse=True)


def scrubbed(content: bytes) -> bytes:
    for value in _concealed:
        content = content.replace(value, b"REDACTED")
    return content


def scrubbed_text(text: str) -> str:
    return scrubbed(text.encode(errors="backslashreplace")).decode(errors="replace") if _concealed else text


def redacted_json(value: Any) -> bytes:
    """Most events have nothing to redact, and searching their text is far quicker than walking them."""
    text = msgspec.json.encode(value)
    suspect = any(key in text for key in _REDACTED_KEYS) or (_concealed and any(key in text for key in _QUOTING_KEYS))
    return msgspec.json.encode(redact(value)) if suspect else text


def redact(value: Any) -> Any:
    """A copy without environment values, last-applied annotations and managed fields, at any depth."""
    if isinstance(value, dict):
        return {
            key: item if type(item) is str and key not in _TEXT_TO_REDACT else _redact_field(key, item)
            for key, item in value.items()
            if key != "managedFields"
        }
    if isinstance(value, (list, tuple)):
        return [redact(item) for item in value]
    return value


def _redact_field(key: str, value: Any) -> Any:
    if key == LAST_APPLIED:
        return _mask(value)
    if key in _QUOTING and isinstance(value, str):
        return scrubbed_text(value)
    if key == "env" and isinstance(value, list | tuple):
        return [
            {**variable, "value": _mask(variable["value"])}
            if isinstance(variable, dict) and "value" in variable
            else variable
            for variable in value
        ]
    return redact(value)


def _mask(value: object) -> str:
    """Equal values get equal masks, so templates that differ only in a value still differ."""
    return "redacted:" + hashlib.blake2s(str(value).encode(), key=_KEY, digest_size=4).hexdigest()
