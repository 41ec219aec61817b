"""Steps that create, edit and delete objects."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from agonize.cluster.kube import Json
from agonize.program.code import Code
from agonize.program.scope import AGONES, Held, Scope, at
from agonize.program.steps.base import Action, Place, Position, Statement, Step, given
from agonize.scenario.template import ServerOptions

Replicas = Annotated[int, Meta(le=1000)]
_NEVER_READY = ("never_ready", "crash_before_ready")


class CreateServer(Step, frozen=True, tag="server"):
    options: Json = field(default_factory=dict)
    name: str = ""
    wait: bool = True  # until it has started

    def __post_init__(self) -> None:
        _require_options(self.options)

    def statements(self, scope: Scope) -> Iterator[Statement]:
        name = scope.new_name("server")
        yield Statement(AGONES.server(*[self.name] * bool(self.name), **self.options), name)
        server = scope.add(_running(Held("server", name), self.options, scope))
        if self.wait and _gets_ready(self.options):
            yield from _until_started(server, server.code.ready())
        elif self.wait and server.has_game:
            yield from _until_started(server, server.code.listening())


class CreateFleet(Step, frozen=True, tag="fleet"):
    replicas: Replicas = 1
    options: Json = field(default_factory=dict)
    spec: Json = field(default_factory=dict)  # merged over the Fleet's own
    name: str = ""
    wait: bool = True

    def __post_init__(self) -> None:
        _require_options(self.options)

    def statements(self, scope: Scope) -> Iterator[Statement]:
        name, arguments = scope.new_name("fleet"), given(fleet_spec=self.spec) | self.options
        yield Statement(AGONES.fleet(*[self.name] * bool(self.name), replicas=self.replicas, **arguments), name)
        fleet = scope.add(_running(Held("fleet", name), self.options, scope))
        fleet.has_game &= _gets_ready(self.options)  # or else it has none to pick
        if self.wait and self.replicas and _gets_ready(self.options):
            yield from _until_started(fleet, fleet.code.ready())


class CreateAutoscaler(Step, frozen=True, tag="autoscaler"):
    policy: Json
    fleet: Position = 0
    every: int | None = 1

    def __post_init__(self) -> None:
        _stubbed(self.policy, Code("stub"))

    def statements(self, scope: Scope) -> Iterator[Statement]:
        fleet = at(self.fleet, scope.all("fleet"))
        yield from _start_stub(self.policy, scope)
        name, every = scope.new_name("autoscaler"), {} if self.every == 1 else {"every": self.every}
        yield Statement(AGONES.autoscaler(fleet.code, _with_stub(self.policy, scope), **every), name)
        scope.add(Held("autoscaler", name))


class CreateQuota(Step, frozen=True, tag="quota"):
    hard: Annotated[dict[str, int], Meta(min_length=1)]

    def statements(self, scope: Scope) -> Iterator[Statement]:
        name = scope.new_name("quota")
        yield Statement(AGONES.quota(self.hard), name)
        scope.add(Held("quota", name))


class ChangeQuota(Action, frozen=True, tag="change-quota"):
    hard: Annotated[dict[str, int], Meta(min_length=1)]
    quota: Position = 0

    def expression(self, scope: Scope) -> Code:
        return at(self.quota, scope.all("quota")).code.change(self.hard)


class Scale(Action, frozen=True, tag="scale"):
    replicas: Replicas
    fleet: Position = 0
    subresource: bool = False

    def expression(self, scope: Scope) -> Code:
        return at(self.fleet, scope.all("fleet")).code.scale(self.replicas, **given(subresource=self.subresource))


class RollOut(Action, frozen=True, tag="roll-out"):
    options: Annotated[Json, Meta(min_length=1)]
    fleet: Position = 0

    def __post_init__(self) -> None:
        _require_options(self.options)

    def expression(self, scope: Scope) -> Code:
        return at(self.fleet, scope.all("fleet")).code.roll_out(**self.options)


class Edit(Action, frozen=True, tag="edit"):
    what: Literal["server", "fleet", "set", "autoscaler"]
    patch: Annotated[Json, Meta(min_length=1)]
    position: Position = 0
    member: Place = 0

    def __post_init__(self) -> None:
        _stubbed(self.patch, Code("stub"))

    def statements(self, scope: Scope) -> Iterator[Statement]:
        if scope.all("autoscaler"):
            yield from _start_stub(self.patch, scope)
        yield from super().statements(scope)

    def expression(self, scope: Scope) -> Code:
        return _object(scope, self.what, self.position, self.member)[1].patch(_with_stub(self.patch, scope))


class Delete(Action, frozen=True, tag="delete"):
    what: Literal["server", "pod", "fleet", "set", "autoscaler", "quota"]
    position: Position = 0
    member: Place = 0
    wait: bool = False  # until it is gone

    def statements(self, scope: Scope) -> Iterator[Statement]:
        waits = self.wait and self.what != "quota"
        yield Statement(self.expression(scope).gone() if waits else self.expression(scope), waits=waits)

    def expression(self, scope: Scope) -> Code:
        held, code = _object(scope, self.what, self.position, self.member)
        if held.kind != "fleet" or self.what == "fleet":
            scope.end_game(held)
            scope.remove(held)
        return code.delete()


def _object(scope: Scope, what: Any, position: int, member: float) -> tuple[Held, Code]:
    if what in ("server", "pod"):
        held = at(position, scope.servers(with_pods=what == "pod"))
        return held, held.server(member).pod if what == "pod" else held.server(member)
    held = at(position, scope.all("fleet" if what == "set" else what))
    return held, held.code.sets()[-round(member)] if what == "set" else held.code


def _require_options(options: Json) -> None:
    """Their names are printed as code, so none may be any other."""
    if unknown := options.keys() - ServerOptions.__annotations__.keys():
        raise ValueError(f"a server has no option {min(unknown)[:60]!r}")
    try:
        msgspec.convert(options, ServerOptions)
    except msgspec.ValidationError as error:
        raise ValueError(f"an option is wrong ({error})") from None


def _until_started(held: Held, wait: Code) -> Iterator[Statement]:
    """If the wait fails, every command to its game would fail too, and as slowly."""
    has_game, held.has_game = held.has_game, False
    yield Statement(wait, waits=True)
    held.has_game = has_game


def _gets_ready(options: Json) -> bool:
    return all(options.get(name, False) is False for name in _NEVER_READY)


def _running(held: Held, options: Json, scope: Scope) -> Held:
    held.has_pods = not options.get("development")
    held.has_game = held.has_pods and not (scope.simulated or options.get("image") or "crash_before_ready" in options)
    return held


class _StubCall(Struct, forbid_unknown_fields=True):
    """`{"stub": ...}` stands for the address of the test's own stub, in place of a `webhook` or a `wasm`."""

    path: str = ""
    function: str | None = None
    field: str = ""  # for the module's config
    tls: bool = False


def uses_stub(value: object) -> bool:
    return _stubbed(value, Code("stub")) != value


def _start_stub(value: Json, scope: Scope) -> Iterator[Statement]:
    if uses_stub(value) and not scope.all("stub"):
        name = scope.new_name("stub")
        yield Statement(AGONES.stub(), name)
        scope.add(Held("stub", name))


def _with_stub(value: Json, scope: Scope) -> object:
    return _stubbed(value, at(0, scope.all("stub")).code) if uses_stub(value) else value


def _stubbed(value: object, stub: Code) -> object:
    if isinstance(value, list):
        return [_stubbed(each, stub) for each in value]
    if not isinstance(value, dict):
        return value
    if not ("stub" in value and value.get("type") in ("Webhook", "Wasm")):
        return {key: _stubbed(each, stub) for key, each in value.items()}
    call = msgspec.convert(value["stub"], _StubCall)
    if value["type"] == "Webhook":
        policy = stub.webhook(call.path, **given(tls=call.tls))
    else:
        policy = stub.wasm(*[call.function] * bool(call.function), **given(tls=call.tls, field=call.field))
    rest, part = {key: each for key, each in value.items() if key != "stub"}, value["type"].lower()
    return policy if len(rest) == 1 else rest | {part: policy[part]}
