"""What an Agones supports: its feature gates, its versions of Kubernetes, and its optional parts."""

import difflib
import re
from collections.abc import Iterable, Mapping

from agonize.errors import BadInput
from agonize.history.releases import minor_release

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
# The spellings that Agones's own parser takes.
_TRUTH = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
# Agones goes on taking a stable gate, and ignores its value. The chart does not reliably say which those are:
# that of 1.62 still lists CountsAndLists as beta.
_STABLE_SINCE = {
    "DisableResyncOnSDKServer": (1, 49),
    "AutopilotPassthroughPort": (1, 54),
    "PortRanges": (1, 59),
    "RollingUpdateFix": (1, 59),
    "PortPolicyNone": (1, 60),
    "CountsAndLists": (1, 62),
}
# Agones lists a gate while its feature is still being written. Before 1.58 the processor only held an election.
_WORKS_SINCE = {"ProcessorAllocator": (1, 58)}
CAPABILITIES = {
    "allocator": "the allocator service",
    "grpc": "gRPC",
    "multi-cluster": "multi-cluster allocation",
    "queued-writes": "a sidecar that queues its writes",
    "gate-switching": "feature gates that can be switched",
    "real-agones": "the real Agones",
    "known-faults": "the known faults of Agones",
}


def require_supported(kubernetes: str, system: dict[str, str]) -> None:
    """Says nothing of a version that it does not know."""
    agones, release = minor_release(system["version"]), minor_release(kubernetes)
    oldest = agones and _OLDEST.get("{}.{}".format(*agones))
    if oldest and release and not (1, oldest) <= release <= (1, oldest + 2):
        raise BadInput(
            f"Agones {system['version']} supports Kubernetes 1.{oldest} to 1.{oldest + 2}, not {kubernetes}. "
            "Choose another cluster, or give --any-kubernetes to try it all the same."
        )


def parse_gates(text: str, known: Mapping[str, bool]) -> dict[str, bool]:
    """`A=true,B=false`, or with `&` or spaces between. Any name passes where a chart lists none as `known`."""
    gates = {}
    for entry in re.findall(r"[^,&\s]+", re.sub(r"\s*=\s*", "=", text)):
        name, _, value = entry.partition("=")
        if known and name not in known:
            by_lower_case = {gate.lower(): gate for gate in known}
            close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
            advice = f"Did you mean {by_lower_case[close[0]]}? " if close else ""
            raise BadInput(
                f"This Agones has no feature gate {name!r}. {advice}Choose from: {', '.join(sorted(known))}."
            )
        if value.lower() not in _TRUTH:
            raise BadInput(f"The feature gate {entry!r} is neither on nor off. Write {name}=true or {name}=false.")
        gates[name] = _TRUTH[value.lower()]
    return gates


def refuse_stray_gates(sets: Iterable[str], known: Mapping[str, bool]) -> None:
    """Helm cuts `--set agones.featureGates=A=true,B=true` at the comma, and B becomes a value that nothing reads."""
    for each in sets:
        for assignment in re.split(r"(?<!\\),", each):
            name, equals, _ = assignment.strip().partition("=")
            if equals and name in known:
                raise BadInput(
                    f"In --set {each}, Helm takes {name} for a value of its own, not a feature gate. "
                    f"Give it as --gates {assignment.strip()}."
                )


def is_stable(gate: str, version: str) -> bool:
    release = minor_release(version)
    return gate in _STABLE_SINCE and release is not None and release >= _STABLE_SINCE[gate]


def is_unfinished(gate: str, version: str) -> bool:
    release = minor_release(version)
    return gate in _WORKS_SINCE and release is not None and release < _WORKS_SINCE[gate]


def gates_in_effect(gates: Mapping[str, bool], version: str) -> dict[str, bool]:
    """What this Agones does when it is given these gates."""
    return {name: on or is_stable(name, version) for name, on in gates.items()}


def refuse_impossible_gates(asked: Mapping[str, bool], version: str) -> None:
    for name, on in asked.items():
        if on and is_unfinished(name, version):
            raise BadInput(f"{name} does not work yet in Agones {version}. Take {name}=true out of --gates.")
        if not on and is_stable(name, version):
            raise BadInput(f"{name} is always on in Agones {version}. Take {name}=false out of --gates.")


def format_gates(gates: Mapping[str, bool]) -> str:
    return "&".join(f"{name}={str(on).lower()}" for name, on in sorted(gates.items()))


def declared_capabilities(chart_annotations: Mapping[str, str]) -> list[str]:
    declared = chart_annotations.get("agonize.dev/capabilities")
    return list(CAPABILITIES) if declared is None else declared.replace(",", " ").split()
