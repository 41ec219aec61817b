"""One rehearsal from the command line: its plan, its run, and a few sentences on what it showed.

Every mistake in the options or the files shows in the plan, before a cluster starts.
"""

import math
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, get_args

from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.cluster.endpoint import Route
from agonize.cluster.kube import RESOURCE_QUOTAS
from agonize.cluster.simulated.nodes import TooManyServers
from agonize.errors import BadInput
from agonize.install.build import resolve_build
from agonize.load.arrivals import MAX_RATE, MAX_SECONDS, Arrivals, seconds_in
from agonize.load.options import SERVERS_PER_LEVEL
from agonize.rehearse.documents import STANDARD_INPUT, read_documents, title_of
from agonize.rehearse.fitting import Fit, fitted, images_of
from agonize.rehearse.manifests import Manifests, choose, read_manifests, require_rollout
from agonize.rehearse.rehearsal import SAMPLE_SIZE, Rehearsal, Release
from agonize.report.summary import Result, Summary
from agonize.report.terminal import TerminalProgress, say
from agonize.report.verdict import EXIT_STATUS, HEADLINES, standing_of, subject_of
from agonize.report.words import one_line
from agonize.run.configuration import load_settings
from agonize.run.owner import planned_settings
from agonize.run.start import start_run
from agonize.settings import OPTIONS, Settings
from agonize.shipped import FIXTURES

Options = Mapping[str, Any]  # None for one that was not given

_NUMBER = r"(\d{1,9}(?:\.\d{1,9})?|\.\d{1,9})"
_PER = {"s": 1, "m": 60, "h": 3600}
# A method of `Rehearsal` with its files, and the settings of its run.
_Planned = tuple[Callable[..., object], Settings]

_AS_RELEASED = str(FIXTURES / "values/as-released.yaml")
# The options that go to that method as they are, if they are given.
_PASSED_ON = ("game", "replicas", "ready_timeout", "match_length", "then", "allocated", "timeout", "route", "rollback")
_SHOWN = 3


def parsed(typed: Options) -> Options:
    options = dict(typed)
    for name, parse in _PARSERS.items():
        if (text := typed.get(name)) is not None:
            try:
                options[name] = parse(text.strip())
            except ValueError as wanted:
                raise BadInput(f"--{name.replace('_', '-')} takes {wanted}, not {text[:40]!r}.") from None
    return options


def budgets_in(options: Options, outages: tuple[str, ...]) -> list[str]:
    """`outages` are the figures that --max-outage limits."""
    limits = [
        ("lost <= {}", options["max_lost"]),
        ("lowest_ready >= {}", options.get("min_ready")),
        ("p99 <= {}s", options.get("max_p99")),
        *((f"{figure} <= {{}}s", options["max_outage"]) for figure in outages),
        *filter(None, [options["max_refused"]]),
    ]
    own = [form.format(f"{limit:f}".rstrip("0").rstrip(".")) for form, limit in limits if limit is not None]
    return [*own, *(options["budget"] or ())]


def _duration(text: str, may_be_zero: bool = False) -> float:
    try:
        seconds = float(text) if re.fullmatch(_NUMBER, text) else seconds_in(text)
    except ValueError:
        raise ValueError("a duration such as 90s, 10m or 1h30m") from None
    if seconds > MAX_SECONDS / 8 or not (seconds or may_be_zero):
        raise ValueError(f"a duration over 0 s and up to {MAX_SECONDS // 8 // 3600}h")
    return seconds


def _percentage(text: str) -> float:
    found = re.fullmatch(rf"{_NUMBER} ?%", text)
    if not found or float(found[1]) > 100:
        raise ValueError("a percentage from 0% to 100%, with its sign")
    return float(found[1])


def _rate(text: str) -> float:
    found = re.fullmatch(rf"{_NUMBER}(?:/([smh])(?:ec|in|our)?)?", text)
    if not (found and 0 < (rate := float(found[1]) / _PER[found[2] or "s"]) <= MAX_RATE):
        raise ValueError(f"a rate such as 5, 5/s or 300/m, over 0 and up to {MAX_RATE:,} a second")
    return rate


def _refusal_limit(text: str) -> tuple[str, float]:
    is_count = text.isascii() and text.isdecimal()
    return ("refused <= {}", float(text)) if is_count else ("failure_rate <= {}%", _percentage(text))


def _one_of(choices: Sequence[str], text: str) -> str:
    if text not in choices:
        raise ValueError(" or ".join(choices))
    return text


# Each raises a ValueError that says what the option takes.
_PARSERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("match_length", "duration", "timeout", "ready_timeout", "max_p99"), _duration),
    "max_outage": partial(_duration, may_be_zero=True),
    "max_refused": _refusal_limit,
    "allocated": _percentage,
    "rate": _rate,
    "game": partial(_one_of, ["own", "builtin"]),
    "then": partial(_one_of, ["shutdown", "ready"]),
    "route": partial(_one_of, get_args(Route)),
}


def rehearse(kind: str, typed: Options, words: Sequence[str]) -> int:
    """`words` are those of a command that repeats it."""
    given, simulates = parsed(typed), typed["simulate"]
    method, settings = {"rollout": _plan_rollout, "load": _plan_load, "upgrade": _plan_upgrade}[kind](given)
    options = {name: given[name] for name in _PASSED_ON if given.get(name) is not None}
    try:
        with start_run(settings, simulates=simulates) as run:
            again = shlex.join(["rehearse", kind, *words, f"--seed={run.summary.seed}"])
            run.summary.repeat = run.context.command = f"{run.context.program} {again}"
            run.save_so_far()
            test = run.test(
                f"rehearse/scenarios.py::test_{kind}",  # triage databases know it by this name
                lambda attempt: method(Rehearsal(attempt), **options),
                alone=True,
                disruptive=kind == "upgrade",
                simulated=simulates,
                budget=settings.budget,  # as a test's own, one fails if nothing was measured for it to limit
            )
    except TooManyServers as error:
        raise BadInput(f"{error.need} Give --replicas, or less load: {error.fitting:,} servers fit.") from None
    if test.cause and test.cause.name == "input":
        raise BadInput(test.cause.evidence)
    say("", *_closing_sentences(run.summary, test), *run.last_words)
    return EXIT_STATUS[standing_of(run.summary)]


def _closing_sentences(summary: Summary, test: Result) -> Iterator[str]:
    if test.changes:
        yield from ["Changed to fit the test cluster:", *(f"  {each}" for each in test.changes), ""]
    yield from test.answers
    violations = [*test.violations, *summary.violations]
    is_a_violation = test.reason in {f"{each.check}: {each.message}" for each in test.violations}
    if test.outcome != "passed" and not (test.timing or is_a_violation):
        yield test.reason
    for each in violations[:_SHOWN]:
        yield f"Agones broke a guarantee ({each.check}): {each.message}"
    for fault in dict.fromkeys(each.known_fault for each in violations if each.known_fault):
        yield f"That is the known fault {fault}: {KNOWN_FAULTS[fault].summary}."
    yield from (f"{each}." for each in test.timing)
    yield from (f"Could not tell: {one_line(each)}" for each in summary.doubts[:_SHOWN])
    headline = HEADLINES[standing_of(summary)]
    nodes = f"{test.nodes} nodes of the {summary.cluster} cluster"
    caveat = summary.caveat or "Figures hold for that cluster alone."
    yield f"{headline}, with {subject_of(summary)} on {nodes}. {caveat}"


def _plan_rollout(given: Options) -> _Planned:
    sources, shared = [given["old"], given["new"]], given["beside"] or ()
    _require_one_reader([*sources, *shared])
    beside = read_documents(shared)
    old, new = (choose([*beside, *read_documents([each])], title_of(each), given["fleet"]) for each in sources)
    require_rollout(old, new)
    return partial(Rehearsal.rollout, old=old, new=new), _fitting_settings(given, [old, new], ("empty_buffer",))


def _plan_load(given: Options) -> _Planned:
    arrivals = _arrivals(given)
    _require_one_reader(given["files"])
    files = read_manifests(given["files"], given["fleet"])
    demand = arrivals.peak_rate * min(given["match_length"], arrivals.seconds)
    settings = _fitting_settings(given, [files], ("empty_buffer",), demand)
    return partial(Rehearsal.load, files=files, arrivals=arrivals), settings


def _plan_upgrade(given: Options) -> _Planned:
    _require_one_reader(given["files"] or [])
    files = read_manifests(given["files"], given["fleet"]) if given["files"] else None
    start, target = _side(given, given["start"], "from"), _as_released(_settings(_side(given, given["to"], "to")))
    if target.cluster == "existing":
        raise BadInput(
            "An upgrade is rehearsed only on a cluster that agonize makes. Give it your values with --values."
        )
    resolve_build(target.replace(images=()), TerminalProgress(), gathering=None)
    release = Release(target.agones, target.values, target.set, ",".join(target.gates))
    settings = _fitting_settings(start, [files] if files else [], ("create_outage", "allocate_outage"))
    return partial(Rehearsal.upgrade, files=files, to=release, rate=given["rate"]), _as_released(settings)


def _fitting_settings(
    given: Options, versions: list[Manifests], outages: tuple[str, ...], demand: float = 0
) -> Settings:
    """Those of a run that has the nodes, the images and the values that these versions of the Fleet need."""
    settings, replicas = _settings({**given, "budget": budgets_in(given, outages)}), given["replicas"]
    own_cluster = settings.cluster != "existing"
    fit = Fit(replicas, own_cluster=own_cluster)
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
    return _as_released(settings) if own_cluster and any(map(_needs_cpu_requests, versions)) else settings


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
