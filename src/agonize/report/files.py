"""The files of a run's folder."""

import os
import re
from pathlib import Path

from agonize.history.storage import COMPACT_MARK, COMPACT_SUFFIX, stored

HISTORY_FILE = "history.jsonl"
LONG_HISTORY_FILE = HISTORY_FILE + COMPACT_SUFFIX
SUMMARY_FILE = "summary.json"
UNFINISHED_FILE = "unfinished.json"  # the summary so far, which only a run that is killed leaves behind
JUNIT_FILE = "junit.xml"
PAGE_FILE = "report.html"
COMPARISON_FILE, COMPARISON_MARKDOWN, COMPARISON_PAGE = "comparison.json", "comparison.md", "comparison.html"
NIGHTS_FOLDER, NIGHT_FILE = "nights", "night.json"  # of a nightly folder
FINDINGS_FOLDER = "findings"
FINDING_TEST_START = '"""Found by agonize fuzz."""'
FINDING_REPORT_START = "<!-- agonize fuzz -->"

_SUMMARY_START = rb'\{\s*"format": ?\d+,\s*"seed": ?(-?\d+|null),\s*"cluster":'
# How each file that a run writes begins. A kill or a full disk may also leave one empty.
OUR_STARTS = {
    HISTORY_FILE: rb'\{"type":"history",',
    LONG_HISTORY_FILE: re.escape(COMPACT_MARK),
    SUMMARY_FILE: _SUMMARY_START,
    UNFINISHED_FILE: _SUMMARY_START,
    JUNIT_FILE: rb'<\?xml[^>]*>\s*<testsuites><testsuite name="agonize[".][^>]* flakes=',
    PAGE_FILE: rb'(?s:<!doctype html>.*<meta name="generator" content="agonize">)',
    COMPARISON_FILE: rb'\{\s*"generator": ?"agonize compare"',
    COMPARISON_MARKDOWN: rb"<!-- agonize compare -->",
    COMPARISON_PAGE: rb'(?s:<!doctype html>.*<meta name="generator" content="agonize compare">)',
}
_STARTS_OF_FINDINGS = {
    ".py": re.escape(FINDING_TEST_START).encode(),
    ".md": re.escape(FINDING_REPORT_START).encode(),
    ".json": rb'\{\s*"format": ?\d+,\s*"(gates|simulated|steps)":',
}


def history_in(folder: Path) -> Path:
    return stored(folder / HISTORY_FILE)


def attempt_histories(run: Path) -> list[Path]:
    return [history for each in sorted(run.glob("attempts/*")) if (history := history_in(each)).exists()]


def files_of_findings(run: Path) -> list[Path]:
    return sorted(each for each in run.glob(f"{FINDINGS_FOLDER}/*") if each.suffix in _STARTS_OF_FINDINGS)


def is_foreign(file: Path) -> bool:
    """Whether something that agonize did not write stands under the name of one of a run's files."""
    if file.is_symlink() or not file.is_file():
        return os.path.lexists(file)
    with file.open("rb") as content:
        start = content.read(1024)
    return bool(start) and not re.match(OUR_STARTS.get(file.name) or _STARTS_OF_FINDINGS[file.suffix], start)
