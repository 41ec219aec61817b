"""The GameServer manifest behind a scenario's few options."""

import copy
from functools import cache
from typing import Any, Literal, TypedDict

import yaml

from agonize.cluster.kube import Json
from agonize.cluster.simulated.nodes import SIMULATED_LABEL
from agonize.history.objects import DEVELOPMENT_ANNOTATION, REVISION
from agonize.record.tap.container import add_tap
from agonize.shipped import FIXTURES


class ServerOptions(TypedDict, total=False):
    """What `agones.server()`, `agones.fleet()` and `Fleet.roll_out()` take."""

    labels: dict[str, str]
    annotations: dict[str, str]
    protocol: Literal["UDP", "TCP", "TCPUDP"]
    # These four are the fields of the GameServer's spec.
    ports: list[dict[str, Any]]
    health: dict[str, Any]
    counters: dict[str, dict[str, int]]
    lists: dict[str, dict[str, Any]]
    # Merged over the GameServer's spec, its Pod's spec and the game's container.
    spec: dict[str, Any]
    pod: dict[str, Any]
    container: dict[str, Any]
    # A second container: another game, on port 7655, that never calls Ready or Health. A dict is merged over it.
    companion: bool | dict[str, Any]
    init_containers: list[dict[str, Any]]  # each is merged over a copy of the game's container
    development: str  # the address of a development server, which has no Pod
    image: str | None  # somebody else's game, which takes no commands
    linger: float  # seconds after SIGTERM
    ready_after: float
    never_ready: bool
    crash_before_ready: int  # the exit code
    shutdown_after: float  # seconds after allocation


_GAME_OPTIONS = ("ready_after", "never_ready", "crash_before_ready", "shutdown_after", "linger")


def server_template(options: ServerOptions, image: str, placement: Json | None = None, may_tap: bool = True) -> Json:
    """`placement` is what sends a Pod to simulated nodes."""
    if placement and (needing := options.keys() & set(_GAME_OPTIONS)):
        raise TypeError(f"The option {min(needing)} needs a game that runs, and this test's nodes are simulated")
    if unknown := options.keys() - ServerOptions.__annotations__.keys():
        raise TypeError(f"Unknown option {min(unknown)!r}; there are {', '.join(ServerOptions.__annotations__)}")
    spec = copy.deepcopy(_base_spec())
    spec["ports"][0]["protocol"] = options.get("protocol", "UDP")
    annotations = options.get("annotations", {})
    if address := options.get("development"):
        annotations = annotations | {DEVELOPMENT_ANNOTATION: address}
        spec["ports"][0] |= {"portPolicy": "Static", "hostPort": 7654}
    spec |= {name: value for name, value in options.items() if name in ("ports", "health", "counters", "lists")}

    pod = spec["template"]["spec"]
    game = pod["containers"][0] | {"image": image, "args": _game_arguments(options)}
    companions = []
    if changes := options.get("companion"):
        companion = game | {"name": "companion", "args": ["--never-ready", "--no-pings", "--port=7655"]}
        companions = [companion if changes is True else merged(companion, changes)]
    starters = [merged(game | {"args": []}, each) for each in options.get("init_containers", ())]
    if foreign := options.get("image"):
        game = {"name": game["name"], "image": foreign}
        del spec["template"]["metadata"]
    elif placement:  # nothing runs, and each field costs the API server time at every write
        game, pod = {"name": game["name"], "image": image}, {}
        spec["template"]["metadata"] = {"labels": {SIMULATED_LABEL: ""}}
    containers = [merged(game, options.get("container", {})), *companions]
    pod = pod | {"containers": containers} | ({"initContainers": starters} if starters else {})
    spec["template"]["spec"] = merged(pod | (placement or {}), options.get("pod", {}))
    metadata = {"labels": options.get("labels", {}), "annotations": annotations}
    spec = merged(spec, options.get("spec", {}))
    if foreign and may_tap and not placement:
        add_tap(spec, image)
    return {"metadata": metadata, "spec": spec}


class Templates:
    """The templates that one Fleet has had, each marked with its number.

    Agones rewrites a template as it copies it into a GameServerSet, so only a mark can match the two.
    """

    def __init__(self, options: ServerOptions, image: str, placement: Json | None = None, may_tap: bool = True) -> None:
        self._options = options
        self._image = image
        self._placement, self._may_tap = placement, may_tap
        self._seen: list[Json] = []

    def current(self) -> Json:
        template = server_template(self._options, self._image, self._placement, self._may_tap)
        if template not in self._seen:
            self._seen.append(template)
        return merged(template, {"metadata": {"annotations": {REVISION: str(self._seen.index(template) + 1)}}})

    def change(self, changes: ServerOptions) -> Json:
        self._options = self._options | changes
        return self.current()


def revision_of(template: Json) -> str | None:
    revision: str | None = template.get("metadata", {}).get("annotations", {}).get(REVISION)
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
    passthrough = any(port.get("portPolicy") == "Passthrough" for port in options.get("ports", [])[:1])
    arguments = ["--port=0"] * passthrough
    for name, value in options.items():
        if name in _GAME_OPTIONS and value is not False:
            flag = "--" + name.replace("_", "-")
            arguments.append(flag if value is True else f"{flag}={value}")
    return arguments


@cache
def _base_spec() -> Json:
    spec: Json = yaml.safe_load((FIXTURES / "manifests/game-server-spec.yaml").read_bytes())
    return spec
