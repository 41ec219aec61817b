"""Which Kubernetes goes with which Agones."""

import re

from agonize.errors import BadInput

# Each release's oldest Kubernetes. It supports that one and the next two. Agones's manual has been wrong about
# 1.54 and 1.56, so these are the versions that it tests each release on in its own CI.
_OLDEST = {
    "1.53": 31,
    "1.54": 32,
    "1.55": 32,
    "1.56": 32,
    "1.57": 33,
    "1.58": 33,
    "1.59": 33,
    "1.60": 34,
    "1.61": 34,
    "1.62": 34,
}


def minor_release(version: str) -> tuple[int, int] | None:
    """(1, 60) of `1.60.0-dev-abc123`, and (1, 34) of `v1.34.3-gke.1`."""
    found = re.match(r"v?(\d+)\.(\d+)", version)
    return (int(found[1]), int(found[2])) if found else None


def require_supported(kubernetes: str, system: dict[str, str]) -> None:
    """Says nothing of a version that it does not know."""
    agones, release = minor_release(system["version"]), minor_release(kubernetes)
    oldest = agones and _OLDEST.get("{}.{}".format(*agones))
    if oldest and release and not (1, oldest) <= release <= (1, oldest + 2):
        raise BadInput(
            f"Agones {system['version']} supports Kubernetes 1.{oldest} to 1.{oldest + 2}, not {kubernetes}. "
            "Choose another cluster, or give --any-kubernetes to try it all the same."
        )
