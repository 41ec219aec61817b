"""The settings of a run, from the command line over `[tool.agonize]` in pyproject.toml."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from agonize.agones.helm_settings import conceal_settings, only_harmless
from agonize.cluster.errors import BadInput
from agonize.cluster.provider import Wishes
from agonize.history.standin import STANDIN

Positive = Annotated[int, Meta(ge=1)]
Workers = Annotated[int, Meta(ge=1, le=256)]

# What `agones` looks like when it is not a path. The first group is the version.
RELEASE_NAME = re.compile(r"v?(\d+\.\d+\.\d+(-[\w.-]+)?)")


class Settings(Struct, frozen=True, rename="kebab", forbid_unknown_fields=True, omit_defaults=True):
    """What is left empty was not asked for, and has a default where it is used."""

    cluster: str | None = None
    name: str | None = None
    nodes: Positive | None = None
    kubernetes: str | None = None
    node_image: str | None = None
    relay: bool = False
    context: str | None = None
    kubeconfig: str | None = None
    python_image: str | None = None
    allow_disruption: bool = False
    any_kubernetes: bool = False
    agones: str | None = None
    chart_repo: str | None = None
    images: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    set: tuple[str, ...] = ()
    gates: tuple[str, ...] = ()
    chaos_mesh: str | None = None
    seed: int | None = None
    out: str | None = None
    retries: Annotated[int, Meta(ge=0, le=100)] | None = None
    repeat: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    fail_on_flaky: bool = False
    quarantine: str | None = None
    game_image: tuple[str, ...] = ()
    expect_fixed: tuple[str, ...] = ()
    keep_on_failure: bool = False
    pod_budget: Positive | None = None
    time_limit: Annotated[float, Meta(gt=0, le=1e7)] | None = None
    level: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    soak: str | None = None
    load_profile: str | None = None
    load_workers: Workers | None = None
    remote_workers: Workers | None = None
    allocator: str | None = None
    budget: tuple[str, ...] = ()
    baseline: str | None = None
    perf_output: str | None = None
    storm: str | None = None
    storm_plan: str | None = None
    upgrade_from: str | None = None

    def given(self) -> dict[str, Any]:
        """The settings that were asked for, by their names on the command line."""
        given: dict[str, Any] = msgspec.to_builtins(self)
        return {name: value for name, value in given.items() if value != ()}

    @property
    def wishes(self) -> Wishes:
        return msgspec.convert(self.given(), Wishes)

    def over(self, other: "Settings") -> "Settings":
        return msgspec.convert(other.given() | self.given(), Settings)

    def only(self, *names: str) -> "Settings":
        return msgspec.convert({name: value for name, value in self.given().items() if name in names}, Settings)

    def without_secrets(self) -> "Settings":
        """For a command that goes into a report."""
        return msgspec.structs.replace(self, set=tuple(map(only_harmless, self.set)))


_REPEATABLE = ("images", "values", "set", "gates", "game-image", "expect-fixed", "budget")


def load_settings(options: Mapping[str, Any]) -> Settings:
    """`options` are those of the command line. The nearest pyproject.toml supplies the rest."""
    here = Path.cwd()
    given = {name.replace("_", "-"): value for name, value in options.items() if value not in (None, "", [], ())}
    # Upstream's 0, for no stress, counts as not set.
    if "level" not in given and (level := os.environ.get("STRESS_TEST_LEVEL", "").strip()) not in ("", "0"):
        given["level"] = _convert({"level": level}, here, "STRESS_TEST_LEVEL is wrong").level
    settings = _convert(given, here, "The options are wrong")
    for project in (folder / "pyproject.toml" for folder in (here, *here.parents)):
        if project.is_file():
            defaults = _convert(_table(project), project.parent, f"[tool.agonize] in {project} is wrong")
            return msgspec.structs.replace(settings.over(defaults), budget=_without_repeats(defaults, settings))
    return settings


def _without_repeats(defaults: Settings, given: Settings) -> tuple[str, ...]:
    """Budgets add up, and the last that applies counts."""
    return (*(each for each in defaults.budget if each not in given.budget), *given.budget)


def _table(project: Path) -> dict[str, Any]:
    try:
        tools = tomllib.loads(project.read_text(encoding="utf-8-sig")).get("tool", {})
    except (OSError, ValueError) as error:
        raise BadInput(f"Cannot read {project} as TOML in UTF-8: {error}. Mend that file.") from None
    table = tools.get("agonize", {}) if isinstance(tools, dict) else None
    if not isinstance(table, dict):
        raise BadInput(f"tool.agonize in {project} is not a table. Put the settings under a line [tool.agonize].")
    return table


def _convert(table: Mapping[str, Any], base: Path, complaint: str) -> Settings:
    for name in table:
        if name not in Settings.__struct_encode_fields__:
            close = difflib.get_close_matches(name.lower(), Settings.__struct_encode_fields__, n=1)
            advice = f"Did you mean {close[0]}? " if close else ""
            raise BadInput(f"{complaint}: there is no setting {name!r}. {advice}See `agonize run --help`.")
    listed = {k: [v] if k in _REPEATABLE and isinstance(v, str) else v for k, v in table.items()}
    try:
        settings = msgspec.convert(listed, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(f"{complaint}: {str(error).replace('$.', '')}. See `agonize run --help`.") from None

    if "@" in (settings.chart_repo or "").partition("//")[2].partition("/")[0]:
        raise BadInput(
            f"{complaint}: chart-repo holds a login, which would end up in reports. "
            "Fetch the chart with `helm pull`, and give --agones the archive."
        )

    conceal_settings(settings.set)

    def absolute(path: str) -> str:
        # Make and TOML leave a tilde as it is. Path.expanduser would raise for `~name` with no such user.
        return str(base / os.path.expanduser(path))  # noqa: PTH111

    def chart(source: str | None) -> str | None:
        return absolute(source) if source and source != STANDIN and not RELEASE_NAME.fullmatch(source) else source

    return msgspec.structs.replace(
        settings,
        agones=chart(settings.agones),
        upgrade_from=chart(settings.upgrade_from),
        chaos_mesh=chart(settings.chaos_mesh),
        # An unset shell variable gives an empty path, which must not stand for the current folder.
        images=tuple(absolute(path) for path in settings.images if path),
        values=tuple(absolute(path) for path in settings.values if path),
        kubeconfig=settings.kubeconfig and absolute(settings.kubeconfig),
        out=settings.out and absolute(settings.out),
        quarantine=settings.quarantine and absolute(settings.quarantine),
        load_profile=settings.load_profile and absolute(settings.load_profile),
        storm_plan=settings.storm_plan and absolute(settings.storm_plan),
        baseline=settings.baseline and absolute(settings.baseline),
        perf_output=settings.perf_output and absolute(settings.perf_output),
    )
