"""Where the suites and fixtures are: inside the package when installed, beside `src/` in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent

ROOT = _PACKAGE if (_PACKAGE / "fixtures").is_dir() else _PACKAGE.parents[1]
FIXTURES = ROOT / "fixtures"
SUITES = ("e2e", "stress", "chaos")
