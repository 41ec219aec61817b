"""Who wrote a field, as far as an object's managed fields tell."""

from typing import Any


def state_writer(server: dict[str, Any]) -> str:
    for entry in server["metadata"].get("managedFields") or ():
        if "f:state" in entry.get("fieldsV1", {}).get("f:status", ()):
            return str(entry.get("manager", ""))
    return ""
