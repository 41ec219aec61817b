"""The manual's pages, and the code blocks in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "reports/README.md", *sorted(ROOT.glob("docs/**/*.md"))]

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def text_of(page):
    """`page` is a path, absolute or under docs/."""
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def prose_of(page):
    return _BLOCK.sub("", text_of(page))


def blocks_of(page, *languages):
    return [code for language, code in _BLOCK.findall(text_of(page)) if language in languages]


def all_blocks(*languages):
    return [code for page in PAGES for code in blocks_of(page, *languages)]
