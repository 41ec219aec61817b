"""All that agonize prints goes through here, so that no text gives away a secret or takes over the terminal."""

import json
import sys
from typing import Any

import msgspec

from agonize.history.redact import redact, redact_text
from agonize.report.words import visible

LONGEST_LINE = 2000


def printable(text: str) -> str:
    return "\n".join(map(_cut, visible(redact_text(text).replace("\r\n", "\n")).split("\n")))


def say(*lines: str) -> None:
    print(printable("\n".join(lines)), flush=True)


def say_aside(*lines: str) -> None:
    """On standard error."""
    print(printable("\n".join(lines)), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say_aside(f"agonize: warning: {text}")


def say_json(value: Any) -> None:
    """Never cut, and in ASCII, which is the same in every locale and holds no escape sequence."""
    print(json.dumps(redact(msgspec.to_builtins(value))), flush=True)


def _cut(line: str) -> str:
    if len(line) <= LONGEST_LINE:
        return line
    kept = LONGEST_LINE - 50
    return f"{line[:kept]}... ({len(line) - kept:,} more characters)"
