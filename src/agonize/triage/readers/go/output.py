"""What one test printed, cut down to the little that can explain a failure."""

from collections import deque

from agonize.triage.readers.go.ginkgo import Specs, begins_a_failure
from agonize.triage.readers.go.lines import MESSAGE, Sightings, complaint_in
from agonize.triage.readers.go.stacks import Crash, Race, Trace
from agonize.triage.signatures import text_of_error, without_dumps

FIELDS = ("Error Trace:", "Error:", "Test:", "Messages:")  # of testify

_MOST_MESSAGES = 10
_MOST_LINES = 60
_LONGEST_LINE = 2000
_CRASHES = ("panic: ", "fatal error: ", "*** Test killed", "SIGQUIT: ")
# The Cloud console copies a line's severity as a line of its own.
_NOISE = frozenset(["Info", "INFO", "Default", "DEFAULT", "FAIL", "PASS", "...", "=================="])


class Surroundings:
    """What is printed beside one test and may belong to another."""

    def __init__(self) -> None:
        self.sightings = Sightings()
        self.race: Race | None = None


class Message:
    """One call of t.Log, t.Error or t.Fatal, which look alike."""

    __slots__ = ("file", "indent", "is_assertion", "lines", "place")

    def __init__(self, place: str, file: str, text: str, indent: int) -> None:
        self.place, self.file, self.indent = place, file, indent
        self.lines = [text]
        self.is_assertion = False

    @property
    def excerpt(self) -> str:
        return self.place + "\n    ".join(self.lines)


class Output:
    __slots__ = ("_around", "_trace", "assertion", "crash", "loose", "message", "messages", "race", "specs")

    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._trace: Trace | None = None
        self.message: Message | None = None  # that further lines may continue
        self.messages: list[Message] = []
        self.assertion: Message | None = None  # the first
        self.loose: deque[str] | None = None
        self.crash: Crash | None = None
        self.race: Race | None = None
        self.specs: Specs | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.messages or self.loose or self.crash or self.race)

    def inherit(self, other: "Output") -> None:
        """Take over what was printed before it was clear whose it was."""
        self.messages = self.messages or list(other.messages)
        self.assertion, self.loose = self.assertion or other.assertion, self.loose or other.loose
        self.crash, self.race = self.crash or other.crash, self.race or other.race
        self.specs = self.specs or other.specs

    def read(self, line: str, bare: str) -> None:
        """`bare` is the line without its indentation."""
        indent = len(line) - len(bare)
        if len(bare) > _LONGEST_LINE:
            bare = _shortened(bare)
        if self.specs or ((bare[0] == "[" or bare[-1] == "]") and begins_a_failure(bare)):
            self.specs = self.specs or Specs()
            self.specs.read(bare)
        message = self.message
        if message and indent > message.indent:
            self._continue(message, bare)
        elif found := ".go:" in bare and MESSAGE.match(bare):
            self.begin(Message(found[0], found[1], bare[found.end() :], indent))
        elif " msg=" in bare and "level=" in bare:
            self._around.sightings.read(line)
            if complaint := complaint_in(bare):
                self._keep(complaint)
        else:
            self._read_other(bare, indent)

    def read_as_message(self, bare: str) -> None:
        """For text that is known to be a message, though it may not say from where."""
        if not (self.message or MESSAGE.match(bare) or bare.startswith(_CRASHES) or self._trace):
            self.begin(Message("", "", bare[:_LONGEST_LINE], 0))
        else:
            self.read(bare, bare)

    def _read_other(self, bare: str, indent: int) -> None:
        if bare.startswith(_CRASHES) and not isinstance(self._trace, Crash):
            self.message, self._trace = None, (crash := Crash(bare))
            self.crash = crash
        elif bare == "WARNING: DATA RACE":
            self.message, self._trace = None, (race := Race(bare))
            self.race, self._around.race = self.race or race, race
        elif bare.startswith("```") or (bare == "==================" and self._trace):
            self.message = self._trace = None
        elif bare in _NOISE:
            pass
        elif self._trace:
            self._trace.add(bare)
        elif self.message and indent == self.message.indent:  # as in a paste that has lost its tabs
            self._continue(self.message, bare)
        elif bare.startswith(FIELDS[0]):
            self._continue(self.begin(Message("", "", "", indent)), bare)
        else:
            self._keep(bare)

    def begin(self, message: Message) -> Message:
        self.message, self._trace = message, None
        self.messages.append(message)
        if len(self.messages) > _MOST_MESSAGES:
            del self.messages[0]
        if message.is_assertion or message.lines[0].startswith(FIELDS[0]):
            message.is_assertion = True
            self.assertion = self.assertion or message
        return message

    def hand_over(self, other: "Output") -> None:
        """The message that is being read has turned out to be another test's."""
        if message := self.message:
            self.messages.pop()
            self.message = None
            self.assertion = None if self.assertion is message else self.assertion
            other.begin(message)

    def _continue(self, message: Message, bare: str) -> None:
        lines = message.lines
        if len(lines) < _MOST_LINES or (len(lines) < _MOST_LINES + len(FIELDS) and bare.startswith(FIELDS)):
            lines.append(bare)
        if len(lines) == 2 and bare.startswith(FIELDS[:2]) and not lines[0]:
            message.is_assertion = True
            self.assertion = self.assertion or message

    def _keep(self, bare: str) -> None:
        if self.loose is None:
            self.loose = deque(maxlen=_MOST_MESSAGES)
        self.loose.append(bare)


def _shortened(line: str) -> str:
    """The cause is often at the very end, after a dump."""
    words, got, value = (line[:100_000] + line[100_000:][-100_000:]).partition("but got: ")
    line = without_dumps(words + got + text_of_error(value))
    half = _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else f"{line[:half]} ... {line[-half:]}"
