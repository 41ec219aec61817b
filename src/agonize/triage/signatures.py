"""A failure's masked message is cut down to a short reason. Its signature is the hash of that, and of nothing else."""

import hashlib
import heapq
import re
from collections.abc import Mapping
from functools import lru_cache

# Raise it with any change that words a reason differently.
VERSION = 1

_LONGEST = 300
_WORD = re.compile(r"(?<![<\w])[A-Za-z]{2,}")
# Unrelated tests compare values of one type.
_TYPED_VALUE = re.compile(r"(?<![\w.])[\w.]++(?=\{\.\.\.\}|\((?:nil|<n>)\))")
# These say that something went wrong, and not what.
_EMPTY_WORDS = re.compile(
    r"""a[nst]|actual|after|and|are|assert|assertion(error|failederror)?|be|but|by|can|cancell?ed|cannot|code|condition
    |connect|connection|context|could|deadline|desc|diff|did|does|empty|eof|equal|err|errors?|exceeded|exception
    |exit(ed)?|expect(ed)?|fail(ed|ure)?|false|for|found|from|got|greater|ha[sd]|have|in|is|it|items?|less|match
    |mismatch|never|nil|no|none|not|null|of|on|or|out|output|read|received|result|rpc|satisfied|should|status|test|than
    |the|time[ds]?|timeout(error)?|to|true|unexpected|value|wait(ed|ing)?|want(ed)?|was|were|while|with|within|zero
    |deadlineexceeded|unknown|allowed|between|contain|differ(ence)?|elements|max""",
    re.VERBOSE,
)
# In `quota: q, used: 1, limited: 1` the colons wrap no error.
_LISTS_VALUES = re.compile(r", \w+$")
_TELLING = 2

_HINT_WORD = re.compile(r"(?<![<\w])\w{2,}")
_HINTS_SHOWN = 3
_LEAST_SHARE = 0.5


@lru_cache(maxsize=4096)
def signature_of(reason: str) -> str:
    return hashlib.sha256(f"{VERSION} {reason}".encode(errors="backslashreplace")).hexdigest()[:12]


@lru_cache(maxsize=4096)
def root_cause(masked: str) -> str:
    """Go wraps an error in the words of each caller, which differ by test. Keep the innermost that say something."""
    links = masked.split(": ")
    told = 0
    for place in range(len(links) - 1, 0, -1):
        if _LISTS_VALUES.search(links[place]) or _LISTS_VALUES.search(links[place - 1]):
            continue
        told += _telling_words(links[place])
        if told >= _TELLING:
            cause = ": ".join(links[place:])
            return cause.removesuffix(")") if "(" not in cause else cause
    return masked


@lru_cache(maxsize=4096)
def is_vague(masked: str) -> bool:
    return not _telling_words(masked)


def placed(masked: str, place: str) -> str:
    """A reason such as `Should be true` is one cause only within one test or helper."""
    short = masked if len(masked) <= _LONGEST else f"{masked[: _LONGEST * 2 // 3]} ... {masked[-_LONGEST // 3 :]}"
    return f"{short or 'failed without a message'} (in {place})" if is_vague(masked) and place else short or "failed"


def without_sighting(reason: str) -> str:
    """As a time-out reads without the log lines that say where it was stuck."""
    return reason.partition(" (last seen ")[0]


def _telling_words(text: str) -> int:
    return sum(not _EMPTY_WORDS.fullmatch(word.lower()) for word in _WORD.findall(_TYPED_VALUE.sub("", text)))


def near_matches(reason: str, candidates: Mapping[str, str]) -> list[str]:
    """The signatures whose reasons share most words with this one, best first. They are hints, and never merged."""
    words = _words(reason)
    ranked = []
    for signature, other in candidates.items():
        theirs = _words(other)
        share = 2 * len(words & theirs) / (len(words) + len(theirs) or 1)
        # A paste often lacks the log lines from which the end of a reason is taken.
        extends = other.startswith(f"{reason} (") or reason.startswith(f"{other} (")
        if extends or share >= _LEAST_SHARE:
            ranked.append((not extends, -share, signature))
    return [signature for *_, signature in heapq.nsmallest(_HINTS_SHOWN, ranked)]


def _words(reason: str) -> set[str]:
    return set(_HINT_WORD.findall(reason.lower()))
