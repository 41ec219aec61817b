"""An allocation is not undone by what the game asked for earlier."""

from dataclasses import dataclass, field

from agonize.checks.allocation.marks import LateWrite, RepeatedWrite
from agonize.checks.allocation.replays import Replays
from agonize.checks.base import Check
from agonize.history.events import Completed, Event, FaultLanded, GameServerSeen, Invoked, PodSeen, SdkCall, SdkLogEnded
from agonize.model import states
from agonize.model.allocation.ledger import Ledger
from agonize.model.coverage import CUT_SHORT, follows_directly, repeats
from agonize.model.quiet import PATIENCE, sidecar_free_since
from agonize.model.sidecar.calls import Call, calls_in

_CALL_NAMES = {"RequestReady": "Ready", "Reserved": "Reserve", "Shutdown": "Shutdown"}


@dataclass(slots=True)
class _StateSlot:
    """The sidecar's one place for the state that it is about to write, which the last call holds."""

    call: Call
    unwritten: int = 1  # calls in a row for this state, less the writes seen
    unsure: set[str] = field(default_factory=set)  # those of them that have not been acknowledged
    returned_at: int = 0  # a place in the history
    # An allocation that was asked for after they had all returned, and its write.
    later_allocation: tuple[Invoked, GameServerSeen] | None = None


class AllocationKept(Check):
    name = "allocation-kept"
    promise = "An allocation is not overwritten by an SDK call that had returned before it was asked for."
    observes = (GameServerSeen, PodSeen, Invoked, Completed, SdkCall, SdkLogEnded, FaultLanded)
    consults = (Ledger,)

    def __init__(self) -> None:
        self._ledger = self.view[Ledger]
        self._slots: dict[str, _StateSlot] = {}
        self._calls: dict[str, Call] = {}
        self._replays = Replays(self.view)
        self._reported: list[GameServerSeen] = []

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see(event)
        elif isinstance(event, PodSeen):
            self._replays.see_pod(event)
        elif isinstance(event, Invoked):
            if event.action == "game":
                self._ask(event)
        elif isinstance(event, Completed):
            self._answer(event)
        elif isinstance(event, (SdkCall, SdkLogEnded)):
            self._replays.read_log(event)
        elif isinstance(event, FaultLanded):
            self._lose_slots(event)

    def finish(self) -> None:
        for (before, after, written_before), every_call in self._replays.overwrites():
            if not every_call:
                self.not_judged("the history may lack some of the game's calls")
            elif not any(after is each for each in self._reported):
                ref = after.object.ref
                message = f"The allocation of GameServer {ref} was overwritten by a Ready call that was written twice."
                self.violated(ref, message, before, after, facts=RepeatedWrite(written_before, after))
        for slot in self._slots.values():
            if slot.later_allocation and not self.coverage.ended:
                self.cannot_tell(f"GameServer {slot.call.ref} was allocated with an SDK call pending, and {CUT_SHORT}")

    def _ask(self, event: Invoked) -> None:
        uid = event.target.uid
        if event.request.get("do") in ("exit", "hang"):
            self._slots.pop(uid, None)  # a game that restarts calls Ready by itself
        elif (calls := [each for each in calls_in(event) if each.kind == "state"]) and uid in self.view.servers:
            call = calls[-1]
            if event.request.get("at_once") and any(each.name != call.name for each in calls):
                self._slots.pop(uid, None)
                self.not_judged("calls for several states were made at once")
                return
            earlier = self._slots.get(uid)
            slot = self._slots[uid] = _StateSlot(call, unsure={event.operation})
            if earlier and earlier.call.name == call.name and self._may_be_unwritten(earlier.call, event.time):
                slot.unwritten += earlier.unwritten
                slot.unsure |= earlier.unsure
            self._calls[event.operation] = call

    def _may_be_unwritten(self, call: Call, now: float) -> bool:
        if call.answer is None:
            return True
        freed = sidecar_free_since(self.view.servers[call.uid].object, self.faults)
        return now - max(call.answer.time, freed) < PATIENCE

    def _answer(self, event: Completed) -> None:
        if (call := self._calls.pop(event.operation, None)) is None:
            return
        call.answer = event
        if (slot := self._slots.get(call.uid)) is None:
            return
        if call.acknowledged:
            slot.unsure.discard(event.operation)
            slot.returned_at = self.view.events
        elif call.refused and slot.unsure == {event.operation}:
            # Nothing will be written for it, so it must not hold the slot.
            del self._slots[call.uid]

    def _see(self, event: GameServerSeen) -> None:
        uid, before = event.object.metadata.uid, self.view.before(event)
        self._replays.see_server(before, event)
        slot = self._slots.get(uid)
        if (attempt := self._ledger.written) and attempt.writes[-1].first:
            if slot and (slot.unsure or attempt.turn < slot.returned_at):
                self.not_judged("an SDK call overlapped the allocation")
            elif slot:
                slot.later_allocation = attempt.invoked, event
            self.judged()
        if slot and before and not repeats(event, before):
            self._follow(slot, before, event)
        if slot and event.gone:
            self._slots.pop(uid, None)

    def _follow(self, slot: _StateSlot, before: GameServerSeen, event: GameServerSeen) -> None:
        call, state = slot.call, event.object.status.state
        if not follows_directly(event):
            if slot.later_allocation and call.name in _CALL_NAMES and (state != "Allocated" or event.gone):
                self.cannot_see(f"GameServer {call.ref} was allocated with an SDK call pending, and a gap follows")
            if state != "Allocated":
                del self._slots[call.uid]
            return
        if state == before.object.status.state:
            return
        if state == call.name and event.writer in states.SIDECAR:
            if slot.later_allocation and before.object.status.state == "Allocated":
                self._report(call, *slot.later_allocation, event)
            slot.unwritten -= 1
            if slot.unwritten == 0:
                del self._slots[call.uid]
        elif state == call.name and slot.later_allocation and state != "Allocated" and not event.writer:
            self.cannot_tell(f"GameServer {call.ref} went from Allocated to {state}, and the writer is not known")
        if state != "Allocated":
            slot.later_allocation = None

    def _report(self, call: Call, allocation: Invoked, write: GameServerSeen, overwrite: GameServerSeen) -> None:
        message = (
            f"Allocation {allocation.operation} of GameServer {call.ref} was overwritten by a call of "
            f"{_CALL_NAMES[call.name]} that had returned before it was asked for."
        )
        returned = call.events[-1]
        self._reported.append(overwrite)
        self.violated(call.ref, message, returned, allocation, write, overwrite, facts=LateWrite(returned, overwrite))

    def _lose_slots(self, event: FaultLanded) -> None:
        if fault := self.faults.get(event.fault):
            for uid in [uid for uid in self._slots if fault.kills_sidecar(self.view.servers[uid].object)]:
                del self._slots[uid]
