"""What a fault is, what it declares of itself, and where it acts."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar, cast

from agonize.cluster.commands import CommandFailed
from agonize.cluster.kube import ApiError, Json
from agonize.cluster.undo import Undoing
from agonize.errors import RelayDown, Unsupported
from agonize.history.events import Effect, PodSeen, SystemPodSeen, Victim
from agonize.history.objects import Pod
from agonize.install.installation import Installation
from agonize.measure.figures import Figures
from agonize.record.world import Tracked
from agonize.scenario.workspace import Workspace

__all__ = ["Effect", "Fault", "NotYet", "Unsupported"]

T = TypeVar("T")

_LOOK_EVERY = 0.2


class Site:
    """A fault of your own may use `namespace`, `request` and `run_on_node`."""

    def __init__(self, workspace: Workspace, installation: Installation) -> None:
        self.namespace = workspace.namespace
        self.workspace = workspace
        self.cluster = workspace.cluster
        self.kube = workspace.kube
        self.home = installation.rendering.home
        self.has_chaos_mesh = installation.chaos_mesh

    def request(self, method: str, path: str, body: Json | None = None) -> dict[str, Any]:
        """To the API server of the cluster under test. A PATCH is a merge patch."""
        return self.kube.request(method, path, body)

    def run_on_node(self, node: str, command: Sequence[str]) -> str:
        self.require_nodes("a command on a node")
        return self.cluster.run_on_node(node, command)

    def require_nodes(self, what: str, or_else: str = "") -> None:
        if not self.cluster.owned:
            raise Unsupported(f"{what} takes a cluster that agonize made{or_else}")

    def pods(self) -> list[Tracked[Pod]]:
        """The test's own and Agones's. No fault is aimed at any other."""
        world = self.workspace.world
        return self.workspace.read(
            lambda: [
                *world.present(PodSeen.watch, Pod),
                *(each for each in world.present(SystemPodSeen.watch, Pod) if each.view.role),
            ]
        )

    def pods_of(self, role: str) -> list[Tracked[Pod]]:
        found = (each for each in self.pods() if each.view.role == role and not each.view.finished)
        return sorted(found, key=lambda each: each.view.metadata.name)

    def pod(self, uid: str) -> Tracked[Pod]:
        return cast(Tracked[Pod], self.workspace.world.of_watch(PodSeen.watch)[uid])


class NotYet(Exception):
    """What was looked for is not there yet. The message says what is."""


class Aim(NamedTuple):
    """How a program finds what to hit. `targets.py` has the usual ones.

    The fault is made with `target(*arguments, picked)`, or with those themselves if there is no `target`.
    """

    waits_for: str  # what must have recovered from earlier faults before this one can be aimed, and be shown to land
    target: type | None = None
    arguments: tuple[str, ...] = ()
    among: Literal["servers", "replicas", "nodes"] | None = None  # what is picked, if anything
    heavy: bool = False  # a cluster takes long to get over it, so a storm has fewer and allows time for each
    disruptive: bool = True  # it reaches beyond the test's namespace


@dataclass
class FaultKind:
    """A fault with its aim, as the step of a program or a storm names it."""

    name: str
    aim: Aim
    # Its place among those that storms draw, on which a seed's plan depends. The fuzzer draws all.
    order: int | None = None
    options: Mapping[str, object] = field(default_factory=dict)  # further arguments of the fault
    fault: type["Fault"] = field(init=False)


FAULT_KINDS: dict[str, FaultKind] = {}


class Fault:
    """One way to break something. An object serves once: `choose`, `inject`, `proof`, `undo`, `recovered`."""

    name: str
    action = "other"  # a verb for people who read the history
    effects: tuple[Effect, ...] | None = None  # what the checks excuse it for
    kinds: ClassVar[tuple[FaultKind, ...]] = ()  # not inherited
    via = "native"
    # False if it is over once it has landed, as a kill is.
    lasts = True
    # True if it shows only in what the scenario does next, so that its proof is due when it is healed.
    lands_on_use = False
    site: Site  # set before `choose`

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for kind in vars(cls).get("kinds", ()):
            if FAULT_KINDS.setdefault(kind.name, kind) is not kind:
                raise ValueError(f"{kind.name} is a step of {FAULT_KINDS[kind.name].fault.__name__} already")
            kind.fault = cls

    def choose(self) -> list[Victim]:
        """Pick the victims, and change nothing. May raise `Unsupported`, or `NotYet` to be asked again."""
        return [Victim("Namespace", self.site.namespace, self.site.namespace)]

    def inject(self) -> None:
        raise NotImplementedError

    def proof(self) -> str:
        """What shows that it landed. Raises `NotYet` to be asked again."""
        raise NotImplementedError

    def undo(self) -> None:
        """It is called even if `inject` failed halfway, and again if it raises `NotYet`."""

    def recovered(self) -> None:
        """Raises `NotYet` until the victims work again."""

    def undoings(self) -> list[Undoing]:
        """What a later run must do if this one cannot undo it."""
        return []

    def figures(self, measured: Figures) -> Figures:
        """Its figures, given those that every fault has."""
        return measured


def keep_trying(attempt: Callable[[], T], timeout: float, go_on: Callable[[], object] = lambda: None) -> T:
    """Raises `NotYet` with the last complaint. A broken cluster's own errors count as complaints."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return attempt()
        except (NotYet, ApiError, CommandFailed, RelayDown) as error:
            if time.monotonic() >= deadline:
                raise NotYet(f"after {timeout:g} s, {error}" if timeout else str(error)) from None
        go_on()
        time.sleep(_LOOK_EVERY)
