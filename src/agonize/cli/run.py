"""`agonize run`: choose the tests, start what they need, and hand over to pytest."""

import io
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import pytest

from agonize.agones.settings import load_settings
from agonize.agones.shipped import ROOT, SUITES
from agonize.cluster.errors import BadInput
from agonize.plugin.controller import COULD_NOT_TELL, Controller, is_signal
from agonize.plugin.entry import needs_cluster
from agonize.plugin.run import as_arguments, settings_of, start_run

_BAD_USAGE = 2


class _Interruption:
    """pytest turns a signal into an exit status that it also uses for other things."""

    def __init__(self) -> None:
        self._signal: BaseException | None = None

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if is_signal(excinfo.value):
            self._signal = excinfo.value

    def pass_on(self) -> None:
        if self._signal:
            raise self._signal


class _Selection:
    """Learns from a first, silent pass what the arguments select."""

    def __init__(self) -> None:
        self.names_paths = True
        self.lists_only = False
        self.tests = 0
        self.needs_cluster = False
        self.may_add_workers = False
        self.config: pytest.Config | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> int | None:
        option = config.option
        self.config = config
        self.names_paths = bool(option.file_or_dir)
        self.lists_only = option.collectonly or option.showfixtures or option.help or option.markers
        interactive = option.usepdb or option.trace or option.capture == "no"
        self.may_add_workers = getattr(option, "numprocesses", 0) is None and not interactive
        option.collectonly = True
        return None if self.names_paths else 0

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.tests = len(session.items)
        self.needs_cluster = needs_cluster(session)


def run_tests(words: list[str], options: dict[str, Any]) -> int:
    settings = as_arguments(load_settings(options), "--agonize-")
    # Only pytest can tell a path from the value of one of its options.
    for targets in (words, [SUITES[0], *words])[not words :]:
        arguments = [*settings, *_with_suites(targets)]
        selection = _Selection()
        with redirect_stdout(io.StringIO()) as output:
            status = _pytest(arguments, selection)
        if selection.names_paths:
            break
    if status == pytest.ExitCode.NO_TESTS_COLLECTED:
        raise BadInput(f"No test matches {' '.join(words)!r}. List them with `agonize run -- --collect-only -q`.")
    if status != pytest.ExitCode.OK or selection.lists_only:
        sys.stdout.write(output.getvalue())
        return 0 if status == pytest.ExitCode.OK else _BAD_USAGE

    # Tests spend most of their time waiting, so a core serves several.
    workers = min(selection.tests, 3 * (os.cpu_count() or 1), 16)
    if selection.may_add_workers and workers > 1:
        arguments = [f"--numprocesses={workers}", "--dist=worksteal", *arguments]
    if not selection.needs_cluster:
        return _exit_status(_pytest(arguments))
    assert selection.config
    with start_run(settings_of(selection.config)) as run:
        status = _pytest(arguments, Controller(run))
    return 1 if run.summary.failed else _exit_status(status)


def _with_suites(words: list[str]) -> list[str]:
    """Point at the shipped files wherever a word names a suite or a part of one."""

    def shipped(word: str) -> bool:
        path = Path(word.partition("::")[0])
        return path.parts[:1] in [(suite,) for suite in SUITES] and (ROOT / path).exists()

    resolved = [str(ROOT / word) if shipped(word) else word for word in words]
    if resolved == words:
        return words
    # The root fixes test ids, so they are the same wherever agonize is installed.
    return [f"--rootdir={ROOT}", f"--override-ini=cache_dir={Path.cwd() / '.pytest_cache'}", *resolved]


def _pytest(arguments: list[str], *plugins: object) -> int:
    interruption = _Interruption()
    status = pytest.main(list(arguments), [interruption, *plugins])
    interruption.pass_on()
    return status


def _exit_status(pytest_status: int) -> int:
    statuses: dict[int, int] = {
        pytest.ExitCode.OK: 0,
        pytest.ExitCode.TESTS_FAILED: 1,
        pytest.ExitCode.USAGE_ERROR: _BAD_USAGE,
    }
    return statuses.get(pytest_status, COULD_NOT_TELL)
