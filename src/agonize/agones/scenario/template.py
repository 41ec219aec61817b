"""The GameServer manifest behind a scenario's few options."""

import copy
from functools import cache
from typing import Any, Literal, TypedDict

import yaml

from agonize.agones.shipped import FIXTURES
from agonize.cluster.kube import Json


class ServerOptions(TypedDict, total=False):
    """What `agones.server()`, `agones.fleet()` and `Fleet.roll_out()` take."""

    labels: dict[str, str]
    protocol: Literal["UDP", "TCP", "TCPUDP"]
    spec: dict[str, Any]  # merged over the GameServer's spec
    ready_after: float
    never_ready: bool
    crash_before_ready: int  # the exit code
    shutdown_after: float  # seconds after allocation


_REVISION = "agonize.dev/template"
_GAME_OPTIONS = ("ready_after", "never_ready", "crash_before_ready", "shutdown_after")


def server_template(options: ServerOptions, image: str) -> Json:
    if unknown := options.keys() - ServerOptions.__annotations__.keys():
        raise TypeError(f"Unknown option {min(unknown)!r}; there are {', '.join(ServerOptions.__annotations__)}")
    spec = copy.deepcopy(_base_spec())
    spec["ports"][0]["protocol"] = options.get("protocol", "UDP")
    spec["template"]["spec"]["containers"][0] |= {"image": image, "args": _game_arguments(options)}
    return {"metadata": {"labels": options.get("labels", {})}, "spec": merged(spec, options.get("spec", {}))}


class Templates:
    """The templates that one Fleet has had, each marked with its number.

    Agones rewrites a template as it copies it into a GameServerSet, so only a mark can match the two.
    """

    def __init__(self, options: ServerOptions, image: str) -> None:
        self._options = options
        self._image = image
        self._seen: list[Json] = []

    def current(self) -> Json:
        template = server_template(self._options, self._image)
        if template not in self._seen:
            self._seen.append(template)
        return merged(template, {"metadata": {"annotations": {_REVISION: str(self._seen.index(template) + 1)}}})

    def change(self, changes: ServerOptions) -> Json:
        self._options = self._options | changes
        return self.current()


def revision_of(template: Json) -> str | None:
    revision: str | None = template.get("metadata", {}).get("annotations", {}).get(_REVISION)
    return revision


def merged(base: Json, changes: Json) -> Json:
    """Mappings are merged at every depth. Anything else, a list included, is replaced."""
    return base | {
        key: merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }


def replacing(old: Json, new: Json) -> Json:
    """The merge patch that turns `old` into `new`, removing what only `old` has."""
    return dict.fromkeys(old) | {
        key: replacing(old[key], value) if isinstance(value, dict) and isinstance(old.get(key), dict) else value
        for key, value in new.items()
    }


def _game_arguments(options: ServerOptions) -> list[str]:
    arguments = []
    for name, value in options.items():
        if name in _GAME_OPTIONS and value is not False:
            flag = "--" + name.replace("_", "-")
            arguments.append(flag if value is True else f"{flag}={value}")
    return arguments


@cache
def _base_spec() -> Json:
    spec: Json = yaml.safe_load((FIXTURES / "manifests/game-server-spec.yaml").read_bytes())
    return spec
