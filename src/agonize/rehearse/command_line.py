"""One rehearsal from the command line: its plan, its run, and a few sentences on what it showed.

Every mistake in the options or the files shows in the plan, before a cluster starts.
"""

import math
import shlex
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.cluster.kube import RESOURCE_QUOTAS
from agonize.cluster.simulated.nodes import TooManyServers
from agonize.errors import BadInput
from agonize.install.build import resolve_build
from agonize.load.arrivals import Arrivals
from agonize.load.options import SERVERS_PER_LEVEL
from agonize.rehearse.documents import STANDARD_INPUT, read_documents, title_of
from agonize.rehearse.fitting import Fit, fitted, images_of
from agonize.rehearse.fitting.policies import require_schedules
from agonize.rehearse.fitting.values import fitted_values
from agonize.rehearse.manifests import Manifests, choose, read_manifests, require_rollout
from agonize.rehearse.options import Options, budgets_in, parsed
from agonize.rehearse.rehearsal import SAMPLE_SIZE, Rehearsal, Release
from agonize.rehearse.studio_fleet import WRONG_ANSWERS
from agonize.rehearse.traffic import require_playable
from agonize.report.summary import Cause, Result, Summary
from agonize.report.terminal import TerminalProgress, say
from agonize.report.verdict import EXIT_STATUS, HEADLINES, cause_in_words, standing_of, subject_of
from agonize.report.words import one_line
from agonize.run.attempt import Attempt
from agonize.run.configuration import load_settings
from agonize.run.owner import planned_settings
from agonize.run.start import start_run
from agonize.settings import OPTIONS, Settings
from agonize.shipped import FIXTURES


class _Planned(NamedTuple):
    method: Callable[..., object]  # of `Rehearsal`, with its files
    settings: Settings
    changes: list[str]  # to the Helm values


_AS_RELEASED = str(FIXTURES / "values/as-released.yaml")
# The options that go to that method as they are, if they are given.
_PASSED_ON = (
    "game", "replicas", "ready_timeout", "match_length", "then", "allocated", "timeout", "route", "rollback",
    "activate", "probe", "player", "max_players", "sessions", "removed_after",
)  # fmt: skip
_SHOWN = 3


def rehearse(kind: str, typed: Options, words: Sequence[str]) -> int:
    """`words` are those of a command that repeats it."""
    given, simulates = parsed(typed), typed["simulate"]
    options: Any = {name: given[name] for name in _PASSED_ON if given.get(name) not in (None, ())}
    require_playable(given["then"], options, given["game"] == "builtin", simulates)
    method, settings, changes = _PLANS[kind](given)

    def scenario(attempt: Attempt) -> None:
        attempt.workspace.findings.changes += changes
        method(Rehearsal(attempt), **options)

    try:
        with start_run(settings, simulates=simulates) as run:
            again = shlex.join(["rehearse", kind, *words, f"--seed={run.summary.seed}"])
            run.summary.repeat = run.context.command = f"{run.context.program} {again}"
            run.save_so_far()
            test = run.test(
                f"rehearse/scenarios.py::test_{kind.replace('-', '_')}",  # triage databases know it by this name
                scenario,
                alone=True,
                disruptive=kind not in ("rollout", "load"),
                simulated=simulates,
                budget=settings.budget,  # as a test's own, one fails if nothing was measured for it to limit
            )
    except TooManyServers as error:
        raise BadInput(f"{error.need} Give --replicas, or less load: {error.fitting:,} servers fit.") from None
    if test.cause and test.cause.name == "input":
        raise BadInput(test.cause.evidence)
    say("", *_closing_sentences(run.summary, test, bool(settings.budget)), *run.last_words)
    return EXIT_STATUS[standing_of(run.summary)]


def _closing_sentences(summary: Summary, test: Result, has_limits: bool) -> Iterator[str]:
    if test.changes:
        yield from ["Changed to fit the test cluster:", *(f"  {each}" for each in test.changes), ""]
    yield from [test.question.text] if test.question else []
    yield from test.answers
    violations = [*test.violations, *summary.violations]
    is_a_violation = test.reason in {f"{each.check}: {each.message}" for each in test.violations}
    if test.went_wrong and not (test.timing or is_a_violation):
        yield test.reason
    tolerated = [each for each in test.violations if each.known_fault in WRONG_ANSWERS]
    tolerated *= not (test.cause and test.cause.is_violation)
    for each in [each for each in violations if each not in tolerated][:_SHOWN]:
        yield _capitalised(cause_in_words(Cause.of(each)))
    for fault in dict.fromkeys(each.known_fault for each in violations if each.known_fault):
        lead = "The SDK gave the game wrong answers, and stored the right ones. " * bool(tolerated)
        yield f"{lead}That is the known fault {fault}: {KNOWN_FAULTS[fault].summary}."
    yield from (f"{each}." for each in test.timing)
    yield from (f"Could not tell: {one_line(each)}" for each in summary.doubts[:_SHOWN])
    headline = HEADLINES[standing_of(summary)]
    nodes = f"{test.nodes} nodes of the {summary.cluster} cluster"
    caveat = summary.caveat or "Figures hold for that cluster alone."
    if standing_of(summary) == "passed" and not has_limits:
        yield "No limit was given, so lost matches and failed requests did not count. Try --max-lost and --max-refused."
    yield f"{headline}, with {subject_of(summary)} on {nodes}. {caveat}"


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _plan_rollout(given: Options) -> _Planned:
    sources, shared = [given["old"], given["new"]], given["beside"] or ()
    _require_one_reader([*sources, *shared])
    beside = read_documents(shared)
    old, new = (choose([*beside, *read_documents([each])], title_of(each), given["fleet"]) for each in sources)
    require_rollout(old, new)
    return _Planned(
        partial(Rehearsal.rollout, old=old, new=new), *_fitting_settings(given, [old, new], ("empty_buffer",))
    )


def _plan_load(given: Options) -> _Planned:
    arrivals = _arrivals(given)
    _require_one_reader(given["files"])
    files = read_manifests(given["files"], given["fleet"])
    demand = arrivals.peak_rate * min(given["match_length"], arrivals.seconds)
    settings = _fitting_settings(given, [files], ("empty_buffer",), demand)
    return _Planned(partial(Rehearsal.load, files=files, arrivals=arrivals), *settings)


def _plan_on_nodes(method: Callable[..., object], given: Options) -> _Planned:
    _require_one_reader(given["files"])
    files = read_manifests(given["files"], given["fleet"])
    if given["simulate"]:
        raise BadInput("Only a real node can be drained or lost, so leave --simulate out, and give --replicas.")
    settings, changes = _fitting_settings(given, [files], ("empty_buffer",))
    if settings.cluster == "existing" or settings.nodes < 2:
        raise BadInput("A node is drained or lost only in a cluster that agonize makes, with --nodes 2 or more.")
    return _Planned(partial(method, files=files), settings, changes)


def _plan_upgrade(given: Options) -> _Planned:
    _require_one_reader(given["files"] or [])
    files = read_manifests(given["files"], given["fleet"]) if given["files"] else None
    start, target = _side(given, given["start"], "from"), _as_released(_settings(_side(given, given["to"], "to")))
    if target.cluster == "existing":
        raise BadInput(
            "An upgrade is rehearsed only on a cluster that agonize makes. Give it your values with --values."
        )
    target, overruled = fitted_values(target)
    resolve_build(target.replace(images=()), TerminalProgress(), gathering=None)
    release = Release(target.agones, target.values, target.set, ",".join(target.gates))
    settings, changes = _fitting_settings(start, [files] if files else [], ("create_outage", "allocate_outage"))
    method = partial(Rehearsal.upgrade, files=files, to=release, rate=given["rate"])
    return _Planned(method, _as_released(settings), list(dict.fromkeys([*changes, *overruled])))


_PLANS: dict[str, Callable[[Options], _Planned]] = {
    "rollout": _plan_rollout,
    "load": _plan_load,
    "drain": partial(_plan_on_nodes, Rehearsal.drain),
    "node-loss": partial(_plan_on_nodes, Rehearsal.node_loss),
    "upgrade": _plan_upgrade,
}


def _fitting_settings(
    given: Options, versions: list[Manifests], outages: tuple[str, ...], demand: float = 0
) -> tuple[Settings, list[str]]:
    """Those of a run that has the nodes, images and values that these versions need, and what that overrules."""
    settings, replicas = _settings({**given, "budget": budgets_in(given, outages)}), given["replicas"]
    own_cluster = settings.cluster != "existing"
    require_schedules(versions, given["activate"] or ())
    fit = Fit(replicas, own_cluster=own_cluster, activate=given["activate"] or ())
    sized = [fitted(each, fit, versions[0] if number else None).manifests for number, each in enumerate(versions)]
    if given["simulate"]:
        if not own_cluster:
            raise BadInput("--simulate adds nodes, which is never done to an existing cluster.")
        size = max((each.fleet.body["spec"].get("replicas", 0) for each in sized), default=replicas or SAMPLE_SIZE)
        growth = demand if any(each.autoscalers for each in sized) else 0
        settings = settings.replace(level=math.ceil((size + growth) / SERVERS_PER_LEVEL))
    elif own_cluster:
        images = (image for each in versions for image in images_of(each, builtin=given["game"] == "builtin"))
        settings = settings.replace(game_image=tuple(dict.fromkeys(images)))
    if not own_cluster:
        return settings, []
    settings, changes = fitted_values(settings)
    return _as_released(settings) if any(map(_needs_cpu_requests, versions)) else settings, changes


def _settings(given: Options) -> Settings:
    """Of those in pyproject.toml, a rehearsal takes only what its own options could give."""
    names = [name for name, each in OPTIONS.items() if each.field in given]
    loaded = load_settings(**{name: given[OPTIONS[name].field] for name in names})
    return planned_settings(loaded.only(*names).replace(budget=given["budget"]))


def _side(given: Options, agones: str, side: str) -> Options:
    layered = {name: [*(given[name] or ()), *(given[f"{side}_{name}"] or ())] for name in ("values", "set", "gates")}
    return {**given, "agones": agones, **layered}


def _as_released(settings: Settings) -> Settings:
    return settings.replace(values=tuple(dict.fromkeys((_AS_RELEASED, *settings.values))))


def _needs_cpu_requests(manifests: Manifests) -> bool:
    """Such a quota refuses a sidecar that asks for no CPU, as the harness's own values have it."""
    limited = {name for quota in manifests.of_kind(RESOURCE_QUOTAS) for name in quota.body["spec"].get("hard", ())}
    return not limited.isdisjoint({"cpu", "requests.cpu"})


def _arrivals(given: Options) -> Arrivals:
    rate, duration, profile = given["rate"], given["duration"], given["load_profile"]
    if rate and not profile:
        return Arrivals.poisson(rate, duration or max(60, 3 * given["match_length"]))
    if rate or duration or not profile:
        raise BadInput("Give either --rate, perhaps with --duration, or --load-profile.")
    return Arrivals.from_file(profile)


def _require_one_reader(sources: list[str]) -> None:
    if sources.count(STANDARD_INPUT) > 1:
        raise BadInput("Standard input can be read only once. For the other, give a file, or <(COMMAND) in bash.")
