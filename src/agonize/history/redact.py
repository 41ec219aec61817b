"""The one step that all passes through before it is saved or printed."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from agonize.history.concealed import CONCEALED, MASK, SHORTEST_DISTINCT, Place, mask_of
from agonize.history.objects import SIDECAR_CONTAINER

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

# An environment variable in an object that was dumped as Go prints it, or as JSON at any depth of quoting.
# Where the dump was cut off, its line ends it.
_DUMPED = re.compile(
    r"""(?P<go>\bName:\S*?[ ,]+Value:)(?:(?s:.{,100000}?)(?=,? ?ValueFrom:)|.*)"""
    r"""|(?P<json>(?<!\\)(?P<quote>\\{0,15}["'])name(?P=quote): ?(?P=quote)[^"'\\]{1,253}(?P=quote), ?"""
    r"""(?P=quote)value(?P=quote): ?(?P<opening>\\{0,15}["']))"""
    r"""(?!redacted:[0-9a-f]{8}\\*").*?(?=(?<!\\)(?P=opening)\s*[,}]|$)""",
    re.MULTILINE,
)
_SIGNS_OF_A_DUMP = ("Value:", 'value"', "value\\", "value'")
_SIGNS_IN_JSON = ('"env":', '"managedFields":', LAST_APPLIED, "Value:", "value\\", "value'")
# Text that is only shown. It may quote what was sent, or what a game printed.
_PROSE = {"message", "error", "line", "proof"}  # of events
_PROSE |= {"detail", "evidence", "notices", "doubts", "answers", "changes", "quarantine", "repeat"}  # of summaries
_LAUNCH = frozenset({"args", "command"})
_FREE_FORM = frozenset({"httpGet", "volumes", "url"})
_CONTAINERS = frozenset({"containers", "initContainers"})
# Agones and the harness write these, and the same values stand elsewhere as names do.
_COMPARED_ANNOTATION = re.compile(r"agones\.dev/(?!sdk-)|agonize\.dev/")


def redact_text(text: str, place: Place = Place.TEXT) -> str:
    return CONCEALED.masked(_without_dumped_values(text), place)


def redact_bytes(content: bytes, place: Place = Place.TEXT) -> bytes:
    """Whatever is not masked stays as it is, even if it is no text."""
    return redact_text(content.decode(errors="surrogateescape"), place).encode(errors="surrogateescape")


def redact_lines(content: bytes) -> bytes:
    """For a whole log, in which a dump that was cut off must not swallow the lines after it."""
    return b"".join(map(redact_bytes, content.splitlines(keepends=True)))


def redacted_json(event: dict[str, Any]) -> bytes:
    """Most events have nothing to redact, and searching their text is far quicker than walking them."""
    encoded = msgspec.json.encode(event)
    text = encoded.decode()
    if event.get("type") == "pod" and (masked := _with_only_settings_masked(event, text)):
        return msgspec.json.encode(masked)
    if '"env":' in text and event.get("type") != "system-pod":
        conceal_environment(event)
    suspect = any(sign in text for sign in _SIGNS_IN_JSON) or CONCEALED.may_be_in(text)
    return msgspec.json.encode(redact(event)) if suspect else encoded


def _with_only_settings_masked(event: dict[str, Any], text: str) -> dict[str, Any] | None:
    """Agones gives every Pod an environment. Where that is all there is to redact, the rest need not be walked."""
    pod = event["object"]
    spec = pod.get("spec", {})
    groups = {key: spec[key] for key in _CONTAINERS if key in spec}
    having = [each for group in groups.values() for each in group if "env" in each]
    if not having or text.count('"env":') != len(having) or CONCEALED.may_be_in(text):
        return None
    values = (each.get("value", "") for one in having if one.get("name") != SIDECAR_CONTAINER for each in one["env"])
    if any(len(each) >= SHORTEST_DISTINCT for each in values) or any(sign in text for sign in _SIGNS_IN_JSON[1:]):
        return None
    masked = {
        key: [each | {"env": _redact_field(each, "env", Place.NAME)} if "env" in each else each for each in group]
        for key, group in groups.items()
    }
    return event | {"object": pod | {"spec": spec | masked}}


def conceal_environment(manifest: Any) -> None:
    """Keep the environment values in this, at any depth, out of all later text."""
    names = ""
    for value in _environment_values(manifest):
        names = names or names_in(manifest)
        CONCEALED.add_environment(value, names)


def names_in(manifest: Any) -> str:
    """What identifies these objects, and so is no secret."""
    return " ".join(_names(manifest))


def redact(value: Any, place: Place = Place.NAME) -> Any:
    """A copy of an event or a summary without concealed values, environment values and managed fields."""
    if isinstance(value, str):
        return CONCEALED.masked_alike(_without_dumped_values(value), place)
    if isinstance(value, dict):
        return {key: _redact_field(value, key, place) for key in value if key != "managedFields"}
    if isinstance(value, list | tuple):
        return [redact(item, place) for item in value]
    return value


def _redact_prose(value: Any, place: Place) -> Any:
    if isinstance(value, str):
        return redact_text(value, place)
    if isinstance(value, dict):
        return {key: _redact_prose(item, place) for key, item in value.items()}
    return [_redact_prose(item, place) for item in value] if isinstance(value, list | tuple) else value


def _redact_field(parent: dict[str, Any], key: str, place: Place) -> Any:
    value = parent[key]
    if key in _PROSE or (key == "reason" and " " in str(value)):  # Kubernetes's reasons are names
        return _redact_prose(value, Place.GAME_OUTPUT if "exitCode" in parent else Place.TEXT)
    if key == LAST_APPLIED:
        return mask_of(value)
    if key == "env" and isinstance(value, list | tuple):
        return [each | {"value": mask_of(each["value"])} if _is_variable(each) else each for each in value]
    if key in _CONTAINERS and isinstance(value, list | tuple):
        distinct = {each for each in _environment_values(parent) if len(each) >= SHORTEST_DISTINCT}
        longest_first = sorted(distinct, key=lambda each: (-len(each), each))
        return [redact(_with_arguments_masked(each, longest_first), place) for each in value]
    if key in _LAUNCH or key == "annotations":
        return redact(value, Place.GAME_OUTPUT)
    if key == "body" and parent.get("path") == "/metadata/annotation" and _is_variable(value):
        return redact(value) | {"value": redact(value["value"], Place.GAME_OUTPUT)}  # as it will be once stored
    if _COMPARED_ANNOTATION.match(str(key)):
        return redact(value)
    return redact(value, Place.TEXT if key in _FREE_FORM else place)


def _with_arguments_masked(container: Any, values: list[str]) -> Any:
    if not isinstance(container, dict):
        return container

    def masked(argument: Any) -> Any:
        for value in values if isinstance(argument, str) else ():
            argument = argument.replace(value, mask_of(value))
        return argument

    launch = (key for key in _LAUNCH if isinstance(container.get(key), list | tuple))
    return container | {key: [masked(each) for each in container[key]] for key in launch}


def _without_dumped_values(text: str) -> str:
    if not any(sign in text for sign in _SIGNS_OF_A_DUMP):
        return text
    return _DUMPED.sub(lambda found: (found["go"] or found["json"]) + MASK, text)


def _is_variable(value: Any) -> bool:
    return isinstance(value, dict) and "value" in value


def _environment_values(value: Any) -> Iterator[str]:
    """The sidecar's are Agones's own, and hold the server's name."""
    if isinstance(value, dict) and value.get("name") != SIDECAR_CONTAINER:
        for key, item in value.items():
            if key == "env" and isinstance(item, list | tuple):
                yield from (str(each["value"]) for each in item if _is_variable(each))
            elif not isinstance(item, str):
                yield from _environment_values(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _environment_values(item)


def _names(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key in ("name", "namespace", "image") and isinstance(item, str):
                yield item
            elif key not in ("data", "stringData"):
                yield from _names(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _names(item)
