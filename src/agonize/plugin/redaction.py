"""Sends what pytest and allure-pytest print and save through the same redaction as all of ours."""

import re
from collections.abc import Generator
from pathlib import Path
from typing import Any
from warnings import WarningMessage

import allure_commons
import pytest
from allure_commons.logger import AllureFileLogger

from agonize.history.redact import redact_lines, redact_text
from agonize.report.terminal import printable

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# The fields of Allure's records that link them, or that it takes from a fixed list.
_ALLURE_LINKS = ("uuid", "children", "source", "historyId", "testCaseId", "status", "stage", "type")


class Redaction:
    NAME = "agonize-redaction"

    def __init__(self) -> None:
        self._in_colour = False

    @classmethod
    def register(cls, config: pytest.Config) -> None:
        if not config.pluginmanager.has_plugin(cls.NAME):
            config.pluginmanager.register(cls(), cls.NAME)

    def pytest_configure(self, config: pytest.Config) -> None:
        if config.pluginmanager.has_plugin("terminalreporter"):
            terminal: Any = config.get_terminal_writer()
            self._in_colour, write = terminal.hasmarkup, terminal.write
            terminal.write = lambda text, **style: write(redact_text(text), **style)
        for logger in allure_commons.plugin_manager.get_plugins():
            if type(logger) is AllureFileLogger:
                _stand_in_for(logger, config)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Here, because only the process that ran the test knows its Secrets."""
        report = yield
        if report.longrepr or report.sections:
            hook, config = item.config.hook, item.config
            fields = hook.pytest_report_to_serializable(config=config, report=report)
            fields |= {name: self._printable(fields[name]) for name in ("longrepr", "sections")}
            clean = hook.pytest_report_from_serializable(config=config, data=fields)
            report.longrepr, report.sections = clean.longrepr, clean.sections
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: WarningMessage) -> None:
        if (clean := printable(str(warning_message.message))) != str(warning_message.message):
            warning_message.message = clean

    def _printable(self, value: Any) -> Any:
        if isinstance(value, str):
            return printable(_COLOUR.sub("", value) if self._in_colour else value)
        if isinstance(value, dict):
            return {key: item if key in ("type", "style") else self._printable(item) for key, item in value.items()}
        return type(value)(map(self._printable, value)) if isinstance(value, list | tuple) else value


class _RedactingLogger:
    def __init__(self, logger: Any) -> None:
        self._logger = logger

    @allure_commons.hookimpl  # type: ignore[untyped-decorator]
    def report_result(self, result: Any) -> None:
        self._logger.report_result(_redacted(result))

    @allure_commons.hookimpl  # type: ignore[untyped-decorator]
    def report_container(self, container: Any) -> None:
        self._logger.report_container(_redacted(container))

    @allure_commons.hookimpl  # type: ignore[untyped-decorator]
    def report_globals(self, globals_item: Any) -> None:
        self._logger.report_globals(_redacted(globals_item))

    @allure_commons.hookimpl  # type: ignore[untyped-decorator]
    def report_attached_file(self, source: str | Path, file_name: str) -> None:
        self.report_attached_data(Path(source).read_bytes(), file_name)

    @allure_commons.hookimpl  # type: ignore[untyped-decorator]
    def report_attached_data(self, body: str | bytes, file_name: str) -> None:
        content = body.encode(errors="backslashreplace") if isinstance(body, str) else body
        self._logger.report_attached_data(redact_lines(content), file_name)


def _stand_in_for(logger: Any, config: pytest.Config) -> None:
    plugins, ours = allure_commons.plugin_manager, _RedactingLogger(logger)
    plugins.unregister(logger)
    plugins.register(ours)
    # allure-pytest's own clean-up, which comes after these, expects to find its logger.
    config.add_cleanup(lambda: plugins.register(logger))
    config.add_cleanup(lambda: plugins.unregister(ours))


def _redacted(value: Any) -> Any:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, list):
        return [_redacted(each) for each in value]
    for field in getattr(value, "__attrs_attrs__", ()):
        if field.name not in _ALLURE_LINKS:
            setattr(value, field.name, _redacted(getattr(value, field.name)))
    return value
