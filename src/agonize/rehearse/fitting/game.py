"""Putting the built-in game in place of a studio's."""

from collections.abc import Iterator

from agonize.cluster.kube import Json
from agonize.record.tap.container import GAME_CODE
from agonize.record.watch import GAME_CONTAINER_LABEL
from agonize.rehearse.fitting.pod import containers_in, game_in, pod_in

_OF_THEIR_PROGRAM = ("livenessProbe", "readinessProbe", "startupProbe", "lifecycle", "workingDir")
_PYTHON = ["python", "-I", "-S"]
_IDLE = "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [15]); signal.sigwait([15])"
_USUAL_PORT = 7654
_NOBODY = 65534


def made_of_the_game(server: Json) -> list[Json]:
    """The game's container, and every other that runs the game's image under any tag."""
    game = game_in(server)
    return [each for each in containers_in(server) if game and _repository(each) == _repository(game)]


def runs_the_builtin_game(server: Json) -> bool:
    return GAME_CONTAINER_LABEL in server.get("template", {}).get("metadata", {}).get("labels", ())


def swap_game(server: Json, image: str) -> Iterator[str]:
    if (game := game_in(server)) is None:
        return
    for other in (each for each in made_of_the_game(server) if each is not game):
        runs_once = other in pod_in(server).get("initContainers", ()) and other.get("restartPolicy") != "Always"
        _replace_program(server, other, image, ["-c", "pass" if runs_once else _IDLE], [])
        yield f"the container {other.get('name')} does nothing, since it runs the game's image"
    theirs, name = game.get("image"), game.get("name", "")
    dropped = [field for field in _OF_THEIR_PROGRAM if game.get(field)]
    ports = server.get("ports", [])
    own = [each for each in ports if each.get("container") in (None, "", name)]
    first = own[0] if own else {}
    port = 0 if first.get("portPolicy") == "Passthrough" else first.get("containerPort", _USUAL_PORT)
    # Another container may have that TCP port, as the sidecar has 8080.
    arguments = [f"--port={port}", *["--udp-only"] * (first.get("protocol", "UDP") == "UDP")]
    is_nobody = _replace_program(server, game, image, [f"/{GAME_CODE}/game.py"], arguments)
    game.setdefault("volumeMounts", []).append({"name": GAME_CODE, "mountPath": f"/{GAME_CODE}"})
    pod_in(server).setdefault("volumes", []).append({"name": GAME_CODE, "configMap": {"name": GAME_CODE}})
    yield f"the built-in game runs in place of {theirs}" + f", without its {', '.join(dropped)}" * bool(dropped)
    if is_nobody:
        yield f"the built-in game runs as user {_NOBODY}, since runAsNonRoot is set and its image names no user"
    if ports and not own:  # the label would have commands sent to another container
        yield "the game takes no commands, since no port is its own"
        return
    server["template"].setdefault("metadata", {}).setdefault("labels", {})[GAME_CONTAINER_LABEL] = name
    if own and first is not ports[0]:
        ports.sort(key=lambda each: each is not first)
        yield "the game's own port comes first, since commands go to that"


def _replace_program(server: Json, container: Json, image: str, program: list[str], arguments: list[str]) -> bool:
    """Whether it had to be given a user."""
    for field in _OF_THEIR_PROGRAM:
        container.pop(field, None)
    container |= {"image": image, "imagePullPolicy": "IfNotPresent", "command": [*_PYTHON, *program], "args": arguments}
    security = pod_in(server).get("securityContext", {}) | container.get("securityContext", {})
    if needs_a_user := bool(security.get("runAsNonRoot")) and "runAsUser" not in security:
        container.setdefault("securityContext", {})["runAsUser"] = _NOBODY
    return needs_a_user


def _repository(container: Json) -> tuple[str, str]:
    registry, _, name = str(container.get("image")).partition("@")[0].rpartition("/")
    return registry, name.partition(":")[0]
