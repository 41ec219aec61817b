"""`unfinished.json`: the summary so far, for the report of a run that gets killed."""

from pathlib import Path

from msgspec.structs import replace

from agonize.history.concealed import CONCEALED
from agonize.report.summary import Result, Summary, redacted, write_redacted


class UnfinishedSummary:
    """It is written after every test, so a result is redacted again only when there is more to conceal."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._revision = CONCEALED.revision
        self._known: dict[str, tuple[Result, Result]] = {}  # each test's result, as it is and redacted

    def write(self, summary: Summary, results: list[Result]) -> None:
        if self._revision != CONCEALED.revision:
            self._revision, self._known = CONCEALED.revision, {}
        rest = redacted(replace(summary, tests=[]))
        write_redacted(replace(rest, tests=[self._redacted(each) for each in results]), self._path)

    def _redacted(self, result: Result) -> Result:
        known = self._known.get(result.id)
        if known is None or known[0] is not result:
            known = self._known[result.id] = result, redacted(result)
        return known[1]
