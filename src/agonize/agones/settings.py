"""The settings of a run, from the command line over `[tool.agonize]` in pyproject.toml."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from agonize.cluster.errors import BadInput

Positive = Annotated[int, Meta(ge=1)]


class Settings(Struct, frozen=True, rename="kebab", forbid_unknown_fields=True, omit_defaults=True):
    """What is left empty was not asked for, and has a default where it is used."""

    cluster: str | None = None
    name: str | None = None
    nodes: Positive | None = None
    agones: str | None = None
    chart_repo: str | None = None
    images: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    set: tuple[str, ...] = ()
    gates: tuple[str, ...] = ()
    seed: int | None = None
    out: str | None = None
    keep_on_failure: bool = False
    pod_budget: Positive | None = None
    time_limit: Annotated[float, Meta(gt=0, le=1e7)] | None = None

    def given(self) -> dict[str, Any]:
        """The settings that were asked for, by their names on the command line."""
        given: dict[str, Any] = msgspec.to_builtins(self)
        return {name: value for name, value in given.items() if value != ()}

    def over(self, other: "Settings") -> "Settings":
        return msgspec.convert(other.given() | self.given(), Settings)

    def only(self, *names: str) -> "Settings":
        return msgspec.convert({name: value for name, value in self.given().items() if name in names}, Settings)


_REPEATABLE = ("images", "values", "set", "gates")


def load_settings(options: Mapping[str, Any]) -> Settings:
    """`options` are those of the command line. The nearest pyproject.toml supplies the rest."""
    here = Path.cwd()
    given = {name.replace("_", "-"): value for name, value in options.items() if value not in (None, "", [], ())}
    settings = _convert(given, here, "The options are wrong")
    for project in (folder / "pyproject.toml" for folder in (here, *here.parents)):
        if project.is_file():
            try:
                table = tomllib.loads(project.read_text(encoding="utf-8-sig")).get("tool", {}).get("agonize", {})
            except (OSError, ValueError) as error:
                raise BadInput(f"Cannot read {project}: {error}") from None
            return settings.over(_convert(table, project.parent, f"[tool.agonize] in {project} is wrong"))
    return settings


def _convert(table: Mapping[str, Any], base: Path, complaint: str) -> Settings:
    listed = {k: [v] if k in _REPEATABLE and isinstance(v, str) else v for k, v in table.items()}
    try:
        settings = msgspec.convert(listed, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(f"{complaint}: {str(error).replace('$.', '')}. See `agonize run --help`.") from None

    def absolute(path: str) -> str:
        # Make and TOML leave a tilde as it is.
        return str(base / Path(path).expanduser())

    agones = settings.agones
    return msgspec.structs.replace(
        settings,
        agones=absolute(agones) if agones and ("/" in agones or (base / agones).exists()) else agones,
        images=tuple(map(absolute, settings.images)),
        values=tuple(map(absolute, settings.values)),
        out=settings.out and absolute(settings.out),
    )
