"""Text from logs and from users, made safe to show, and the small phrases that all reports share."""

import re

# Control characters, those that turn the direction of text, halves of characters, and the two that XML forbids.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """With escape sequences spelt out, so that they do nothing."""
    return _UNSEEN.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str, width: int = 300) -> str:
    line = " ".join(visible(text).split())
    return line if len(line) <= width else line[: width - 3] + "..."


def code_span(text: str, width: int = 300) -> str:
    """For Markdown, where nothing in one is markup."""
    line = one_line(text, width) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    padding = " " * (len(fence) > 1)
    return f"{fence}{padding}{line}{padding}{fence}"


def markdown_row(*cells: str) -> str:
    # A pipe ends a cell even within a code span.
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def short_number(value: float | None) -> str:
    if value is None:  # as JSON has what is not a number
        return "-"
    return f"{value:.0f}" if abs(value) >= 100 else f"{round(value, 2 if abs(value) >= 0.1 else 3):.3g}"
