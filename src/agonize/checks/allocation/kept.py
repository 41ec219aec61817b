"""An allocation is not undone by what the game asked for earlier."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from agonize.checks.base import Check
from agonize.history.events import Completed, Event, FaultLanded, GameServerSeen, Invoked, PodSeen, SdkCall, SdkLogEnded
from agonize.history.objects import OPERATION_ANNOTATION
from agonize.model import states
from agonize.model.coverage import CUT_SHORT, follows_directly, repeats
from agonize.model.sidecar.calls import Call, parse_call

_GAME_AND_SIDECAR = 2
_CALL_NAMES = {"RequestReady": "Ready", "Reserved": "Reserve", "Shutdown": "Shutdown"}


class Overwrite(NamedTuple):
    before: GameServerSeen
    after: GameServerSeen
    first_written_at: float


@dataclass(slots=True)
class _ReadyCalls:
    """The game's log and the watch have no common order, so only their totals can be compared."""

    calls: int = 0
    writes: int = 0
    written_at: float = 0.0  # the last of those
    whole: bool | None = None  # whether the log holds every call; None until it ends
    overwrite: Overwrite | None = None


class Replays:
    """Finds a Ready call that the sidecar wrote twice, the second time over an allocation."""

    def __init__(self) -> None:
        self._tallies: dict[str, _ReadyCalls] = {}

    def see_server(self, before: GameServerSeen | None, after: GameServerSeen) -> None:
        uid = after.object.metadata.uid
        tally = self._tallies.get(uid)
        if tally is None:
            return
        if before and after.object.status.state == "RequestReady" != (left := before.object.status.state):
            if after.writer in states.SIDECAR:
                tally.writes += 1
                if left == "Allocated" and follows_directly(after):
                    tally.overwrite = Overwrite(before, after, tally.written_at)
                tally.written_at = after.time
        elif after.gone and tally.overwrite is None:
            del self._tallies[uid]

    def see_pod(self, event: PodSeen, servers: dict[str, GameServerSeen]) -> None:
        """A game's log is read only after its Pod is seen. Any further container could call the SDK unlogged."""
        pod = event.object
        if event.change != "added" or len(pod.spec.containers + pod.spec.init_containers) > _GAME_AND_SIDECAR:
            return
        if (owner := pod.owner("GameServer")) and owner.uid in servers:
            self._tallies.setdefault(owner.uid, _ReadyCalls())

    def read_log(self, event: SdkCall | SdkLogEnded) -> None:
        if (tally := self._tallies.get(event.server.uid)) is None:
            return
        if isinstance(event, SdkLogEnded):
            tally.whole = event.whole and tally.whole is not False
        elif event.path.startswith(("/ready", "/reserve")):  # a reservation ends in Ready too
            tally.calls += 1

    def overwrites(self) -> Iterator[Overwrite]:
        for tally in self._tallies.values():
            if tally.overwrite and tally.whole and tally.writes > tally.calls:
                yield tally.overwrite


@dataclass(slots=True)
class _StateSlot:
    """The sidecar's one place for the state that it is about to write, which the last call holds."""

    call: Call
    unwritten: int = 1  # calls in a row for this state, less the writes seen
    unsure: set[str] = field(default_factory=set)  # those of them that have not been acknowledged
    returned_at: int = 0
    # An allocation that was asked for after they had all returned, and its write.
    later_allocation: tuple[Invoked, GameServerSeen] | None = None


class AllocationKept(Check):
    name = "allocation-kept"
    promise = "An allocation is not overwritten by an SDK call that had returned before it was asked for."
    observes = (GameServerSeen, PodSeen, Invoked, Completed, SdkCall, SdkLogEnded, FaultLanded)

    def __init__(self) -> None:
        self._turns = count(1)
        self._servers: dict[str, GameServerSeen] = {}
        self._slots: dict[str, _StateSlot] = {}
        self._calls: dict[str, Call] = {}
        # Only those asked for while some slot was full, until their write is seen.
        self._allocations: dict[str, tuple[int, Invoked]] = {}
        self._replays = Replays()

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see(event)
        elif isinstance(event, Invoked):
            self._ask(event)
        elif isinstance(event, Completed):
            self._answer(event)
        elif isinstance(event, PodSeen):
            self._replays.see_pod(event, self._servers)
        elif isinstance(event, SdkCall | SdkLogEnded):
            self._replays.read_log(event)
        elif isinstance(event, FaultLanded):
            self._lose_slots(event)

    def finish(self) -> None:
        reported = {finding.violation.object for finding in self._check_account.findings}
        for before, after, first_written_at in self._replays.overwrites() if self.coverage.ended else ():
            if (ref := after.object.ref) not in reported:
                message = f"The allocation of GameServer {ref} was overwritten by a Ready call that was written twice."
                lost = self.faults.reply_lost(after.object, first_written_at, after.time)
                self.violated(ref, message, before, after, known_fault="lost-reply-repeats-ready" if lost else None)
        for slot in self._slots.values():
            if slot.later_allocation and not self.coverage.ended:
                self.cannot_tell(f"GameServer {slot.call.ref} was allocated with an SDK call pending, and {CUT_SHORT}")

    def _ask(self, event: Invoked) -> None:
        uid = event.target.uid
        if event.action == "allocate":
            self.judged()
            if self._slots:
                self._allocations[event.operation] = (next(self._turns), event)
        elif event.action == "game" and event.request.get("do") in ("exit", "hang"):
            self._empty(uid)  # a game that restarts calls Ready by itself
        elif (call := parse_call(event)) and call.kind == "state" and uid in self._servers:
            earlier = self._slots.get(uid)
            slot = self._slots[uid] = _StateSlot(call, unsure={event.operation})
            if earlier and earlier.call.name == call.name:
                slot.unwritten += earlier.unwritten
                slot.unsure |= earlier.unsure
            self._calls[event.operation] = call

    def _answer(self, event: Completed) -> None:
        if event.outcome == "failed":
            self._allocations.pop(event.operation, None)
        if (call := self._calls.pop(event.operation, None)) is None:
            return
        call.answer = event
        if (slot := self._slots.get(call.uid)) and call.acknowledged:
            slot.unsure.discard(event.operation)
            slot.returned_at = next(self._turns)

    def _see(self, event: GameServerSeen) -> None:
        uid = event.object.metadata.uid
        before = self._servers.get(uid)
        self._servers[uid] = event
        self._replays.see_server(before, event)
        if self._slots and before and not repeats(event, before):
            operation = event.object.metadata.annotations.get(OPERATION_ANNOTATION, "")
            allocation = self._allocations.pop(operation, None)
            if slot := self._slots.get(uid):
                if allocation and not slot.unsure and allocation[0] > slot.returned_at:
                    slot.later_allocation = (allocation[1], event)
                self._follow(slot, before, event)
        if event.gone:
            del self._servers[uid]
            self._empty(uid)

    def _follow(self, slot: _StateSlot, before: GameServerSeen, event: GameServerSeen) -> None:
        call, state = slot.call, event.object.status.state
        if not follows_directly(event):
            if slot.later_allocation and call.name in _CALL_NAMES and (state != "Allocated" or event.gone):
                self.hidden_by_gap(f"GameServer {call.ref} was allocated with an SDK call pending, and a gap follows")
            if state != "Allocated":
                self._empty(call.uid)
            return
        if state == before.object.status.state:
            return
        if state == call.name and event.writer in states.SIDECAR:
            if slot.later_allocation and before.object.status.state == "Allocated":
                self._report(call, *slot.later_allocation, event)
            slot.unwritten -= 1
            if slot.unwritten == 0:
                self._empty(call.uid)
        elif state == call.name and slot.later_allocation and state != "Allocated" and not event.writer:
            self.cannot_tell(f"GameServer {call.ref} went from Allocated to {state}, and the writer is not known")
        if state != "Allocated":
            slot.later_allocation = None

    def _report(self, call: Call, allocation: Invoked, write: GameServerSeen, overwrite: GameServerSeen) -> None:
        message = (
            f"Allocation {allocation.operation} of GameServer {call.ref} was overwritten by a call of "
            f"{_CALL_NAMES[call.name]} that had returned before it was asked for."
        )
        proof = (call.events[-1], allocation, write, overwrite)
        # Reserve and Shutdown overwrite it in the same way as Ready: the sidecar writes without looking.
        self.violated(call.ref, message, *proof, known_fault="ready-overwrites-allocation")

    def _lose_slots(self, event: FaultLanded) -> None:
        if fault := self.faults.get(event.fault):
            for uid in [uid for uid in self._slots if fault.kills_sidecar(self._servers[uid].object)]:
                self._empty(uid)

    def _empty(self, uid: str) -> None:
        if self._slots.pop(uid, None) and not self._slots:
            self._allocations.clear()
