"""Reasons that resemble one another. They are hints only, and never merge two signatures."""

import heapq
import re
from collections.abc import Mapping

_WORD = re.compile(r"(?<![<\w])\w{2,}")
_SHOWN = 3
_LEAST_SHARE = 0.5


def near_matches(reason: str, candidates: Mapping[str, str]) -> list[str]:
    """The signatures whose reasons share most words with this one, best first."""
    words = _words(reason)
    ranked = []
    for signature, other in candidates.items():
        theirs = _words(other)
        share = 2 * len(words & theirs) / (len(words) + len(theirs) or 1)
        # A paste often lacks the log lines from which the end of a reason is taken.
        extends = other.startswith(f"{reason} (") or reason.startswith(f"{other} (")
        if extends or share >= _LEAST_SHARE:
            ranked.append((not extends, -share, signature))
    return [signature for *_, signature in heapq.nsmallest(_SHOWN, ranked)]


def _words(reason: str) -> set[str]:
    return set(_WORD.findall(reason.lower()))
