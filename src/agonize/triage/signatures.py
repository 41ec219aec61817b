"""A failure's masked message is cut down to a short reason. Its signature is the hash of that, and of nothing else."""

import hashlib
import heapq
import re
from collections.abc import Mapping
from functools import lru_cache
from http import HTTPStatus

# Raise it with any change that words a reason differently.
VERSION = 1

UNEXPLAINED, UNBUILT = "failed without a message", "build failed"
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
_LONGEST_TEXT = 2000
_LONGEST_WORD = 300
# A chat or word processor changes these in a paste.
AS_TYPED = {0x2018: "'", 0x2019: "'", 0x201C: '"', 0x201D: '"', 0x2013: "-", 0x2026: "..."}

_FORMS = re.compile(
    r"""(?<![\w.])(?:
      (?P<url>[a-z][a-z0-9+]{1,15}://[^"'<>]*[^"'<>:,.)])
    | (?P<time>\d{4}[-/]\d\d[-/]\d\d(?:T[\d:.]+(?:Z|[+-][\d:]+)?)?|\d\d?:\d\d:\d\d(?:[.,]\d+)?(?![:\w]))
    | (?P<address>(?:\d{1,3}(?:\.\d{1,3}){3}|\[[0-9a-f]*:[0-9a-f:.]+\]|localhost)(?::\d+)?
        | [0-9a-f]{1,4}(?::[0-9a-f]{0,4}){2,7}(?<!:)(?!\w) | [a-z][\w.-]*\.[a-z]+(?<!\.go)(?<!\.py):\d{2,5}\b)
    | (?P<path>(?:\.{0,2}/|[A-Z]:\\)[\w.@+~-]+(?:[/\\][\w.@+~-]+)+)
    | (?P<number>(?:0x[0-9a-fA-F]+|-?(?:\d+(?:[.,]\d+)*(?:e[+-]?\d+|[nuµm]?s|[mh]|[kKMGT]i?B?)?)++)(?![\w-]|/\w*[a-z]))
    | (?P<word>\w(?:[\w./-]*\w)?)
    )""",
    re.VERBOSE,
)
# Kubernetes ends a generated name with five of these, often with no dash before them.
_RANDOM_TAIL = re.compile(r"[a-z0-9][a-z0-9.-]{2,}[bcdfghjklmnpqrstvwxz2456789]{5}(?<!ngths)(?<!https)")
_TERM = re.compile(
    r"(?:u?int|float|utf-?|base|sha|md|https?|ipv|tcp|udp|x|v|p|h)\d{1,3}(?:(?:alpha|beta)\d)?|k8s|e2e"
    r"|_*[A-Z][A-Za-z_]*\d{0,3}(?:[A-Z_][A-Za-z_]*)?|Test\w+"
)
_SOURCES = (".go", ".py")
_DIGIT = re.compile(r"\d")
_PART = re.compile(r"[./]")

_CODE = re.compile(r'(?:[sS]tatus|[cC]ode|HTTP(?:/[\d.]{1,3})?|signal|errno)[" :=]{1,4}\d{1,3}\b(?![.:/-]\d)')
_PAIR = re.compile(r"([2-5]\d\d)\b(?<![\w.:]\d\d\d)\D{1,24}\b([2-5]\d\d)\b")
_STATUSES = {str(status.value) for status in HTTPStatus}
_SUCCESSES = {"200", "201", "202", "204"}
# Digits that are to be kept pass the masks as characters of the private use area.
_HIDE = {ord("0") + digit: 0xE000 + digit for digit in range(10)}
_SHOW = {hidden: digit for digit, hidden in _HIDE.items()}

_KINDS = r"(?:[Gg]ame[Ss]erver(?:[Ss]et)?|[Ff]leet(?:[Aa]uto[Ss]caler)?|[Pp]od|[Nn]ode|[Ss]ecret|[Nn]amespace)"
_NAMED = re.compile(
    rf"""(\b(?:{_KINDS}s?|[a-z]+s\.[a-z.]{{1,60}}|services|deployments|configmaps|serviceaccounts):?[ ]["'])
        (?:[a-z][\w.-]*|<n>)(?=["'])
    | (\b{_KINDS}:?[ ])(?:[a-z]++[-/][\w./-]*\w|default\b)
    | (\b[Nn]amespace:?[ ])<n>
    | (\bfor[ ])[a-z]++-[\w.-]++(?=[ ]to[ ])""",
    re.VERBOSE,
)
_REPEATED = re.compile(r"""(["']?<\w+>["']?)(?:,? \1)+""")

_BRACKET = re.compile(r"map\[|[{}\[\]]")
_STATE = re.compile(r'\b(State|Phase|Reason|Code|state|phase|reason|code)"?[:=] ?"?([A-Z][A-Za-z]{1,40}|\d{1,3})\b')
_STATES_KEPT = 3
# As %#v prints an error.
_ERROR_VALUE = re.compile(r"&?\b\w{1,40}\.\w{1,60}\{")
_ERROR_TEXT = re.compile(r'\b(?:s|msg|Message):"((?:[^"\\]|\\.)++)"')


@lru_cache(maxsize=4096)
def signature_of(reason: str) -> str:
    known = reason.replace("\ufffd", "")  # it stands for bytes that were no text, and differ each time
    return hashlib.sha256(f"{VERSION} {known}".encode(errors="backslashreplace")).hexdigest()[:12]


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
    return f"{short or UNEXPLAINED} (in {place})" if is_vague(masked) and place else short or "failed"


def is_unexplained(reason: str) -> bool:
    """It may stand for any number of causes."""
    return reason.startswith((UNEXPLAINED, f"{UNBUILT} (in "))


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


def mask(text: str) -> str:
    text = without_dumps(text if text.isascii() else text.translate(AS_TYPED))
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2].rpartition(' ')[0]} ... {text[-_LONGEST_TEXT // 2 :].partition(' ')[2]}"
    if "tatus" in text or "ode" in text or "HTTP" in text or "signal" in text or "errno" in text:
        text = _CODE.sub(_hide, text)
    text = _PAIR.sub(_hide_statuses, text) if "20" in text else text
    return _mask_phrases(" ".join(map(_mask_word, text.split())))


def _hide(found: re.Match[str]) -> str:
    return found[0].translate(_HIDE)


def _hide_statuses(found: re.Match[str]) -> str:
    pair = {found[1], found[2]}
    return _hide(found) if pair <= _STATUSES and pair & _SUCCESSES else found[0]


@lru_cache(maxsize=16384)
def _mask_word(word: str) -> str:
    return "<name>" if len(word) > _LONGEST_WORD else _FORMS.sub(_mask_form, word)


def _mask_form(found: re.Match[str]) -> str:
    if found.lastgroup == "word":
        return "<name>" if _is_generated(found[0]) else found[0]
    if found.lastgroup == "path" and found[0].endswith(_SOURCES):
        return found[0].rpartition("/")[2]
    return "<n>" if found.lastgroup == "number" else f"<{found.lastgroup}>"


def _is_generated(word: str) -> bool:
    if _DIGIT.search(word) and any(_DIGIT.search(part) and not _TERM.fullmatch(part) for part in _PART.split(word)):
        return not word.endswith(_SOURCES)
    return bool(_RANDOM_TAIL.fullmatch(word.rpartition("/")[2]))


@lru_cache(maxsize=4096)
def _mask_phrases(text: str) -> str:
    text = _NAMED.sub(lambda found: f"{found[found.lastindex or 0]}<name>", text)
    return _REPEATED.sub(r"\1", text).translate(_SHOW)


def without_dumps(text: str) -> str:
    """Of a printed struct or map, only states and codes say anything about a cause."""
    if "{" not in text and "map[" not in text:
        return text
    kept, start, depth = [], 0, 0
    for bracket in _BRACKET.finditer(text):
        if depth:
            depth += -1 if bracket[0] in "}]" else 1
            if not depth:
                kept.append(_digest(text[start : bracket.end()]))
                start = bracket.end()
        elif bracket[0] in ("{", "map["):
            kept.append(text[start : bracket.start()])
            start, depth = bracket.start(), 1
    return "".join([*kept, _digest(text[start:]) if depth else text[start:]])


def _digest(dump: str) -> str:
    states = sorted({f"{key}={value}" for key, value in _STATE.findall(dump)})
    return f"{{{' '.join(states[:_STATES_KEPT]) or '...'}}}"


def text_of_error(printed: str) -> str:
    """What the error would have said of itself, had it not been printed as a struct."""
    found = _ERROR_VALUE.match(printed) and _ERROR_TEXT.search(printed)
    return found[1].replace('\\"', '"') if found else printed
