"""Reads from a trial which of its steps probably mattered, since each trial that shrinking saves takes seconds."""

from collections.abc import Callable, Iterable, Sequence

import msgspec
from msgspec.structs import replace

from agonize.checks.base import Violation
from agonize.cluster.kube import ApiError
from agonize.fuzz.trial import Outcome
from agonize.program.code import roots_of
from agonize.program.file import AnyStep, Program
from agonize.program.player import Played
from agonize.program.steps.base import Step
from agonize.program.steps.objects import CreateFleet, CreateServer
from agonize.scenario.allocation import Allocation
from agonize.scenario.workspace import Refused

# Whether some steps do anything that no trial has yet got away with.
Untried = Callable[[Iterable[Step]], object]

_MOST_SUSPECTS = 3
# The last by itself, then the one before it, which the last may have undone, and then more and more.
_LAST_STEPS = (slice(-1, None), slice(-2, -1), slice(-4, None), slice(-16, None))
_RECENT = (8, 32)  # steps before a violation, in a long program
_TOPICS = ("label", "annotation", "counter", "list", "player", "port")
_USED_BY_STEPS = ("development", "counters", "lists")


def guesses(outcome: Outcome, violation: Violation) -> list[Program]:
    """The boldest first. The last is all that ran before the violation."""
    times = [each.time for each in violation.evidence]
    ran = [each for each in outcome.played if each.began <= max(times, default=float("inf"))] or outcome.played
    name = violation.object.rpartition("/")[2]
    names = {each.statement.binds: _object_of(each) for each in ran if each.statement.binds}
    kin = {variable for variable, its in names.items() if its and (name.startswith(its) or its.startswith(name))}

    def concerns_it(played: Played) -> bool:
        variables = _variables_in(played) & names.keys()
        return bool(variables & kin) or not any(names[each] for each in variables)

    def is_on_topic(played: Played) -> bool:
        step = msgspec.json.encode(outcome.program.steps[played.step]).decode()
        return any(each in step and each in violation.message for each in _TOPICS)

    own = list(filter(concerns_it, ran))
    cited = [
        each for each in ran if any(each.began <= time <= each.ended for time in times) or each.statement.binds in kin
    ]
    effective = list(filter(_had_an_effect, own))
    on_topic = [*cited, *filter(is_on_topic, effective)]
    recent = [[*cited, *own[-count:]] for count in _RECENT if count < len(on_topic)]
    programs = [_with_only(outcome, each) for each in (cited, *recent, on_topic, [*cited, *effective], own, ran)]
    return _also_bare(filter(None, programs)) or [outcome.program]


def _had_an_effect(played: Played) -> bool:
    found_none = isinstance(played.value, Allocation) and not played.value.allocated
    return not (found_none or isinstance(played.error, Refused))


def _also_bare(programs: Iterable[Program]) -> list[Program]:
    """Each comes first without its options. Most are beside the point, and some make trials wait for each other."""

    def bare(step: AnyStep) -> AnyStep:
        if not isinstance(step, CreateServer | CreateFleet):
            return step
        step = replace(step, options={name: each for name, each in step.options.items() if name in _USED_BY_STEPS})
        return replace(step, spec={}) if isinstance(step, CreateFleet) else step

    both = (each for whole in programs for each in (replace(whole, steps=list(map(bare, whole.steps))), whole))
    return list({each.digest: each for each in both}.values())


def _with_only(outcome: Outcome, wanted: Iterable[Played]) -> Program | None:
    """Those steps, and the ones that made what they use."""
    places, needed = {each.step for each in wanted}, set[str]()
    for played in reversed(outcome.played):
        if played.step in places or played.statement.binds in needed:
            places.add(played.step)
            needed |= _variables_in(played)
    steps = [outcome.program.steps[place] for place in sorted(places)]
    return replace(outcome.program, steps=steps) if steps else None


def by_suspicion(witnesses: Sequence[Outcome], untried: Untried) -> list[Outcome]:
    """Of the trials that saw a crash. The marks of a known fault count most, and then untried steps just before it."""

    def suspicion(outcome: Outcome) -> tuple[bool, float]:
        recency = (1 / (1 + max(0.0, outcome.crashed_at - each.ended)) for each in _suspects(outcome, untried))
        return bool(outcome.violations[outcome.crash].known_fault), sum(recency)

    return sorted(witnesses, key=suspicion, reverse=True)


def likely_causes(ranked: Sequence[Outcome], untried: Untried) -> list[Program]:
    """Programs to try alone: the last untried steps of the first suspects, and then the others' whole programs."""
    first = ranked[0]
    suspects = [first] if first.violations[first.crash].known_fault else ranked[:_MOST_SUSPECTS]
    cuts = (_with_only(each, _suspects(each, untried)[last]) for last in _LAST_STEPS for each in suspects)
    programs = [*_also_bare(filter(None, cuts)), *(each.program for each in suspects[1:])]
    return list({each.digest: each for each in programs}.values())


def _suspects(outcome: Outcome, untried: Untried) -> list[Played]:
    """A step that was refused is none, but one that broke off with a server's error is."""
    done = (each for each in outcome.played if not each.error or isinstance(each.error, ApiError))
    before = (each for each in done if each.began <= outcome.crashed_at)
    return [each for each in before if untried([outcome.program.steps[each.step]])]


def _variables_in(played: Played) -> set[str]:
    return {
        each for each in (*roots_of(played.statement.code), played.statement.binds) if each and isinstance(each, str)
    }


def _object_of(played: Played) -> str:
    value = played.value
    value = value.server if isinstance(value, Allocation) and value.allocated else value
    return value.name if hasattr(value, "manifest") else ""
