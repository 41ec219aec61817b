"""The events of a history. `docs/reference/history.md` describes the file."""

from enum import StrEnum
from typing import Any, ClassVar, Literal

from msgspec import Struct

from agonize.history import objects

FORMAT = 1

# "listed" is a version found by listing, so what led to it was not seen.
# "vanished" repeats the last version seen of an object that a new list no longer holds.
Change = Literal["listed", "added", "modified", "deleted", "vanished"]
Outcome = Literal["ok", "failed", "unknown"]


class Event(Struct, tag_field="type", kw_only=True, omit_defaults=True, gc=False):
    # Seconds after the header, on the recorder's monotonic clock, at which the event was written.
    time: float = 0.0


class Header(Event, tag="history"):
    format: int
    name: str
    started: float  # Unix time
    namespace: str = ""  # empty in the history of a whole run
    system: dict[str, str] = {}
    gates: dict[str, bool] = {}
    # The first and last host port of each named range, "default" included. Empty if they are not known.
    port_ranges: dict[str, tuple[int, int]] = {}
    # Somebody else drove the cluster, so the history has no operations and no SDK calls.
    observed: bool = False
    # Its servers ran on simulated nodes, and the harness played their games and sidecars.
    simulated: bool = False
    # The largest capacity that a list may have, if it is known.
    list_limit: int | None = None


class Seen(Event):
    """One version of a watched object. Order holds only among events of one watch."""

    watch: ClassVar[str]
    change: Change
    object: objects.Object

    @property
    def gone(self) -> bool:
        return self.change in ("deleted", "vanished")


class GameServerSeen(Seen, tag="gameserver"):
    watch = "gameserver"
    object: objects.GameServer
    # The field manager that last changed status.state: "controller", "sdk-server", "extensions"...
    writer: str = ""


class GameServerSetSeen(Seen, tag="gameserverset"):
    watch = "gameserverset"
    object: objects.GameServerSet


class FleetSeen(Seen, tag="fleet"):
    watch = "fleet"
    object: objects.Fleet


class FleetAutoscalerSeen(Seen, tag="fleetautoscaler"):
    watch = "fleetautoscaler"
    object: objects.FleetAutoscaler


class PodSeen(Seen, tag="pod"):
    watch = "pod"
    object: objects.Pod


class SystemPodSeen(Seen, tag="system-pod"):
    """One of Agones's own Pods."""

    watch = "system-pod"
    object: objects.Pod


class KubernetesEventSeen(Seen, tag="event"):
    watch = "event"
    object: objects.KubernetesEvent


class Gap(Event, tag="gap"):
    """A watch lost versions. "listed" and "vanished" events follow, and then `Synced`."""

    watch: str
    reason: str


class Synced(Event, tag="synced"):
    """A list is complete: the watch's picture is whole again, or for the first time."""

    watch: str


class Reconnected(Event, tag="reconnected"):
    """A watch works again after it had failed. It lost nothing, but what follows may be late."""

    watch: str


class Target(Struct, frozen=True, omit_defaults=True, gc=False):
    kind: str
    namespace: str
    name: str = ""
    uid: str = ""


class Invoked(Event, tag="invoke"):
    """The harness is about to act. Written before anything is sent."""

    operation: str
    action: str  # "create", "patch", "delete", "allocate" or "game"
    target: Target
    request: dict[str, Any] = {}
    due: float | None = None  # when a load's request is to be sent, which is after it has been recorded
    route: str = ""  # of an allocation: "kubernetes", "grpc" or "rest"


class Completed(Event, tag="complete"):
    """ "failed" means that nothing happened; "unknown", that it may have, or may yet."""

    operation: str
    outcome: Outcome
    result: dict[str, Any] = {}
    error: str = ""
    # When the generator of a load began the request, and when it had the answer or gave up.
    sent: float | None = None
    answered: float | None = None
    paused: float = 0.0  # for how long in between the generator itself stood still


class SdkCall(Event, tag="sdk"):
    """A call from a game to its sidecar, copied from its log or its tap's, and so often written late."""

    server: Target
    method: str
    path: str
    start: float  # Unix time on the game's node
    end: float
    status: int = 0  # 0 if no reply came
    body: Any = None
    reply: Any = None
    error: str = ""


class SdkLogEnded(Event, tag="sdk-log-end"):
    """No more calls will come from this run of a game. Only a whole log proves that a call was not made."""

    server: Target
    whole: bool
    hole: str = ""  # what a tap could not read. It is said at once, and other calls may follow


class WebhookAnswered(Event, tag="webhook"):
    """A request to the autoscaler stub and its answer, copied from the stub's log, and so often written late."""

    stub: Target
    path: str
    start: float  # Unix time on the stub's node
    end: float
    status: int
    request: Any = None
    reply: Any = None


class Sample(Struct, frozen=True, omit_defaults=True, gc=False):
    name: str
    value: float
    labels: dict[str, str] = {}


class MetricsRead(Event, tag="metrics"):
    """What one of Agones's programs reported to Prometheus about the history's namespace."""

    role: str
    asked: float  # the history's time when the reading began
    samples: list[Sample]


class Panicked(Event, tag="panic"):
    """A line in the log of one of Agones's own Pods shows a Go panic, recovered or not."""

    pod: Target
    line: str


class Victim(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a fault is aimed at."""

    kind: Literal["Pod", "Node", "APIServer", "Namespace"]
    namespace: str = ""
    name: str = ""
    uid: str = ""
    # The rest is of a Pod. Its role is "sidecar", "game", "controller", "extensions", "allocator" or "processor".
    role: str = ""
    container: str = ""
    server: str = ""  # the UID of its GameServer


class Effect(StrEnum):
    """What a fault does to its victims. The checks excuse what can follow from these, and nothing else."""

    # These two hit one container, or all that runs on a node. The others hit all of a Pod.
    KILL = "kill"
    FREEZE = "freeze"
    REMOVE = "remove"  # through the API
    DISCONNECT = "disconnect"  # from the API server, in either direction
    SLOW = "slow"
    BLOCK_CREATION = "block-creation"  # of GameServers in the namespace


# The first release recorded only an action. No fault that declares its effects needs a line here.
_EFFECT_OF_OLD_ACTION = {
    "kill": Effect.KILL,
    "pause": Effect.FREEZE,
    **dict.fromkeys(("delete", "evict", "scale-to-zero", "drain", "upgrade"), Effect.REMOVE),
    **dict.fromkeys(("partition", "lose-replies"), Effect.DISCONNECT),
    **dict.fromkeys(("delay", "stress"), Effect.SLOW),
    "quota": Effect.BLOCK_CREATION,
}


class FaultBegun(Event, tag="fault"):
    """The harness is about to break something. Written before anything is done."""

    fault: str  # its id
    name: str
    action: str  # a verb for people, such as "kill"
    via: str
    victims: list[Victim]
    effects: tuple[Effect, ...] | None = None

    def __post_init__(self) -> None:
        if self.effects is None:
            self.effects = (_EFFECT_OF_OLD_ACTION[self.action],) if self.action in _EFFECT_OF_OLD_ACTION else ()


class FaultLanded(Event, tag="fault-landed"):
    fault: str
    landed: bool
    proof: str  # or why there is none


class FaultHealed(Event, tag="fault-healed"):
    """The fault is undone and its victims work again, or the harness has given up on that."""

    fault: str
    healed: bool
    undone: float  # when the harness had undone it, or when one that needs no undoing had landed
    error: str = ""


class MatchHeard(Event, tag="match"):
    """The game of an Allocated server has stopped answering its player, or answers again."""

    server: Target
    answers: bool


class Played(Event, tag="player"):
    """What became of the player whom an allocation sent to a server."""

    operation: str
    server: Target
    served: bool
    reason: str = ""  # why not


class Settled(Event, tag="settled"):
    """The test has stopped acting and the watches have caught up: eventual guarantees are judged here."""

    # Seconds for which the harness waited for them. It stops waiting as soon as all hold.
    waited: float


class Broken(Event, tag="broken"):
    """A part of the recording died, so anything may be missing from here on."""

    reason: str


class Ended(Event, tag="end"):
    """The watches caught up and the recording stopped. A history without it was cut short."""


AnyEvent = (
    Header
    | GameServerSeen
    | GameServerSetSeen
    | FleetSeen
    | FleetAutoscalerSeen
    | PodSeen
    | SystemPodSeen
    | KubernetesEventSeen
    | Gap
    | Synced
    | Reconnected
    | Invoked
    | Completed
    | SdkCall
    | SdkLogEnded
    | WebhookAnswered
    | MetricsRead
    | Panicked
    | FaultBegun
    | FaultLanded
    | FaultHealed
    | MatchHeard
    | Played
    | Settled
    | Broken
    | Ended
)
