"""Tells faults apart: violations have one signature if they differ only in names, numbers and times."""

import hashlib
import re

from agonize.checks.base import Violation
from agonize.checks.servers.stability import PANICKED
from agonize.history.objects import ROLES

_PARTICULARS = (
    # What a call or a value held, with whatever is nested in it.
    (re.compile(r"\{.*\}|\[.*\]"), "_"),
    (re.compile(r"""(?<!\w)(?:"[^"]*"|'[^']*')"""), "_"),
    # Reasons come in every combination, so the first stands for all.
    (re.compile(r"; .*?(?=\.?$)"), ""),
    # The name of a counter or a list, which is all that a route has of the user's.
    (re.compile(r"(?<=/counters/)[\w-]+|(?<=/lists/)[\w-]+"), "_"),
    (re.compile(r"\b(counter|list|label|annotation|key|port|range|capacity of) [\w./-]+"), r"\1 _"),
    # Every namespace, generated name, number and time has a digit or a slash, or is a long run of one letter.
    (re.compile(r"(?<![\w/])[\w.:+-]*(?:\d|\w/|(\w)\1{9})[\w./:+%-]*(?<![.:])"), "_"),
    (re.compile(r"\b(?:Ready|Reserved|Allocated)\b"), "in service"),
    (re.compile(r"_(?:(?:,| and| or)? _)+"), "_"),
    (re.compile(r"\b(server|replica|time|call|second)s\b"), r"\1"),
)
# Which program it was, and what Go said. That is often in quotes, and the same panic is logged in several ways.
_PANIC = re.compile(
    rf'({"|".join(ROLES)})\S* {PANICKED} .*?(?:panic="|panic: |panic serving \S+ )([^"]*?)(?:"|\\n| \[recov|$)'
)


def signature_of(violation: Violation) -> str:
    """The name of its known fault, or else its check with a digest of what is left of its message."""
    if violation.known_fault:
        return violation.known_fault
    panic = _PANIC.search(violation.message)
    words = in_general(f"{panic[1]} {panic[2]}" if panic else violation.message)
    return f"{violation.check}-{hashlib.sha256(words.encode()).hexdigest()[:6]}"


def in_general(text: str) -> str:
    for pattern, replacement in _PARTICULARS:
        text = pattern.sub(replacement, text)
    return text
