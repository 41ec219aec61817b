"""Draining or losing the node that has most of a Fleet, while matches start and end."""

from collections import Counter
from collections.abc import Iterator

from agonize.errors import Inconclusive
from agonize.faults.chaos import Chaos
from agonize.faults.drain import NEVER_SAFE, DrainNode, MoveAgones
from agonize.faults.node_loss import REACTION_LIMIT, LoseNode
from agonize.faults.replacement import Replacement
from agonize.history.events import SystemPodSeen
from agonize.history.objects import Pod
from agonize.load.handle import Load
from agonize.measure.figures import Figures
from agonize.measure.service import NODE_DOWN
from agonize.rehearse.answers import seconds, some_of
from agonize.rehearse.period import MeasuredPeriod
from agonize.rehearse.traffic import MARGIN, Traffic
from agonize.report.words import counted

__tracebackhide__ = True

_WITHOUT_PLAYERS = (
    "{} Ready, and such a server leaves only when players use it up or the Fleet shrinks, "
    "so on a quiet night this drain would hang. "
    "Set eviction.safe to OnUpgrade or Always, or delete Ready servers first."
)


def rehearse_drain(traffic: Traffic, chaos: Chaos, allocated: float, timeout: float) -> Figures:
    node, load, setting = _busy_node(traffic, chaos, allocated, timeout + traffic.studio.ready_timeout)
    studio, drain, period = traffic.studio, DrainNode(node), MeasuredPeriod(traffic)
    idle = {each.metadata.name for each in studio.workspace.read(studio.servers) if each.status.state == "Ready"}
    replacement = studio.workspace.read(lambda: Replacement(studio.workspace.world, node))
    injection = chaos.inject(drain)
    finished = drain.finished(timeout)
    # Players pay for a drain until its servers have been replaced.
    replaced, obstacle = studio.wait(replacement.is_over, studio.ready_timeout) if finished else (False, None)
    period.end()
    left = studio.workspace.read(lambda: drain.left)
    traffic.finish(load.stop())
    period.tally()
    injection.undo()

    own = drain.figures({})
    period.figures |= own if finished else {name: own[name] for name in ("blocked_by", "evicted")} | {"finished": 0}
    ending = f"finished in {seconds(drain.took or 0)}" if finished else f"had not finished after {seconds(timeout)}"
    figures = period.publish(
        "drain",
        setting,
        period.buffer_in_words(),
        period.seats_in_words(),
        *studio.troubles(),
        first=[f"The drain of {node} {ending}.", *_blockers_in_words(drain, idle)],
    )
    period.require_conditions()
    if not finished:
        raise studio.failure(f"The drain had not finished after {seconds(timeout)}. {_left_in_words(left)}", None)
    if not replaced:
        raise studio.failure(
            "The drained servers were not replaced." + f" The cause is {obstacle}" * bool(obstacle), obstacle
        )
    return figures


def rehearse_node_loss(traffic: Traffic, chaos: Chaos, allocated: float, removed_after: float) -> Figures:
    limit = removed_after + REACTION_LIMIT + traffic.studio.ready_timeout
    node, load, setting = _busy_node(traffic, chaos, allocated, limit)
    studio, loss, period = traffic.studio, LoseNode(node, removed_after=removed_after), MeasuredPeriod(traffic)
    injection = chaos.inject(loss)
    whole, obstacle = studio.wait(lambda: loss.whole is not None, limit)
    period.end()
    traffic.finish(load.stop())
    period.tally()
    doubts = period.doubts()
    injection.undo()

    sent = period.meter.unserved[NODE_DOWN]
    period.figures |= loss.figures({"sent_to_dead": sent})
    ending = f"was whole again {seconds(loss.whole or 0)} after" if whole else f"was not whole {seconds(limit)} after"
    figures = period.publish(
        "node_loss",
        setting,
        _reactions_in_words(loss),
        period.buffer_in_words(),
        period.seats_in_words(),
        *studio.troubles(),
        first=[f"The Fleet {ending} {node} was lost, and {counted(sent, 'player')} went to its dead servers."],
    )
    if doubts or loss.not_ready is None:
        raise Inconclusive(doubts[0] if doubts else f"Kubernetes never marked {node} as not Ready.")
    if not whole:
        cause = f" The cause is {obstacle}" * bool(obstacle)
        raise studio.failure(f"The Fleet was not whole {seconds(period.seconds)} after the loss.{cause}", obstacle)
    return figures


def _busy_node(traffic: Traffic, chaos: Chaos, allocated: float, lasting: float) -> tuple[str, Load, str]:
    """Starts the Fleet and its load. The words say what the node holds."""
    studio, workspace = traffic.studio, traffic.studio.workspace
    studio.start()
    [(node, _)] = Counter(each.status.node_name for each in workspace.read(studio.servers)).most_common(1)
    agones = workspace.read(lambda: workspace.world.present(SystemPodSeen.watch, Pod))
    if any(each.view.role and each.view.spec.node_name == node for each in agones):
        chaos.inject(MoveAgones(node)).heal()
        workspace.findings.changes.append(
            f"Agones's own Pods were moved off {node} first, as if they had their own pool"
        )
    load, busy = traffic.fill(allocated, lasting + MARGIN)
    resized = studio.autoscale()
    there = Counter(each.status.state for each in workspace.read(studio.servers) if each.status.node_name == node)
    if not there or (allocated and not there["Allocated"]):
        raise Inconclusive(f"No match was on {node} when its turn came. Give a larger --allocated, or more --replicas.")
    held = f"the node held {counted(there.total(), 'server')}, {there['Allocated']} of them in matches"
    return node, load, f"It began with {busy} of {seconds(traffic.match_length)}, and {held}. {resized}".strip()


def _blockers_in_words(drain: DrainNode, idle: set[str]) -> Iterator[str]:
    if not drain.blocked_by:
        yield "No Pod blocked it."
    for why, count in Counter(drain.blocked_by.values()).most_common():
        names = sorted(name for name, each in drain.blocked_by.items() if each == why)
        yield f"{counted(count, 'Pod')} blocked it, because {why}: {some_of(names)}."
    if waiting := sum(why == NEVER_SAFE and name in idle for name, why in drain.blocked_by.items()):
        yield _WITHOUT_PLAYERS.format(f"{waiting} of them {'was' if waiting == 1 else 'were'}")


def _left_in_words(left: list[Pod]) -> str:
    groups = {
        state: sorted(each.metadata.name for each in left if each.terminating == terminating)
        for state, terminating in (("Not evicted", False), ("Still terminating", True))
    }
    return " ".join(f"{state}: {some_of(names)}." for state, names in groups.items() if names)


def _reactions_in_words(loss: LoseNode) -> str:
    if loss.not_ready is None:
        return ""
    later = f" {seconds(loss.removed_after)} later" if loss.removed_after else " at once"
    given_up = f" Agones had given up its servers after {seconds(loss.given_up)}." if loss.given_up else ""
    return (
        f"Kubernetes noticed after {seconds(loss.not_ready)}, and its Node was deleted{later}, as a cloud would do."
        f"{given_up} If nothing deletes a dead Node in your cluster, its servers are handed out until somebody does."
    )
