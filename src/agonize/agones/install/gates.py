"""Feature gates, as users type them and as Agones wants them."""

import difflib
import re
from collections.abc import Mapping

from agonize.cluster.errors import BadInput

# The spellings that Agones's own parser takes.
_TRUTH = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def parse_gates(text: str, known: Mapping[str, bool]) -> dict[str, bool]:
    """`A=true,B=false`, or with `&` between."""
    gates = {}
    for entry in filter(None, map(str.strip, re.split(r"[,&]", text))):
        name, _, value = map(str.strip, entry.partition("="))
        if name not in known:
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


def format_gates(gates: Mapping[str, bool]) -> str:
    return "&".join(f"{name}={str(on).lower()}" for name, on in sorted(gates.items()))
