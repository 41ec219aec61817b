"""Cutting a masked message down to the part that tells its cause."""

import re
from functools import lru_cache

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
