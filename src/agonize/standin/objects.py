"""What all the programs share: reading Kubernetes objects, which stay plain JSON here, and the planted bug."""

import os
import re
from datetime import UTC, datetime, timedelta
from typing import Any

Json = dict[str, Any]

FINALIZER = "agones.dev/controller"
FLEET_LABEL = "agones.dev/fleet"
LAST_ALLOCATED = "agones.dev/last-allocated"

_WORD = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
# The bug that this installation has on purpose. `chart/planted-bugs.yaml` describes each.
PLANTED_BUG = os.environ.get("PLANTED_BUG", "")


def name(item: Json) -> str:
    return str(item["metadata"]["name"])


def labels(item: Json) -> dict[str, str]:
    return item["metadata"].get("labels") or {}


def annotations(item: Json) -> dict[str, str]:
    return item["metadata"].get("annotations") or {}


def terminating(item: Json) -> bool:
    return "deletionTimestamp" in item["metadata"]


def state(server: Json) -> str:
    return str(server["status"]["state"])


def live(server: Json) -> bool:
    return not terminating(server) and state(server) != "Shutdown"


def development_address(server: Json) -> str | None:
    return annotations(server).get("agones.dev/dev-address")


def owned_by(owner: Json) -> Json:
    """What goes into the metadata of an object that `owner` makes."""
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"uid": owner["metadata"]["uid"]}
    return {
        "namespace": owner["metadata"]["namespace"],
        "ownerReferences": [reference | {"name": name(owner), "controller": True}],
    }


def metadata_complaints(metadata: Json) -> list[str]:
    """Why Kubernetes would refuse these labels and annotations."""
    given = metadata.get("labels") or {}
    keys = [*given, *(metadata.get("annotations") or {})]
    bad = [key for key in keys if not re.fullmatch(rf"([a-z0-9.-]{{1,253}}/)?{_WORD}", key, re.ASCII)]
    bad += [value for value in given.values() if not re.fullmatch(f"({_WORD})?", value, re.ASCII)]
    return [f"{text!r} is no name of up to 63 letters, digits, dots and dashes" for text in bad]


def percentage(amount: int | str) -> int | None:
    return int(amount[:-1]) if isinstance(amount, str) and amount.endswith("%") else None


def timestamp(seconds_from_now: float = 0) -> str:
    return (datetime.now(UTC) + timedelta(seconds=seconds_from_now)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def planted(bug: str) -> bool:
    return bug == PLANTED_BUG
