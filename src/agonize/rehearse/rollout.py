"""Rolling a new template out while matches start and end."""

from collections import Counter

from agonize.history.events import Event, GameServerSeen
from agonize.load.arrivals import Arrivals
from agonize.load.handle import Afterwards
from agonize.load.stress import Stress
from agonize.measure.figures import Figures
from agonize.model.states import IN_SERVICE
from agonize.rehearse.diagnosis import Obstacle
from agonize.rehearse.manifests import Manifests
from agonize.rehearse.period import MeasuredPeriod, seconds
from agonize.rehearse.studio_fleet import StudioFleet
from agonize.report.words import counted
from agonize.scenario.template import REVISION, revision_of
from agonize.scenario.workspace import Goal, WaitFailed

__tracebackhide__ = True

# What the load may last beyond the rollout's own time. It is stopped when the rollout ends.
_MARGIN = 600.0


def rehearse_rollout(
    studio: StudioFleet,
    stress: Stress,
    new: Manifests,
    allocated: float,
    match_length: float,
    then: Afterwards,
    timeout: float,
) -> Figures:
    workspace, update = studio.workspace, studio.prepare(new, update=True)
    studio.start()
    matches = max(round(studio.size() * allocated / 100), allocated > 0)

    # At this rate the first match ends as the last begins, so their ends are spread evenly.
    arrivals = Arrivals.constant(matches / match_length, match_length + timeout + _MARGIN)
    filling = MeasuredPeriod(studio)
    load = stress.load(None, arrivals, name=None, spec=studio.allocation, match_length=match_length, then=then)
    answers = filling.meter.endings.total
    filled = Goal("the first matches to begin", lambda: answers() >= matches, lambda: f"{answers()} answers")
    workspace.wait(filled, match_length + workspace.wait_limit)
    filling.end()
    studio.autoscale()

    progress = _Progress(studio, revision_of(update.template))
    with workspace.recorder.listening(progress.observe):
        rollout = MeasuredPeriod(studio)
        states = Counter(each.status.state for each in workspace.read(studio.servers))
        studio.update(update)
        finished, obstacle = studio.wait(progress.is_over, timeout)
        took = rollout.seconds
        rollout.end()
    complaint = "" if finished else progress.why_not(took, obstacle)
    load.stop().answered()

    given = rollout.meter.given
    to_old = sum(count for name, count in given.items() if name in progress.old)
    rollout.figures |= {"to_old_version": to_old} | ({"took": took} if finished else {})
    busy = f"{states['Allocated']} of {counted(states.total(), 'server')} in matches of {seconds(match_length)}"
    figures = rollout.publish(
        "rollout",
        f"The rollout began with {busy}" + (f", and finished in {seconds(took)}." if finished else "."),
        rollout.buffer_in_words(),
        rollout.requests_in_words(),
        f"{to_old} of {counted(given.total(), 'allocation')} went to the old version." if given else "",
        rollout.losses_in_words(),
        *(studio.troubles() if finished else ()),
    )
    if not finished:
        raise WaitFailed(complaint)
    return figures


class _Progress:
    def __init__(self, studio: StudioFleet, revision: str | None) -> None:
        self._studio, self._revision = studio, revision
        self.old = {each.metadata.name for each in studio.workspace.read(studio.servers)}
        self._any_started = False

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            server = event.object
            if server.metadata.annotations.get(REVISION) != self._revision:
                self.old.add(server.metadata.name)
            elif server.status.state in IN_SERVICE:
                self._any_started = True

    def is_over(self) -> bool:
        """No old server is left, even in a match, nor will one be made, and a new one has started."""
        sets = (each.view for each in self._studio.workspace.world.sets())
        wanted = any(each.spec.replicas for each in sets if revision_of(each.spec.template) != self._revision)
        return self._any_started and not wanted and not self._old_states()

    def why_not(self, waited: float, obstacle: Obstacle | None) -> str:
        states = self._studio.workspace.read(self._old_states)
        left = ", ".join(f"{count} {state}" for state, count in sorted(states.items())) or "none"
        cause = f" New servers are not Ready. The cause is {obstacle}" if obstacle else ""
        return f"The rollout had not finished after {seconds(waited)}. Old servers left: {left}.{cause}"

    def _old_states(self) -> Counter[str]:
        return Counter(each.status.state for each in self._studio.servers() if each.metadata.name in self.old)
