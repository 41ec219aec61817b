"""Where the suites and fixtures are: inside the package when installed, beside `src/` in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent

ROOT = _PACKAGE if (_PACKAGE / "fixtures").is_dir() else _PACKAGE.parents[1]
FIXTURES = ROOT / "fixtures"
CHECK_PAGES = ROOT / "docs/reference/checks"  # a finding's report quotes the source of its promise
SUITES = ("e2e", "stress", "chaos")


def is_shipped(path: Path) -> bool:
    return any(path.is_relative_to(ROOT / suite) for suite in SUITES)
