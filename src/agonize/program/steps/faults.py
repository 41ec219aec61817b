"""Steps that inject a fault, and undo it."""

from collections.abc import Iterator
from difflib import get_close_matches

from agonize.faults import GameOf, enters, new_set
from agonize.faults.base import FAULT_KINDS, FaultKind
from agonize.history.events import Effect
from agonize.program.code import Code
from agonize.program.scope import CHAOS, Held, Scope, at
from agonize.program.steps.base import Place, Position, Seconds, Statement, Step, given
from agonize.scenario.server import STATES

NEW_SET = "new-set"
# Replicas are counted round and round, so this spreads a pick evenly over one to six of them.
_REPLICA_NUMBERS = 60


class Inject(Step, frozen=True, tag="fault"):
    """It stays until an `Undo`, or the end. With `when` or `after`, the program goes on before it lands."""

    fault: str
    pick: Place = 0  # a node, a replica, or the member of a Fleet
    server: Position = 0
    when: str = ""  # the state that a server enters, or "new-set"
    after: Seconds = 0

    def __post_init__(self) -> None:
        require_kind(self.fault)
        if self.when not in ("", NEW_SET, *STATES):
            raise ValueError(f"`when` takes {NEW_SET} or the state of a server, not {self.when[:60]!r}")

    @property
    def fault_kind(self) -> FaultKind:
        return FAULT_KINDS[self.fault]

    def statements(self, scope: Scope) -> Iterator[Statement]:
        kind = self.fault_kind
        arguments = [*kind.aim.arguments, *self._picked(scope)]
        fault = Code(kind.fault)(
            *([Code(kind.aim.target)(*arguments)] if kind.aim.target else arguments), **kind.options
        )
        moment = self.when and (Code(new_set) if self.when == NEW_SET else Code(enters)(self.when))
        timing, name = given(when=moment, after=self.after), scope.new_name("fault")
        yield Statement(CHAOS.aim(fault, **timing) if timing else CHAOS.inject(fault), name)
        scope.add(Held("fault", name))

    def _picked(self, scope: Scope) -> list[object]:
        match self.fault_kind.aim.among:
            case "servers":
                held, kind = at(self.server, scope.servers(with_game=True)), self.fault_kind
                is_fatal = kind.aim.target is GameOf and {Effect.KILL, Effect.REMOVE} & set(kind.fault.effects or ())
                if is_fatal and not (self.when or self.after):
                    scope.end_game(held)
                return [held.server(self.pick)]
            case "replicas":
                return [int(self.pick * _REPLICA_NUMBERS)]
            case "nodes":
                return [CHAOS.nodes[int(self.pick * len(scope.peek(CHAOS.nodes, assumed=[None] * 2)))]]
        return []


class Undo(Step, frozen=True, tag="undo"):
    fault: Position = 0
    wait: bool = False  # until its victims work again

    def statements(self, scope: Scope) -> Iterator[Statement]:
        scope.remove(fault := at(self.fault, scope.all("fault")))
        yield Statement(fault.code.heal() if self.wait else fault.code.undo())


def require_kind(name: str) -> None:
    if name not in FAULT_KINDS:
        close = get_close_matches(name[:60].lower(), FAULT_KINDS, n=1)
        advice = f"did you mean {close[0]}?" if close else "docs/reference/programs.md lists them"
        raise ValueError(f"there is no fault {name[:60]!r} ({advice})")
