"""The summary of a GameServer that the SDK gives its game, as `message GameServer` in sdk.proto has it."""

from typing import Any

from agonize.history.objects import GameServer
from agonize.model.coverage import Coverage
from agonize.model.sidecar.calls import number
from agonize.model.stamps import seconds

_MASKS = ("REDACTED", "redacted:")


def version_of(summary: dict[str, Any]) -> int | None:
    return number((summary.get("object_meta") or {}).get("resource_version"))


def differences(summary: dict[str, Any], server: GameServer, coverage: Coverage) -> list[str]:
    true = _summary_of(server)
    # A later release may show more, and a part whose gate is off is left out.
    known = {f"{part}.{field}" for part, fields in true.items() for field in fields}
    known -= set() if coverage.gate_may_be_on("CountsAndLists") else {"status.counters", "status.lists"}
    if server.spec.health.disabled:  # then Agones stores no defaults, which the history's reader fills in
        true["spec"]["health"] = (summary.get("spec") or {}).get("health", {}) | {"disabled": True}
    known -= set() if coverage.header.gates.get("PlayerTracking") else {"status.players"}
    shown, stored = _flat(summary), _flat(true)
    return [
        f"{path} is {shown.get(path, 'missing')} and should be {stored.get(path, 'missing')}"
        for path in sorted(shown.keys() | stored.keys())
        if shown.get(path) != stored.get(path)
        and ".".join(path.split(".")[:2]) in known
        and not any(mask in shown.get(path, "") + stored.get(path, "") for mask in _MASKS)
    ]


def _summary_of(server: GameServer) -> dict[str, dict[str, Any]]:
    metadata, health, status = server.metadata, server.spec.health, server.status
    players = status.players
    return {
        "object_meta": {
            "name": metadata.name,
            "namespace": metadata.namespace,
            "uid": metadata.uid,
            "resource_version": metadata.resource_version,
            "generation": metadata.generation,
            "creation_timestamp": int(seconds(metadata.creation_timestamp) or 0),
            "deletion_timestamp": int(seconds(metadata.deletion_timestamp) or 0),
            "labels": metadata.labels,
            "annotations": metadata.annotations,
        },
        "spec": {
            "health": {
                "disabled": health.disabled,
                "period_seconds": health.period_seconds,
                "failure_threshold": health.failure_threshold,
                "initial_delay_seconds": health.initial_delay_seconds,
            }
        },
        "status": {
            "state": status.state,
            "address": status.address,
            "addresses": [{"type": each.type, "address": each.address} for each in status.addresses or ()],
            "ports": [{"name": each.name, "port": each.port} for each in status.ports or ()],
            "players": players and {"count": players.count, "capacity": players.capacity, "ids": players.ids},
            "counters": {
                name: {"count": c.count, "capacity": c.capacity} for name, c in (status.counters or {}).items()
            },
            "lists": {name: {"capacity": v.capacity, "values": v.values} for name, v in (status.lists or {}).items()},
        },
    }


def _flat(value: Any, path: str = "") -> dict[str, str]:
    """Each value as text, by its path. Protobuf's JSON may leave out a zero, and writes large numbers as text."""
    if isinstance(value, dict | list):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: text for name, part in parts for key, text in _flat(part, f"{path}.{name}".lstrip(".")).items()}
    if path.startswith(("object_meta.labels.", "object_meta.annotations.")):  # where empty differs from missing
        return {path: repr(value)}
    return {path: str(value)} if value and value != "0" else {}
