"""Rolling a new template out while matches start and end."""

from collections import Counter

from agonize.history import objects
from agonize.history.events import Event, GameServerSeen
from agonize.history.objects import REVISION
from agonize.measure.figures import Figures
from agonize.model.states import IN_SERVICE
from agonize.rehearse.answers import seconds
from agonize.rehearse.diagnosis import Obstacle
from agonize.rehearse.manifests import Manifests
from agonize.rehearse.period import MeasuredPeriod
from agonize.rehearse.studio_fleet import StudioFleet
from agonize.rehearse.traffic import MARGIN, Traffic
from agonize.report.words import counted
from agonize.scenario.template import revision_of

__tracebackhide__ = True


def rehearse_rollout(traffic: Traffic, new: Manifests, allocated: float, timeout: float) -> Figures:
    studio = traffic.studio
    workspace, update = studio.workspace, studio.prepare(new, update=True)
    studio.start()
    load, busy = traffic.fill(allocated, timeout + MARGIN)
    resized = studio.autoscale()

    progress = _Progress(studio, revision_of(update.template))
    with workspace.recorder.listening(progress.observe):
        rollout = MeasuredPeriod(traffic)
        studio.update(update)
        finished, obstacle = studio.wait(progress.is_over, timeout)
        rollout.end()
    took = rollout.seconds
    complaint = "" if finished else progress.why_not(took, obstacle)
    traffic.finish(load.stop())
    rollout.tally()

    given = rollout.meter.given
    to_old = sum(name in progress.old for name in given.values())
    rollout.figures |= {"to_old_version": to_old} | ({"took": took} if finished else {})
    ending = f"finished in {seconds(took)}" if finished else "did not finish"
    figures = rollout.publish(
        "rollout",
        resized,
        rollout.buffer_in_words(),
        rollout.seats_in_words(),
        f"{to_old} of {counted(len(given), 'allocation')} went to the old version." if given else "",
        progress.overflow_in_words(),
        *(studio.troubles() if finished else ()),
        first=[f"The rollout began with {busy} of {seconds(traffic.match_length)}, and {ending}."],
    )
    if finished or not obstacle:
        rollout.require_conditions()
    if not finished:
        raise studio.failure(complaint, obstacle)
    return figures


class _Progress:
    def __init__(self, studio: StudioFleet, revision: str | None) -> None:
        self._studio, self._revision = studio, revision
        self._last = {each.metadata.name: each for each in studio.workspace.read(studio.servers)}
        self.old = set(self._last)
        self._any_started = False
        overflow = studio.spec.allocation_overflow  # a set keeps the one that it was made with
        self._marks = (overflow.labels or {}) | (overflow.annotations or {}) if overflow else {}
        self._marked: set[str] = set()  # by allocationOverflow
        self._joins: Counter[bool] = Counter()  # of old servers that were in matches, by whether they were marked

    def observe(self, event: Event) -> None:
        if not isinstance(event, GameServerSeen):
            return
        server, name = event.object, event.object.metadata.name
        if server.metadata.annotations.get(REVISION) == self._revision:
            self._any_started |= server.status.state in IN_SERVICE
            return
        self.old.add(name)
        before, self._last[name] = self._last.get(name), server
        if before and before.status.state == server.status.state == "Allocated":
            if before.operation != server.operation:
                self._joins[name in self._marked] += 1
            elif self._has_the_marks(server) and not self._has_the_marks(before):
                self._marked.add(name)

    def is_over(self) -> bool:
        """No old server is left, even in a match, nor will one be made, and a new one has started."""
        sets = (each.view for each in self._studio.workspace.world.sets())
        wanted = any(each.spec.replicas for each in sets if revision_of(each.spec.template) != self._revision)
        return self._any_started and not wanted and not self._old_states()

    def overflow_in_words(self) -> str:
        if not (marks := self._marks):
            return ""
        said = f"allocationOverflow put {', '.join(f'{key}={value}' for key, value in marks.items())} on"
        if not self._marked:
            return f"{said} no server."
        joined = f"{counted(self._joins[True], 'player')} joined them" if self._joins[True] else "nobody joined them"
        return f"{said} {counted(len(self._marked), 'old server')}, and {joined} after that."

    def why_not(self, waited: float, obstacle: Obstacle | None) -> str:
        states = self._studio.workspace.read(self._old_states)
        left = ", ".join(f"{count} {state}" for state, count in sorted(states.items())) or "none"
        cause = f" New servers are not Ready. The cause is {obstacle}" if obstacle else ""
        if not obstacle and states["Allocated"] and (joins := self._joins.total()):
            remedy = "Have allocationOverflow label them, and select only servers without that label."
            cause = f" They never empty, since {counted(joins, 'new player')} joined them. {remedy}"
        return f"The rollout had not finished after {seconds(waited)}. Old servers left: {left}.{cause}"

    def _has_the_marks(self, server: objects.GameServer) -> bool:
        return self._marks.items() <= (server.metadata.labels | server.metadata.annotations).items()

    def _old_states(self) -> Counter[str]:
        return Counter(each.status.state for each in self._studio.servers() if each.metadata.name in self.old)
