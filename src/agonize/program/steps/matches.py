"""Steps of a matchmaker and of a game."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from agonize.cluster.endpoint import Route
from agonize.cluster.kube import Json
from agonize.history.objects import DEVELOPMENT_ANNOTATION
from agonize.program.code import Code
from agonize.program.scope import AGONES, Held, Scope, at
from agonize.program.steps.base import Action, Place, Position, Seconds, Statement, given

MOST_CALLS = 200  # that a game takes at a time

_HOLDING = re.compile(r"/v1beta1/(?:counters|lists)/([\w-]+)(:addValue|:removeValue)?")


class Allocate(Action, frozen=True, tag="allocate"):
    source: Position | None = None  # among Fleets and standalone servers. None is the whole namespace
    spec: Json = field(default_factory=dict)
    route: Route = "kubernetes"
    clients: Annotated[int, Meta(ge=1, le=64)] = 1

    def expression(self, scope: Scope) -> Code:
        source = [] if self.source is None else [at(self.source, scope.all("fleet", "server")).code]
        arguments = given(spec=self.spec, route=self.route != "kubernetes" and self.route)
        if self.clients == 1:
            return AGONES.try_allocate(*source, **arguments)
        return AGONES.allocate_at_once(*source, clients=self.clients, **arguments)

    def statements(self, scope: Scope) -> Iterator[Statement]:
        if self.clients > 1:
            yield Statement(self.expression(scope))
            return
        expression, match = self.expression(scope), Held("match", scope.new_name("match"))
        yield Statement(expression, match.name)
        if scope.peek(match.code.allocated, assumed=bool(scope.servers())):
            likely = {} if scope.servers(with_pods=True) else {DEVELOPMENT_ANNOTATION: ""}
            match.has_pods = DEVELOPMENT_ANNOTATION not in scope.peek(match.server().annotations, assumed=likely)
            match.same_as = _first_name_of(match, scope)
            games = [match.same_as] if match.same_as else scope.all("fleet")
            match.has_game = match.has_pods and any(each.has_game for each in games)
            scope.add(match)


def _first_name_of(match: Held, scope: Scope) -> Held | None:
    """While nothing runs, a match is taken to be of the newest server that has a game."""
    name = scope.peek(match.server().name, assumed=None)
    for each in scope.all("server", "match"):
        if scope.peek(each.server().name, assumed=None if each.has_game else "") == name:
            return each.same_as or each
    return None


class SdkCall(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    method: Literal["GET", "POST", "PUT", "PATCH"]
    path: Annotated[str, Meta(pattern=r"\A/[!-~]*\Z")]
    body: Any = None

    def made_by(self, game: Code) -> Code:
        """With the method that a person would use, where there is one for just this call."""
        holding = _HOLDING.fullmatch(self.path)
        match self.method, self.path, self.body:
            case "POST", "/ready" | "/allocate" | "/shutdown", {**rest} if not rest:
                return {"/ready": game.ready, "/allocate": game.allocate, "/shutdown": game.shutdown}[self.path]()
            case "POST", "/reserve", {"seconds": seconds, **rest} if not rest:
                return game.reserve(seconds)
            case "PUT", "/metadata/label" | "/metadata/annotation", {"key": key, "value": value, **rest} if not rest:
                return (game.set_label if self.path.endswith("label") else game.set_annotation)(key, value)
            case "PATCH", _, {"countDiff": amount, **rest} if holding and "counters" in self.path and not rest:
                return game.count(holding[1], amount)
            case "POST", _, {"value": value, **rest} if holding and holding[2] and "lists" in self.path and not rest:
                return (game.add_value if holding[2] == ":addValue" else game.remove_value)(holding[1], value)
        return game.sdk(self.method, self.path, *[self.body] * (self.body is not None))


class Sdk(Action, frozen=True, tag="sdk"):
    """The calls follow each other with no pause, or are all made at once."""

    calls: Annotated[list[SdkCall], Meta(min_length=1)]
    times: Annotated[int, Meta(ge=1)] = 1
    at_once: bool = False
    server: Position = 0
    member: Place = 0

    def __post_init__(self) -> None:
        if len(self.calls) * self.times > MOST_CALLS:
            raise ValueError(f"a step makes up to {MOST_CALLS} calls")

    def expression(self, scope: Scope) -> Code:
        held = at(self.server, scope.servers(with_game=True))
        game = held.server(self.member).game
        if any(each.path == "/shutdown" for each in self.calls):
            scope.end_game(held)
        if len(self.calls) == self.times == 1:
            return self.calls[0].made_by(game)
        calls = [(each.method, each.path, each.body) for each in self.calls]
        return game.calls(*calls, **given(times=self.times > 1 and self.times, at_once=self.at_once))


class GameDoes(Action, frozen=True, tag="game"):
    what: Literal["exit", "hang", "stop-pings", "skip-pings", "watch", "watch-websocket", "echo"]
    code: Annotated[int, Meta(ge=0, le=255)] = 0
    seconds: Seconds = 0
    server: Position = 0
    member: Place = 0

    def expression(self, scope: Scope) -> Code:
        held = at(self.server, scope.servers(with_game=True))
        game = held.server(self.member).game
        if self.what in ("exit", "hang"):
            scope.end_game(held)
        return {
            "exit": game.exit(self.code),
            "hang": game.hang(),
            "stop-pings": game.stop_health_pings(),
            "skip-pings": game.skip_health_pings(self.seconds),
            "watch": game.watch(),
            "watch-websocket": game.watch(websocket=True),
            "echo": game.echo("hello"),
        }[self.what]
