"""Reading and checking the settings of a run: the caller's own, over `[tool.agonize]` in pyproject.toml."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec

from agonize.errors import BadInput
from agonize.history.standin import STANDIN
from agonize.install.helm_settings import conceal_settings
from agonize.settings import OPTIONS, RELEASE_NAME, Declaration, Settings

_SEE_HELP = "See `agonize run --help`."


def load_settings(**options: Any) -> Settings:
    """The options of `agonize run`, as in `keep_on_failure=True`. The nearest pyproject.toml supplies the rest."""
    here = Path.cwd()
    plain = msgspec.to_builtins(options, enc_hook=os.fspath)
    given = {name.replace("_", "-"): value for name, value in plain.items() if value not in (None, "", [], ())}
    # Upstream's 0, for no stress, counts as not set.
    if "level" not in given and (level := os.environ.get("STRESS_TEST_LEVEL", "").strip()) not in ("", "0"):
        given["level"] = _checked({"level": level}, here, "STRESS_TEST_LEVEL is wrong").level
    settings = _checked(given, here, "The options are wrong")
    for project in (folder / "pyproject.toml" for folder in (here, *here.parents)):
        if project.is_file():
            defaults = _checked(_table(project), project.parent, f"[tool.agonize] in {project} is wrong")
            # Budgets add up, and the last that applies counts.
            budgets = (*(each for each in defaults.budget if each not in settings.budget), *settings.budget)
            return settings.over(defaults.only(*OPTIONS.keys() - given.keys())).replace(budget=budgets)
    return settings


def _table(project: Path) -> dict[str, Any]:
    try:
        tools = tomllib.loads(project.read_text(encoding="utf-8-sig")).get("tool", {})
    except (OSError, ValueError) as error:
        raise BadInput(f"Cannot read {project} as TOML in UTF-8: {error}. Mend that file.") from None
    table = tools.get("agonize", {}) if isinstance(tools, dict) else None
    if not isinstance(table, dict):
        raise BadInput(f"tool.agonize in {project} is not a table. Put the settings under a line [tool.agonize].")
    return table


def _checked(table: Mapping[str, Any], base: Path, complaint: str) -> Settings:
    given = {}
    for name, value in table.items():
        if name not in OPTIONS:
            advice = "".join(f"Did you mean {each}? " for each in difflib.get_close_matches(name.lower(), OPTIONS, n=1))
            raise BadInput(f"{complaint}: there is no setting {name!r}. {advice}{_SEE_HELP}")
        try:
            given[name] = _converted(OPTIONS[name], value, base)
        except msgspec.ValidationError as error:
            words, _, within = str(error).partition(" - at `$")
            raise BadInput(f"{complaint}: {words} - at `{name}{within or '`'}. {_SEE_HELP}") from None
        _require_a_choice(name, given[name], complaint)
    settings = Settings.of(given)
    if "@" in settings.chart_repo.partition("//")[2].partition("/")[0]:
        raise BadInput(
            f"{complaint}: chart-repo holds a login, which would end up in reports. "
            "Fetch the chart with `helm pull`, and give --agones the archive."
        )
    conceal_settings(settings.set)
    return settings


def _require_a_choice(name: str, value: Any, complaint: str) -> None:
    choices = OPTIONS[name].option.choices
    for each in (value if OPTIONS[name].repeatable else [value]) if choices else ():
        if each not in choices:
            advice = "".join(f"Did you mean {close}? " for close in difflib.get_close_matches(each.lower(), choices, 1))
            raise BadInput(f"{complaint}: there is no {name} {each!r}. {advice}Choose from: {', '.join(choices)}.")


def _converted(declared: Declaration, value: object, base: Path) -> object:
    limits: Any = declared.option.limits
    listed = [value] if declared.repeatable and isinstance(value, str) else value
    typed = msgspec.convert(listed, Annotated[declared.type, msgspec.Meta(**limits)], strict=False)
    is_chart = "CHART" in declared.option.metavar and typed != STANDIN and not RELEASE_NAME.fullmatch(typed)
    if not (is_chart or declared.option.metavar in ("PATH", "FILE", "DIR", "RUN")):
        return typed
    # An unset shell variable gives an empty path, which must not stand for the current folder.
    # Make and TOML leave a tilde as it is. Path.expanduser would raise for `~name` with no such user.
    paths = [str(base / os.path.expanduser(each)) for each in (typed if declared.repeatable else [typed]) if each]  # noqa: PTH111
    return paths if declared.repeatable else "".join(paths)
