"""JUnit XML as a stream: its suites and cases."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from xml.parsers import expat

from agonize.errors import BadInput
from agonize.triage.readers.decoding import Text, clean, moment
from agonize.triage.readers.go.printing import Printing, StepContext
from agonize.triage.readers.junit.suite import Case, Part, Suite
from agonize.triage.readers.reading import Reading
from agonize.triage.records import Record, SourceRecord

_DEEPEST = 200
_LONGEST_TAG = 16 * 2**20
_MOST_PARTS = 1000
# Test runners let these through from what tests print, and XML forbids them. A colour may span two chunks.
_COLOUR = re.compile(rb"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_ESCAPE = re.compile(rb"\x1b|&#(?:x0*1[bB]|0*27);")
_ILLEGAL = re.compile(
    rb"[\x01-\x08\v\f\x0e-\x1f]|&#(?:x0*+(?:1[0-9a-fA-F]|[1-8bcefBCEF])?|0*+(?:[1-8]|1[124-9]|2\d|3[01])?);"
)
_DECLARES_UNICODE = re.compile(r"\s*<\?xml[^>]*encoding=.utf", re.IGNORECASE)
_OTHER_ROOTS = {
    "test-run": "NUnit",
    "test-results": "NUnit",
    "assemblies": "xUnit.net",
    "TestRun": "Visual Studio or CppUnit",
    "testng-results": "TestNG",
    "robot": "Robot Framework",
    "TestLog": "Boost.Test",
}


def read_junit(text: Text, name: str, source: SourceRecord) -> Iterator[Record]:
    printing = Printing(StepContext(reading := Reading(name), {}))
    # PowerShell saves a tool's XML as UTF-16 and .NET as UTF-8, whatever it declares.
    junit = JUnit(printing, "utf-8" if text.is_wide or _DECLARES_UNICODE.match(text.head) else None)
    for number, data in enumerate(map(str.encode, text.blocks()) if text.is_wide else text.raw_blocks()):
        junit.feed(data if number else data.removeprefix(BOM_UTF8).lstrip())
        yield from printing.records.drain()
    junit.close()
    yield from printing.records.drain()
    reading.describe(source)


class JUnit:
    def __init__(self, printing: Printing, encoding: str | None) -> None:
        self._printing = printing
        self._reading = printing.context.reading
        self._reading.formats.add("junit-xml")
        self._reading.lists_passes = True
        self._suites = [Suite({}, "", printing)]
        self._case: Case | None = None
        self._part: Part | None = None
        self._depth = self._fed = 0
        self.ended = False
        self._damaged = self._in_suites = False
        self._parser = parser = expat.ParserCreate(encoding)
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.EntityDeclHandler = self._text, self._refuse_entity

    def feed(self, data: bytes) -> None:
        if self._damaged:
            return
        data = _ILLEGAL.sub(b"", _ESCAPE.sub(b"#x1B", _COLOUR.sub(b"", data)))
        self._fed += len(data)
        try:
            self._parser.Parse(data)
        except (LookupError, ValueError) as error:
            raise BadInput(
                f"{self._reading.name} declares an encoding that cannot be read. Save it as UTF-8."
            ) from error
        except expat.ExpatError as error:
            self._reading.could_not_read(
                f"The XML was not read beyond line {error.lineno}: {expat.ErrorString(error.code)}."
            )
            self._damaged = self.ended = True
            self.close()
        if self._fed - self._parser.CurrentByteIndex > _LONGEST_TAG and not self._damaged:
            raise BadInput(f"{self._reading.name} has a tag over the limit of {_LONGEST_TAG >> 20} MiB. Shorten it.")

    def close(self) -> None:
        if not self.ended:
            self._reading.could_not_read("The XML is cut short.")
        # A case that had not failed by then may still have.
        if self._case and self._case.failures:
            self._suites[-1].add(self._case)
        self._case = None
        while self._suites:
            self._suites.pop().close()

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise BadInput(f"{self._reading.name} declares an XML entity, and entities are not expanded. Remove it.")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise BadInput(f"{self._reading.name} nests XML elements over the limit of {_DEEPEST} deep.")
        if self._depth == 1 and tag in _OTHER_ROOTS:
            raise BadInput(
                f"{self._reading.name} is the XML of {_OTHER_ROOTS[tag]}, not JUnit XML. Have the tests write that."
            )
        if self._case:
            self._start_in_case(self._case, tag, attributes)
        elif tag == "testcase":
            self._case = Case(attributes)
        elif tag in ("testsuite", "testsuites"):
            self._reading.when, self._in_suites = self._reading.when or moment(attributes.get("timestamp")), True
            if tag == "testsuite":
                self._suites.append(Suite(attributes, self._suites[-1].path, self._printing))
        elif self._depth == 1:
            self._reading.could_not_read(f"It begins with <{tag[:100]}>, and not as JUnit XML does.")
        elif tag in ("system-out", "system-err", "error", "failure") and self._in_suites:
            self._part = self._suites[-1].begin_part(tag, attributes)

    def _start_in_case(self, case: Case, tag: str, attributes: dict[str, str]) -> None:
        if tag == "property":
            if attributes.get("name") in ("outcome", "quarantine", "nodes", "agonize"):
                case.properties[attributes["name"]] = attributes.get("value", "")
        elif self._part is None and tag != "properties" and len(case.parts) < _MOST_PARTS:
            self._part = Part(tag, attributes)
            case.parts.append(self._part)

    def _text(self, text: str) -> None:
        if self._part:
            self._part.add(text)

    def _end(self, tag: str) -> None:
        self._depth -= 1
        if self._part and self._part.tag == tag:
            self._part.text = clean(self._part.text)
            self._part = None
        elif tag == "testcase" and self._case:
            self._suites[-1].add(self._case)
            self._case = self._part = None
        elif tag == "testsuite" and not self._case and len(self._suites) > 1:
            self._suites.pop().close()
        if not self._depth:
            self.ended = True
            self._suites[0].close()
