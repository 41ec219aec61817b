"""The optional parts of a build. Agones has them all; a chart that has fewer declares which."""

from collections.abc import Mapping

CAPABILITIES = {
    "allocator": "the allocator service",
    "grpc": "gRPC",
    "multi-cluster": "multi-cluster allocation",
    "queued-writes": "a sidecar that queues its writes",
    "gate-switching": "feature gates that can be switched",
    "known-faults": "the known faults of Agones",
}


def declared_capabilities(chart_annotations: Mapping[str, str]) -> list[str]:
    declared = chart_annotations.get("agonize.dev/capabilities")
    return list(CAPABILITIES) if declared is None else declared.replace(",", " ").split()
