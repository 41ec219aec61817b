"""An object is refused only for what its author wrote."""

import re
from typing import Any, NamedTuple

from agonize.checks.base import Check
from agonize.history.events import Completed, Event, Invoked

_KINDS = ("GameServer", "GameServerSet", "Fleet", "FleetAutoscaler")
# How the API server says that a value breaks the CRD's schema. A webhook's own complaints have no "in body".
_AGAINST_THE_SCHEMA = re.compile(r"([\w.\[\]-]+): Invalid value: (\S+): \1 in body")
_ANY_COMPLAINT = re.compile(r": (?:Invalid|Required|Unsupported|Duplicate) value|: Too (?:long|many)|: Forbidden")


class Blame(NamedTuple):
    values: dict[str, str]  # what the API server found in each field that it refused


class DefaultsValid(Check):
    name = "defaults-valid"
    promise = "The defaults that Agones fills into a new object do not get it refused."
    observes = (Invoked, Completed)

    def __init__(self) -> None:
        self._asked: dict[str, Invoked] = {}

    def observe(self, event: Event) -> None:
        if isinstance(event, Invoked) and event.action == "create" and event.target.kind in _KINDS:
            self._asked[event.operation] = event
        elif isinstance(event, Completed) and (asked := self._asked.pop(event.operation, None)):
            blamed = dict(_AGAINST_THE_SCHEMA.findall(event.error))
            is_all = len(blamed) == len(_ANY_COMPLAINT.findall(event.error))
            if event.outcome == "ok":
                self.judged()
            elif blamed and is_all and not any(_has(asked.request, field) for field in blamed):
                self.judged()
                ref = f"{asked.target.namespace}/{asked.target.name}"
                message = f"{asked.target.kind} {ref} was refused for its {min(blamed)}, which it did not have."
                self.violated(ref, message, asked, event, facts=Blame(blamed))


def _has(manifest: Any, field: str) -> bool:
    """Also where the path cannot be followed, as through a key with a dot in it. A status is made from the spec."""
    for part in re.findall(r"[^.\[\]]+", re.sub(r"^status\b", "spec", field)):
        if isinstance(manifest, list) and part.isdecimal() and int(part) < len(manifest):
            manifest = manifest[int(part)]
        elif not isinstance(manifest, dict) or any(key.startswith(f"{part}.") for key in manifest):
            return True
        elif (manifest := manifest.get(part)) is None:
            return False
    return True
