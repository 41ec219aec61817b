"""Release numbers, of Agones and of Kubernetes."""

import re


def minor_release(version: str) -> tuple[int, int] | None:
    """(1, 60) of `1.60.0-dev-abc123`, and (1, 34) of `v1.34.3-gke.1`."""
    found = re.match(r"v?(\d+)\.(\d+)", version)
    return (int(found[1]), int(found[2])) if found else None
