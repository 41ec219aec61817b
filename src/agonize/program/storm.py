"""Plays a storm's plan as a program of faults, and lets the cluster recover where the next fault needs that."""

from pathlib import Path

from agonize.errors import Inconclusive, Unsupported
from agonize.faults.base import NotYet, Site
from agonize.faults.chaos import Chaos
from agonize.faults.course import Injection
from agonize.faults.health import Recovery, replace, worn_out
from agonize.faults.targets import EVERYTHING
from agonize.history.objects import Pod
from agonize.program.player import Player
from agonize.program.scope import Held, Scope
from agonize.program.storm_plan import StormPlan
from agonize.scenario.agones import Agones
from agonize.scenario.fleet import Fleet
from agonize.scenario.workspace import WaitFailed

__tracebackhide__ = True

PLAN_FILE = "plan.json"
# After these the kubelet waits 40 s, and soon longer than a recovery may take.
_MOST_RESTARTS = 3


def play_storm(plan: StormPlan, folder: Path, site: Site, agones: Agones, chaos: Chaos, fleet: Fleet) -> None:
    plan.write(folder / PLAN_FILE)
    player = Player(Scope({"agones": agones, "chaos": chaos, "fleet": fleet}))
    player.scope.add(Held("fleet", "fleet", has_pods=True, has_game=True))
    recovering: dict[str, Injection] = {}
    for entry in plan.steps:
        pause, *fault = entry.as_steps()
        player.play(pause)
        worn = site.cluster.owned and worn_out([each.view for each in site.pods()], _MOST_RESTARTS)
        subject = EVERYTHING if worn else entry.kind.aim.waits_for
        for earlier in [each for each in recovering if each == subject or EVERYTHING in (each, subject)]:
            recovering.pop(earlier).heal()
        if worn:
            _replace(worn, site)
        try:
            for step in fault:
                player.play(step)
        except Unsupported as reason:
            site.workspace.findings.notices.append(f"the storm left out {entry.fault}: {reason}")
        except WaitFailed as error:
            raise Inconclusive(f"A fault found nothing to aim at: {error}") from None
        else:
            recovering[subject] = player.played[-1].value
    for injection in recovering.values():
        injection.heal()
    if not any(isinstance(each.value, Injection) for each in player.played):
        raise Unsupported("this cluster can do no fault of the storm")


def _replace(pods: list[Pod], site: Site) -> None:
    try:
        replace(site.kube, pods, Recovery(site.kube, site.home, site.namespace))
    except NotYet as error:
        raise Inconclusive(f"Agones did not recover from the replacement of its Pods: {error}") from None
