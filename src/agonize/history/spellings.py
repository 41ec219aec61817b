"""Finds a value in text however a program has written it: escaped, encoded, or cut short."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from html.entities import codepoint2name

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


class Spellings:
    """Of one value. Each character that is no letter or digit may be escaped in its own way, or several times."""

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
