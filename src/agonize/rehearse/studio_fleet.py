"""A studio's Fleet in the test's namespace: starting it, and saying why if it does not."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import msgspec

from agonize.cluster.kube import (
    RESOURCE_QUOTAS,
    Json,
)
from agonize.errors import BadInput, Inconclusive
from agonize.history import objects
from agonize.history.objects import REVISION
from agonize.measure.scaling import ScalingMeter
from agonize.model.allocation.messages import Request
from agonize.model.states import IN_SERVICE
from agonize.rehearse.applier import Applier
from agonize.rehearse.diagnosis import Diagnosis, Obstacle
from agonize.rehearse.fitting import Fit, fitted
from agonize.rehearse.fitting.game import runs_the_builtin_game
from agonize.rehearse.fitting.policies import inactive_schedules
from agonize.rehearse.fitting.size import SERVER_COUNT
from agonize.rehearse.manifests import Manifests
from agonize.report.words import counted
from agonize.scenario.allocation import narrowed
from agonize.scenario.fleet import Fleet
from agonize.scenario.template import revision_of
from agonize.scenario.workspace import GameFailed, WaitFailed, Workspace

__tracebackhide__ = True

_LOOK_EVERY = 1.0
# While some servers do start, this many must fail before the Fleet is given up.
_FAILURES_ALLOWED = 3
# A Fleet under a quota is as large as it will get when nothing has started for this long.
_STANDSTILL = 5.0
_FIRST_SYNC = 10.0
_CONFLICT = "the object has been modified"  # it tries again at its next sync
_UNDER_WAY = ("Starting", "Scheduled", "RequestReady")
# Known faults that store nothing wrong. Any busy game meets them, and no studio can mend them.
WRONG_ANSWERS = (
    "read-misses-written-batch", "list-calls-race", "removal-reply-keeps-value", "counter-update-answers-zeros",
    "list-update-answers-empty",
)  # fmt: skip
_OF_THE_GAME = ("crash", "no SDK call", "failed health checks")
_OF_THE_TEST_CLUSTER = ("no room", "image pull")


class StudioFleet:
    fleet: Fleet

    def __init__(self, workspace: Workspace, logs: Path, given: Manifests, fit: Fit, ready_timeout: float) -> None:
        self.workspace = workspace
        self._held_back = False  # by a quota, which is said once
        self.scaling = ScalingMeter(workspace.recorder.now())
        self.ready_timeout = ready_timeout
        self._given, self.fit = given, fit
        self._applier, self._diagnosis = Applier(workspace), Diagnosis(logs)
        self._manifests = self.prepare(given)
        workspace.findings.tolerated = WRONG_ANSWERS if self.is_own_game else ()
        for meter in (self.scaling, self._diagnosis):
            workspace.activities.enter_context(workspace.recorder.listening(meter.observe))

    @property
    def revision(self) -> str | None:
        return revision_of(self._manifests.template)

    @property
    def takes_commands(self) -> bool:
        server = self._manifests.template["spec"]
        return bool(server.get("ports")) and runs_the_builtin_game(server) and not self.workspace.simulated

    @property
    def is_own_game(self) -> bool:
        return not (self.fit.builtin_image or self.fit.placement or self.takes_commands)

    @property
    def spec(self) -> objects.ReplicaSpec:
        """As the watch shows it."""
        view: objects.Fleet = self._applier.tracked(self._manifests.fleet).view
        return view.spec

    @property
    def allocation(self) -> Json:
        """The spec of each request."""
        theirs = self._manifests.allocation
        return theirs.body.get("spec", {}) if theirs else narrowed({}, self.fleet)

    @property
    def of_a_ready_server(self) -> Json:
        """The same, without the selectors that would join a match."""
        spec = self.allocation
        choices = spec.get("selectors") or [*(spec.get("preferred") or ()), spec.get("required") or {}]
        others = {name: value for name, value in spec.items() if name not in ("preferred", "required")}
        return others | {"selectors": [each for each in choices if each.get("gameServerState") != "Allocated"]}

    def prepare(self, given: Manifests, update: bool = False) -> Manifests:
        result = fitted(given, self.fit, self._given if update else None)
        changes = self.workspace.findings.changes
        changes += [each for each in result.changes if each not in changes]
        if update and given.allocation and given.allocation.body != getattr(self._given.allocation, "body", None):
            changes.append(f"Left out: the new {given.allocation}, since requests stay as they began")
        self._applier.vet(result.manifests)
        return result.manifests

    def start(self) -> None:
        """Without its autoscaler, which would shrink an idle Fleet."""
        for document in (*self._manifests.supporting, self._manifests.fleet):
            self._applier.apply(document)
        self.fleet = Fleet(self.workspace, self._applier.tracked(self._manifests.fleet), templates=None)
        self.wait_until_started()
        self._require_selected()

    def autoscale(self) -> str:
        """Returns what that did to its size, in words."""
        before = self.spec.replicas
        for document in self._manifests.autoscalers:
            self._applier.apply(document)
        tracked = [self._applier.tracked(each) for each in self._manifests.autoscalers]
        # One whose Schedule is not active may never write a status.
        self.workspace.recorder.wait_for(lambda: all(each.view.status for each in tracked), _FIRST_SYNC)
        self.workspace.recorder.catch_up()
        after = self.spec.replicas
        return f"Its autoscaler then took the Fleet from {before} to {counted(after, 'server')}." * (after != before)

    def update(self, manifests: Manifests) -> None:
        for document in (*manifests.supporting, *manifests.autoscalers, manifests.fleet):
            self._applier.apply(document)
        self._manifests = manifests

    def servers(self) -> list[objects.GameServer]:
        """Those that are neither shut down nor being deleted. Hold the recorder's lock."""
        found = (each.view for each in self.workspace.world.servers())
        return [
            each for each in found if each.live and each.metadata.labels.get(objects.FLEET_LABEL) == self.fleet.name
        ]

    def size(self) -> int:
        """How many servers have started."""
        return self.workspace.read(lambda: sum(each.status.state in IN_SERVICE for each in self.servers()))

    def wait_until_started(self) -> None:
        """All of it, or as much as its quota allows."""
        tracked = self._applier.tracked(self._manifests.fleet)
        most, grown = 0, time.monotonic()
        while not self.workspace.recorder.wait_for(lambda: self.size() >= tracked.view.spec.replicas, _LOOK_EVERY):
            if (size := self.size()) > most:
                most, grown = size, time.monotonic()
            idle, fatal = time.monotonic() - grown, self._fatal_obstacle()
            obstacle = fatal or self._likeliest_obstacle()
            count = f"{size} of {counted(tracked.view.spec.replicas, 'server')}"
            if obstacle and obstacle.kind == "quota" and idle > _STANDSTILL and self._stands_at(size):
                if not size:
                    raise WaitFailed(f"No server is Ready. The cause is {obstacle}")
                if not self._held_back:
                    self.workspace.findings.answers.append(f"The Fleet started only {count}. The cause is {obstacle}")
                self._held_back = True
                return
            if fatal or idle > self.ready_timeout:
                cause = f"The cause is {obstacle}" if obstacle else "Agones has made no more."
                raise self.failure(f"{f'Only {count} are' if size else 'No server is'} Ready. {cause}", obstacle)

    def failure(self, complaint: str, obstacle: Obstacle | None) -> Exception:
        """Of the party that the obstacle belongs to."""
        kind = obstacle.kind if obstacle else ""
        if kind in _OF_THE_TEST_CLUSTER and self.fit.own_cluster:
            return Inconclusive(complaint)
        return GameFailed(complaint) if kind in _OF_THE_GAME and self.is_own_game else WaitFailed(complaint)

    def wait(self, reached: Callable[[], object], timeout: float) -> tuple[bool, Obstacle | None]:
        """Whether it came true in time, and if not, why. It gives up early if no new server can start."""
        deadline = time.monotonic() + timeout
        while not self.workspace.recorder.wait_for(reached, _LOOK_EVERY):
            fatal = self._fatal_obstacle()
            if time.monotonic() > deadline or (fatal and not self._any_started()):
                return False, fatal or self._likeliest_obstacle()
        return True, None

    def failures(self, revision: str | None = None) -> list[Obstacle]:
        return [each for each in self._obstacles(revision) if each.lasting and each.kind != "quota"]

    def troubles(self) -> list[str]:
        """What went wrong with servers and autoscalers along the way, in sentences."""
        failed = self.failures()
        counts, first = Counter(each.kind for each in failed), {each.kind: each for each in reversed(failed)}
        lines = [f"{counted(number, 'server')} failed. The cause is {first[kind]}" for kind, number in counts.items()]
        with self.workspace.recorder.changed:
            for autoscaler in self._manifests.autoscalers:
                warnings = self.workspace.world.warnings(autoscaler.name)
                own = [each for each in warnings if each.involved_object.kind == autoscaler.kind]
                complaints = [each.message for each in own if _CONFLICT not in each.message]
                lines += [f"{autoscaler} warned: {each}" for each in complaints[-1:]]
        for name in inactive_schedules(self._manifests):
            advice = f"To rehearse it as active, give --activate {name}."
            lines.append(f"The Schedule {name} is not active now, so its policy was not rehearsed. {advice}")
        return lines

    def _fatal_obstacle(self) -> Obstacle | None:
        """The reason to stop waiting, if there is one."""
        lasting = self.failures(self.revision)
        failed = [each for each in lasting if each.kind != "no room" and not each.provisional]
        if len(failed) >= (_FAILURES_ALLOWED if self._any_started() else 1):
            return failed[0]
        unplaced = [each for each in lasting if each.kind == "no room"]
        return unplaced[0] if unplaced and not self._room_will_come() else None

    def _likeliest_obstacle(self) -> Obstacle | None:
        """What best explains that servers of the present template are missing."""
        found = self._obstacles(self.revision)
        return found[0] if found and found[0].lasting else self._full_quota() or next(iter(found), None)

    def _room_will_come(self) -> bool:
        servers = self.workspace.read(lambda: [each.view for each in self.workspace.world.servers()])
        return any(not each.live or each.status.state == "Allocated" for each in servers)

    def _obstacles(self, revision: str | None) -> list[Obstacle]:
        return self.workspace.read(lambda: self._diagnosis.obstacles(self.workspace.recorder.now(), revision))

    def _present(self) -> Counter[str]:
        """The states of the present template's servers."""
        servers, revision = self.workspace.read(self.servers), self.revision
        return Counter(each.status.state for each in servers if each.metadata.annotations.get(REVISION) == revision)

    def _stands_at(self, size: int) -> bool:
        """Still that many have started, and no other is starting."""
        return self.workspace.read(lambda: self.size() == size and self._present().keys().isdisjoint(_UNDER_WAY))

    def _any_started(self) -> bool:
        return bool(self._present().keys() & IN_SERVICE)

    def _full_quota(self) -> Obstacle | None:
        """Agones leaves no Event when a GameServer is refused."""
        for quota in self.workspace.kube.items(RESOURCE_QUOTAS.path(self.workspace.namespace)):
            hard, used = (quota["status"].get(part, {}).get(SERVER_COUNT) for part in ("hard", "used"))
            if hard is not None and hard == used:
                return Obstacle("quota", "", f"{quota['metadata']['name']} allows {hard} GameServers")
        return None

    def _require_selected(self) -> None:
        """Or every request would be refused, and Agones would get the blame."""
        if (theirs := self._manifests.allocation) is None:
            return
        choices = msgspec.convert(self.allocation, Request).choices

        def objections() -> list[str | None]:
            ready = (each for each in self.servers() if each.status.state == "Ready")
            return [choice.objection(server, counts_and_lists=True) for server in ready for choice in choices]

        # A game may label itself once it is Ready.
        with self.workspace.recorder.changed:
            if not self.workspace.recorder.wait_for(lambda: None in objections(), _STANDSTILL):
                reasons = "; ".join(dict.fromkeys(map(str, objections())))
                raise BadInput(f"{theirs.place}: {theirs} selects no Ready server of the Fleet: {reasons}.")
