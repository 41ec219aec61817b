"""Keeps out of a history what may be secret."""

import hashlib
import secrets
from typing import Any

import msgspec

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

# Never stored, so a short value cannot be found by trying candidates.
_KEY = secrets.token_bytes(16)
_REDACTED_KEYS = (b'"env":', b'"managedFields":', f'"{LAST_APPLIED}":'.encode())


def redacted_json(value: Any) -> bytes:
    """Most events have nothing to redact, and searching their text is far quicker than walking them."""
    text = msgspec.json.encode(value)
    return msgspec.json.encode(redact(value)) if any(key in text for key in _REDACTED_KEYS) else text


def redact(value: Any) -> Any:
    """A copy without environment values, last-applied annotations and managed fields, at any depth."""
    if isinstance(value, dict):
        return {
            key: item if type(item) is str and key != LAST_APPLIED else _redact_field(key, item)
            for key, item in value.items()
            if key != "managedFields"
        }
    if isinstance(value, (list, tuple)):
        return [redact(item) for item in value]
    return value


def _redact_field(key: str, value: Any) -> Any:
    if key == LAST_APPLIED:
        return _mask(value)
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
