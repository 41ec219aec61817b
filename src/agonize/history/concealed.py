"""The values that this process must not save or print, and how far the search for each of them goes."""

import base64
import hashlib
import json
import re
import secrets
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from functools import cached_property
from html.entities import codepoint2name
from typing import Any, NamedTuple

import yaml

# A shorter piece of text would be found by chance.
SHORTEST_DISTINCT = 6

_PLAIN_RUN = re.compile("[A-Za-z0-9]+")
_BACKSLASHES = r"\\{1,16}"  # each level of quoting doubles them
_LETTER_ESCAPES = {"\t": "t", "\n": "n", "\r": "r", "\b": "b", "\f": "f"}
# An escape such as \n or %20 ends in a letter or digit, and still comes between words.
_WORD_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=\\u[0-9A-Fa-f]{4})|(?<=[0-9\[]m))"
_WORD_END = r"(?![\w-])"
_CUT = "..."
_WRAPPED_AT = (64, 76)
_LONGEST_WRAPPED = 8192  # each line is one more search in every event

MASK = "REDACTED"
# A watch may see a new one for every match. Those that were seen last are kept.
ENVIRONMENT_VALUES_KEPT = 1000

# Never stored, so a short value cannot be found by trying candidates.
_KEY = secrets.token_bytes(16)
_LIKE_A_NAME = re.compile(r"[a-z0-9./:@-]{,15}|[A-Za-z]{,15}|[0-9-]+T[0-9:]+Z")
_LIKE_A_WORD = re.compile(r"[A-Z]?[a-z]{,11}|[0-9]{,11}|[0-9]*[.:][0-9.:]*")
_ASSIGNED = re.compile(r"""^\s*(?:export )?[\w.-]+\s*=\s*["']?(.*?)["']?\s*$|://[^/:@\s]*:([^@\s]+)@""", re.MULTILINE)
_OUR_WORDS = "agones agonize default kubernetes gameservers controller allocator extensions processor Allocated"


class Spellings:
    """Finds one value in text however a program has written it: escaped, encoded, or cut short.

    Each character that is no letter or digit may be escaped in its own way, or several times.
    """

    def __init__(self, value: str, whole_word: bool) -> None:
        self.value = value
        self.whole_word = whole_word
        # No escaping changes this, so most text is ruled out without the pattern.
        self.anchor = max(_PLAIN_RUN.findall(value), key=len, default="")

    def replace(self, text: str, mask: str) -> str:
        if self.anchor in text:
            text = self._pattern.sub(mask, text)
        return self._replace_around_cuts(text, mask) if _CUT in text and not self.whole_word else text

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        body = "".join(map(_spellings_of, re.sub(r"\\+", r"\\", self.value)))
        return re.compile(f"{_WORD_START}{body}{_WORD_END}" if self.whole_word else body)

    def _replace_around_cuts(self, text: str, mask: str) -> str:
        """pytest, for one, shortens a long text to its two ends."""
        head, tail = self.value[:SHORTEST_DISTINCT], self.value[-SHORTEST_DISTINCT:]
        if head not in text and tail not in text:
            return text
        pieces = text.split(_CUT)
        for place, piece in enumerate(pieces):
            if place and (end := piece.find(tail)) >= 0 and self.value.endswith(piece[: end + len(tail)]):
                piece = mask + piece[end + len(tail) :]
            if place < len(pieces) - 1 and (start := piece.rfind(head)) >= 0 and self.value.startswith(piece[start:]):
                piece = piece[:start] + mask
            pieces[place] = piece
        return _CUT.join(pieces)


def encodings_of(value: str) -> Iterator[str]:
    """Also of the value as it stands in JSON, and the lines of base64 that was wrapped."""
    for text in {value, json.dumps(value)[1:-1]}:
        yield from _encodings_of(text.encode(errors="surrogateescape"))
    encoded = base64.b64encode(value.encode(errors="surrogateescape")).decode().rstrip("=")
    for width in _WRAPPED_AT:
        if width < len(encoded) <= _LONGEST_WRAPPED:
            # The last character depends on what follows, such as the newline that `echo` adds.
            lines = (encoded[:-1][start : start + width] for start in range(0, len(encoded), width))
            yield from (line for line in lines if len(line) >= SHORTEST_DISTINCT)


def _encodings_of(value: bytes) -> Iterator[str]:
    """In base64 and hex. Within a longer text, as in basic authentication, base64 has three ways to fall."""
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(value).decode()
        if len(value) >= SHORTEST_DISTINCT:
            for shift in range(3):
                # Without the characters at either end that depend on the neighbours.
                yield encode(bytes(shift) + value).decode()[(shift * 4 + 2) // 3 : (shift + len(value)) * 4 // 3]
    if len(value) >= SHORTEST_DISTINCT:
        yield from (value.hex(), value.hex().upper())


def _spellings_of(character: str) -> str:
    if _PLAIN_RUN.match(character):
        return character
    point, octets = ord(character), character.encode(errors="surrogateescape")
    units = re.findall("....", character.encode("utf-16-be", "surrogatepass").hex())
    spellings = [
        "".join(f"%(?:25)*{octet:02x}" for octet in octets),
        "".join(f"{_BACKSLASHES}u{unit}" for unit in units),
        "".join(f"{_BACKSLASHES}x{octet:02x}" for octet in octets),
        rf"{_BACKSLASHES}(?:x|u|U)0*{point:x}",
        f"&#0*{point};|&#x0*{point:x};",
        *([r"\+"] if character == " " else []),
    ]
    with suppress(KeyError):
        spellings.append(f"&{codepoint2name[point]};")
    with suppress(KeyError):
        spellings.append(_BACKSLASHES + _LETTER_ESCAPES[character])
    if character == "\\":  # it stands for a whole run of them
        return rf"(?i:{'|'.join(spellings)}|\\){{1,32}}"
    return rf"(?i:{'|'.join(spellings)}|\\{{0,16}}{re.escape(character)})"


class Place(IntEnum):
    """A value that is masked in one place is masked in all that follow."""

    NAME = 0  # any string, even one that joins events or that a check compares
    TEXT = 1  # sentences and logs
    GAME_OUTPUT = 2  # and arguments and annotations; what is masked only here is masked as a whole word


class _Entry(NamedTuple):
    spellings: Spellings
    place: Place


class Concealed:
    """A value that could be a name or a common word is looked for in fewer places, or no report could be read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._public = {_OUR_WORDS}
        self._secrets: dict[str, _Entry] = {}
        self._environment: dict[str, list[_Entry]] = {}
        self._longest_first: dict[tuple[Place, bool], list[Spellings]] = {}
        self.revision = 0  # rises with each value that is learnt

    def declare_public(self, *texts: str) -> None:
        """Such as the command that repeats the run, which must still work where a value is a part of it."""
        with self._lock:
            self._public.update(texts)

    def add_secrets(self, values: Iterable[bytes], names: str = "") -> None:
        """`names` holds those of the objects that use them, which reports must go on showing."""
        with self._lock:
            known = len(self._secrets)
            for value in values:
                for part in _parts_of(value.decode(errors="surrogateescape")):
                    for text in (part, *encodings_of(part)):
                        self._secrets.setdefault(text, _entry(text, self._place_of_secret(text, names)))
            if len(self._secrets) > known:
                self._note_new_values()

    def add_setting(self, value: str) -> None:
        """Most settings are no secret, so one that could be an ordinary word is not looked for."""
        if len(value) >= SHORTEST_DISTINCT and not _LIKE_A_WORD.fullmatch(value):
            self.add_secrets([value.encode(errors="surrogateescape")])

    def add_environment(self, value: str, names: str = "") -> None:
        with self._lock:
            entries = self._environment.pop(value, None)
            if entries is None:
                entries = [
                    _entry(text, Place.GAME_OUTPUT if self._is_ordinary(text, names) else Place.TEXT)
                    for part in _parts_of(value)
                    if len(part) >= SHORTEST_DISTINCT
                    for text in {part, *encodings_of(part)}
                ]
                if entries:
                    self._note_new_values()
            if entries:
                self._environment[value] = entries
            if len(self._environment) > ENVIRONMENT_VALUES_KEPT:
                del self._environment[next(iter(self._environment))]

    def may_be_in(self, text: str) -> bool:
        return any(each.anchor in text for each in self._sought(Place.GAME_OUTPUT, only_secrets=False))

    def masked(self, text: str, place: Place) -> str:
        for each in self._sought(place, only_secrets=False):
            text = each.replace(text, MASK)
        return text

    def masked_alike(self, text: str, place: Place) -> str:
        """For what checks compare. Only Secrets, which are known before any object holds them, and each with its
        own mask. An environment value may be learnt at any time, and would make an unchanged object seem changed.
        """
        for each in self._sought(place, only_secrets=True):
            if each.anchor in text:
                text = each.replace(text, mask_of(each.value))
        return text

    def _note_new_values(self) -> None:
        self._longest_first.clear()
        self.revision += 1

    def _sought(self, place: Place, only_secrets: bool) -> list[Spellings]:
        with self._lock:
            if (place, only_secrets) not in self._longest_first:
                environment = () if only_secrets else (each for known in self._environment.values() for each in known)
                found = {each.spellings for each in (*self._secrets.values(), *environment) if each.place <= place}
                self._longest_first[place, only_secrets] = sorted(
                    found, key=lambda each: (-len(each.value), each.value)
                )
            return self._longest_first[place, only_secrets]

    def _place_of_secret(self, text: str, names: str) -> Place:
        if len(text) < SHORTEST_DISTINCT or self._is_public(text, names):
            return Place.GAME_OUTPUT
        return Place.TEXT if _LIKE_A_NAME.fullmatch(text) else Place.NAME

    def _is_ordinary(self, text: str, names: str) -> bool:
        return bool(_LIKE_A_WORD.fullmatch(text)) or self._is_public(text, names)

    def _is_public(self, text: str, names: str) -> bool:
        return any(text in each for each in (names, *self._public))


def mask_of(value: object) -> str:
    """Equal values get equal masks, so templates that differ only in a value still differ."""
    digest = hashlib.blake2s(str(value).encode(errors="backslashreplace"), key=_KEY, digest_size=4)
    return f"redacted:{digest.hexdigest()}"


def _entry(text: str, place: Place) -> _Entry:
    return _Entry(Spellings(text, whole_word=place is Place.GAME_OUTPUT), place)


def _parts_of(value: str) -> set[str]:
    """A value may be a whole file or a URL, of which a game prints one line, one field or the password."""
    inner = [*value.splitlines(), *("".join(found) for found in _ASSIGNED.findall(value))]
    with suppress(yaml.YAMLError, UnicodeError):  # JSON is YAML too
        inner += _scalar_values(yaml.parse(value, yaml.CSafeLoader))
    return {value.strip(), *(part for each in inner if len(part := each.strip()) >= SHORTEST_DISTINCT)} - {""}


def _scalar_values(events: Iterable[Any]) -> Iterator[str]:
    """All but the keys of mappings. Events, unlike a loaded document, cannot be blown up with aliases."""
    key_is_due: list[bool | None] = [None]  # for each open collection, and None in a list
    for event in events:
        if isinstance(event, yaml.CollectionEndEvent):
            key_is_due.pop()
        elif isinstance(event, yaml.NodeEvent):
            is_key = key_is_due[-1]
            key_is_due[-1] = None if is_key is None else not is_key
            if isinstance(event, yaml.CollectionStartEvent):
                key_is_due.append(True if isinstance(event, yaml.MappingStartEvent) else None)
            elif isinstance(event, yaml.ScalarEvent) and not is_key:
                yield event.value


CONCEALED = Concealed()
