"""No server is handed out twice."""

from collections import deque
from dataclasses import dataclass, field

from agonize.checks.allocation.replays import WAYS_TO_READY
from agonize.checks.base import Check
from agonize.history.events import Completed, Event, GameServerSeen, Invoked, SdkCall, SdkLogEnded
from agonize.model.allocation.ledger import Grant, Ledger, Write
from agonize.model.intents import patched_state, routes_called


@dataclass(slots=True)
class _Tally:
    """Kept by name, since that is all that a reply gives."""

    uid: str = ""  # of the server that has the name now
    times_ready: int = 0
    grants: int = 0
    last_replies: list[Completed] = field(default_factory=list)
    # How often it can have become Ready, for when a gap hides how often it did.
    logged_calls: int = 0
    commands: int = 0
    whole_log: bool | None = None  # None until the game's log ends
    in_doubt: bool = False
    reported: bool = False  # since it last became Ready

    @property
    def overdrawn(self) -> bool:
        return self.grants > max(self.times_ready, 1)

    @property
    def recycled(self) -> bool:
        """It was asked to become Ready often enough for a second allocation, and for each that was granted."""
        return max(self.logged_calls, 1 + self.commands) >= max(self.grants, 2)


class SingleAllocation(Check):
    """A double allocation either overwrites the first one, or is acknowledged with no write of its own."""

    name = "single-allocation"
    promise = "A Ready GameServer is handed to one request only, until it becomes Ready again."
    observes = (GameServerSeen, Invoked, Completed, SdkCall, SdkLogEnded)
    consults = (Ledger,)

    def __init__(self) -> None:
        self._ledger = self.view[Ledger]
        self._tallies: dict[str, _Tally] = {}
        self._departed: deque[tuple[float, str]] = deque()
        self._across_gaps: list[tuple[Grant, GameServerSeen, GameServerSeen]] = []

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._count_readiness(event)
        elif isinstance(event, (SdkCall, SdkLogEnded)):
            self._read_log(event)
            return
        elif isinstance(event, Invoked):
            if event.action != "allocate":
                self._count_command(event)
            return
        grant = self._ledger.granted
        if grant is None or not grant.request.ready_only:
            return
        if event is grant.completed:
            self.judged()
            tally = self._tally(grant.ref)
            tally.grants += 1
            tally.last_replies = [*tally.last_replies[-1:], grant.completed]
        if grant.write is not None:
            self._judge_write(grant, grant.write)

    def finish(self) -> None:
        for grant in self._ledger.unseen.values():
            tally = self._tally(grant.ref)
            if not grant.request.ready_only or not tally.overdrawn or grant.may_be_elsewhere:
                continue
            times = "once" if tally.times_ready == 1 else f"{tally.times_ready} times"
            finding = (
                f"GameServer {grant.ref} was handed to {tally.grants} requests for a Ready server, "
                f"but was seen to become Ready {times}"
            )
            rival = next(reply for reply in tally.last_replies if reply is not grant.completed)
            if reason := self._ledger.blind_spot(grant):
                self._judge_unseen(grant, finding, reason, rival)
            else:
                self._report(grant.ref, f"{finding}.", rival, grant.completed)
        for grant, before, after in self._across_gaps:
            self._judge_unseen(grant, _handed(grant), "a gap hides whether it had become Ready again", before, after)

    def _judge_unseen(self, grant: Grant, finding: str, reason: str, *proof: Event) -> None:
        """No fault excuses a double allocation, so a gap is overlooked only if the server had a way back to Ready."""
        tally = self._tally(grant.ref)
        if tally.recycled:
            self.cannot_see(f"{finding}, and {reason}")
        elif tally.whole_log and self.faults.caused_every_gap:
            message = f"{finding}, though its game had not asked to be Ready again."
            self._report(grant.ref, message, *proof, grant.completed)
        else:
            self.cannot_tell(f"{finding}, and {reason}")

    def _judge_write(self, grant: Grant, write: Write) -> None:
        if write.before is None or write.before.object.status.state != "Allocated" or write.only_marks:
            return
        if write.exact:
            message = f"{_handed(grant)} while it was already Allocated."
            self._report(grant.ref, message, write.before, write.after, grant.completed)
        else:
            self._tally(grant.ref).in_doubt = True
            self._across_gaps.append((grant, write.before, write.after))

    def _report(self, ref: str, message: str, *events: Event) -> None:
        tally = self._tally(ref)
        if not tally.reported:
            tally.reported = True
            self.violated(ref, message, *events)

    def _count_readiness(self, event: GameServerSeen) -> None:
        server = event.object
        if event.gone:
            if (tally := self._tallies.get(server.ref)) and tally.uid in ("", server.metadata.uid):
                tally.uid = ""
                self._departed.append((event.time, server.ref))
            self._forget_departed()
        elif server.status.state == "Ready":
            before = self.view.before(event)
            if before is None or before.object.status.state != "Ready":
                tally = self._tally(server.ref)
                tally.uid = server.metadata.uid
                tally.times_ready += 1
                tally.reported = False

    def _read_log(self, event: SdkCall | SdkLogEnded) -> None:
        if isinstance(event, SdkCall) and not event.path.startswith(WAYS_TO_READY):
            return
        ref = f"{event.server.namespace}/{event.server.name}"
        # A log may be read after its server has gone, when a new tally would never be dropped.
        tally = self._tally(ref) if event.server.uid in self.view.servers else self._tallies.get(ref)
        if tally is None:
            return
        if isinstance(event, SdkCall):
            tally.logged_calls += 1
        else:
            tally.whole_log = event.whole and tally.whole_log is not False

    def _count_command(self, event: Invoked) -> None:
        target = event.target
        ways = sum(each in WAYS_TO_READY for each in routes_called(event)) + bool(patched_state(event))
        if ways and target.uid in self.view.servers:
            self._tally(f"{target.namespace}/{target.name}").commands += ways

    def _forget_departed(self) -> None:
        """A reply can name a deleted server only if its request is older than the deletion."""
        oldest = next(iter(self._ledger.in_flight.values()), None)
        while self._departed and (oldest is None or self._departed[0][0] < oldest.invoked.time):
            _, ref = self._departed.popleft()
            if (tally := self._tallies.get(ref)) and not (tally.uid or tally.overdrawn or tally.in_doubt):
                del self._tallies[ref]

    def _tally(self, ref: str) -> _Tally:
        return self._tallies.get(ref) or self._tallies.setdefault(ref, _Tally())


def _handed(grant: Grant) -> str:
    return f"GameServer {grant.ref} was handed to request {grant.operation} as a Ready server"
