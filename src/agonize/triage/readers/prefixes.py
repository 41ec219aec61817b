"""What a CI system or a container tool has put before each line, learned from what stands before the markers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, groupby, islice
from typing import NamedTuple

from agonize.errors import BadInput
from agonize.triage.readers.decoding import stamp_in
from agonize.triage.readers.labels import LABELLED, labels_of
from agonize.triage.readers.markers import WITHIN_A_LINE, Marker, is_newest_first, markers_in
from agonize.triage.readers.reading import Reading
from agonize.triage.signatures import AS_TYPED

_WORD = r"#?\w++(?:(?:[-.]|(?<=\d)[:,+/](?=\d))\w++)*+"
_PIECE = re.compile(rf"{LABELLED}|({_WORD})|\S")
# Times, levels and streams, which the few markers of a short log may all share.
_NAMES_NO_RUN = re.compile(
    r"\d+:\d\d.*|\d{4}[-/]\d\d.*|\d\d[OE]|std(?:out|err)|debug|default|info|warn(?:ing)?|error"
    r"|jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun|[ap]m",
    re.IGNORECASE,
)
# After the prefix, a line may be marked as replayed by Agones's CI, or for a web page to show in red or to fold.
_REPLAYED, _SHOWN = r"( {0,8}+VERBOSE: ?+)?+", r"(?:##\[\w++\]|::(?:end)?group::)?+"
_MARKS = re.compile(rf"(?:VERBOSE:)?[ \t]*+{_SHOWN}[ \t]*+$")
_QUOTED = re.compile(r"(?: {4}|\t)\s*+\S")
_MOST_PREFIXES = 200
_ENOUGH_MARKERS = 200


class Prefix(NamedTuple):
    pattern: str
    example: str
    shape: tuple[str, ...]  # its pieces, with none of its words
    lane: str  # the words that tell its run from others that print at the same time


NO_PREFIX = Prefix("", "", (), "")
Line = tuple[Prefix, str | None, str]  # with the mark of a replay, and the text


class Prefixes:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._varying: defaultdict[tuple[str, ...], set[int]] = defaultdict(set)  # the places of words, by shape
        self._order_is_known = False
        self._use([NO_PREFIX])

    def lines(self, blocks: Iterable[str]) -> Iterator[list[Line]]:
        """A block waits for the next, whose markers may explain its lines."""
        held, lines = "", list[Line]()
        for number, block in enumerate(chain(blocks, [""])):
            window, is_short = held + block, number == 1 and not block
            if not self._order_is_known:
                self._check_order(window)
            ahead = self._split(block)
            for most in (_ENOUGH_MARKERS, None):
                if not (is_short or WITHIN_A_LINE.search("\n".join([text.lstrip() for _, _, text in lines]))):
                    break
                if self._learn(list(islice(markers_in(window), most)), is_short):
                    lines, ahead = self._split(held), self._split(block)
            yield lines
            held, lines = block, ahead

    def _check_order(self, window: str) -> None:
        markers = list(islice(markers_in(window), _ENOUGH_MARKERS))
        self._order_is_known = sum(each.is_sure for each in markers) > 2
        if is_newest_first(markers):
            raise BadInput(
                f"{self._reading.name} has its newest line first. Reverse the order of its lines, as `tac` does."
            )

    def _use(self, prefixes: list[Prefix]) -> None:
        self._known = prefixes
        self._tried = sorted(prefixes, key=lambda each: -len(each.shape))
        self._line = re.compile("|".join(rf"{each.pattern}{_REPLAYED}{_SHOWN}(.*+)\n" for each in self._tried))

    def _split(self, block: str) -> list[Line]:
        tried = self._tried
        return [
            (tried[(last := found.lastindex or 2) // 2 - 1], found[last - 1], found[last])
            for found in self._line.finditer(block)
        ]

    def _learn(self, markers: list[Marker], is_short: bool) -> bool:
        shapes: defaultdict[tuple[str, ...], list[Marker]] = defaultdict(list)
        for each in markers:
            shapes[tuple("" if piece[1] else piece[0] for piece in _pieces(each.before))].append(each)
        known = self._known
        for shape in sorted(shapes, key=len):  # a longer one may be a shorter and a test's own words
            alike = shapes[shape]
            rests = {before: self._split(f"{before}\n")[0][2] for before in {each.before for each in alike}}
            # What a test has indented, it only quotes.
            unquoted = [each for each in alike if not _QUOTED.match(rests[each.before])]
            own = [each for each in alike if each.kind != "crash"] or alike
            unexplained = dict.fromkeys(each.before for each in own if rests[each.before].strip())
            if unexplained and (_shows_a_run(unquoted) or _is_all_there_is(alike, markers, is_short)):
                self._note_varying(shape, own)
                is_spaced = all(each.before[len(_prefix_in(each.before)) :][:1].isspace() for each in own)
                self._add([self._prefix_of(shape, each, is_spaced) for each in unexplained])
                self._reading.when = self._reading.when or stamp_in(own[0].before)
                self._reading.prefix = self._reading.prefix or " ".join(each or "word" for each in shape)
        return self._known is not known

    def _add(self, prefixes: list[Prefix]) -> None:
        by_pattern: dict[str, Prefix] = {}
        for each in [*self._known, *prefixes]:
            by_pattern.setdefault(each.pattern, each)
        if len(by_pattern) > len(self._known):
            self._use([NO_PREFIX, *[*by_pattern.values()][1:][-_MOST_PREFIXES:]])

    def _note_varying(self, shape: tuple[str, ...], markers: list[Marker]) -> None:
        known = [_PIECE.findall(each.example) for each in self._known if each.shape == shape]
        for place, column in enumerate(zip(*(_pieces(each.before) for each in markers), strict=True)):
            words = [piece[1] for piece in column]
            if words[0] and _varies(words, markers, {each[place] for each in known}):
                self._varying[shape].add(place)

    def _prefix_of(self, shape: tuple[str, ...], before: str, is_spaced: bool) -> Prefix:
        patterns, names, example = [], [], _prefix_in(before)
        for place, piece in enumerate(_pieces(before)):
            if place in self._varying[shape]:
                patterns.append(r"(?=\d)" * bool(re.fullmatch(r"\d+(?:[-:./].*)?", piece[0])) + _WORD)
            else:
                patterns.append(re.escape(piece[0]) + r"(?!\w)" * bool(piece[1]))
                names += re.findall(r"[\w.]+", piece[0].translate(AS_TYPED))
        if not (is_spaced or shape[-1]):  # nothing parts its last word from the text
            patterns[-1] = re.sub(r"\d+", r"\\d++", re.escape(_pieces(before)[-1][0]))
        pattern = "".join(rf"[ \t]*+{each}" for each in patterns) + r"(?:[ \t]|(?=\n))" * is_spaced
        # One that was taken too literally at first hands on its lane.
        narrower = (each.lane for each in self._known if each.shape == shape and re.match(pattern, f"{each.example} "))
        return Prefix(pattern, example, shape, next(narrower, " ".join(names)))


@lru_cache(maxsize=1024)
def _prefix_in(before: str) -> str:
    return _MARKS.sub("", before, 1).rstrip()


@lru_cache(maxsize=1024)
def _pieces(before: str) -> tuple[re.Match[str], ...]:
    return tuple(_PIECE.finditer(_prefix_in(before)))


def _shows_a_run(markers: list[Marker]) -> bool:
    """Output that did not end its line also stands before a marker, but only before one of each test."""
    tests = Counter(test for _, test in {(each.kind, each.test) for each in markers} if test)
    return (
        2 in tests.values()
        or 3 in tests.values()
        or any(each.kind == "verdict" or labels_of(each.before) for each in markers)
    )


def _is_all_there_is(alike: list[Marker], markers: list[Marker], is_short: bool) -> bool:
    """As in a paste, whose first line may have been copied without its prefix."""
    own = set(alike)
    others = [each for each in markers[1:] if each not in own]
    outnumbers = len(alike) > len(others) and not any(each.is_sure for each in others)
    return outnumbers and (is_short or any(each.is_sure for each in alike))


def _varies(words: list[str], markers: list[Marker], known: set[str]) -> bool:
    """Whether the word in one place changes within a run, as a counter does, or else stays with each run."""
    by_word: defaultdict[str, list[Marker]] = defaultdict(list)
    for word, marker in zip(words, markers, strict=True):
        by_word[word].append(marker)
    if all(map(_NAMES_NO_RUN.fullmatch, by_word)):
        return True
    if len(by_word.keys() | known) == 1:
        return False
    takes_turns = len(list(groupby(words))) > len(by_word)
    if (words[0][0].isdigit() and not takes_turns) or len(by_word) > max(len(words) / 2, 1):
        return True
    started = {each.test for each in markers if each.kind == "start"}
    for own in (by_word[word] for word in by_word.keys() - known):
        unstarted = {each.test for each in own if each.test} - {each.test for each in own if each.kind == "start"}
        if (unstarted if known else unstarted & started) or not any(each.is_sure for each in own):
            return True
    return False
