"""A line now and then on which tests are running, since pytest says nothing until one ends."""

import time
from contextlib import ExitStack

import pytest

from agonize.report.terminal import every, progress_past_capture
from agonize.report.words import one_line

_EVERY = 30.0
_NAMED = 3


class Pulse:
    NAME = "agonize-pulse"

    def __init__(self) -> None:
        self._running: dict[str, float] = {}
        self._done: set[str] = set()
        self._held = ExitStack()

    def pytest_configure(self, config: pytest.Config) -> None:
        config.add_cleanup(self._held.close)
        if not (config.option.usepdb or config.option.trace):
            progress = self._held.enter_context(progress_past_capture())

            def beat() -> None:
                if line := self._line(getattr(config.pluginmanager.get_plugin("session"), "testscollected", 0)):
                    progress.note(line)

            self._held.enter_context(every(_EVERY, beat))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._running[nodeid] = time.monotonic()
        self._done.discard(nodeid)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._running.pop(nodeid, None)
        self._done.add(nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._held.close()

    def _line(self, tests: int) -> str:
        running, now = list(self._running.items()), time.monotonic()
        named = [f"{one_line(test.rpartition('::')[2], 60)} ({now - since:.0f} s)" for test, since in running[:_NAMED]]
        more = f" and {len(running) - _NAMED} more" * (len(running) > _NAMED)
        return f"\n  {len(self._done)} of {tests} tests done. Under way: {', '.join(named)}{more}" if running else ""
