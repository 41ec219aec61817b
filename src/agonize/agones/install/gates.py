"""Feature gates, as users type them and as Agones wants them."""

import difflib
import re
from collections.abc import Iterable, Mapping

from agonize.cluster.errors import BadInput

# The spellings that Agones's own parser takes.
_TRUTH = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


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


def format_gates(gates: Mapping[str, bool]) -> str:
    return "&".join(f"{name}={str(on).lower()}" for name, on in sorted(gates.items()))
