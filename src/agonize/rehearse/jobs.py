"""From the options of a rehearsal to what it will do. Every mistake in them or in the files shows here."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from agonize.cluster.kube import RESOURCE_QUOTAS
from agonize.errors import BadInput
from agonize.install.build import resolve_build
from agonize.load.arrivals import Arrivals
from agonize.load.options import SERVERS_PER_LEVEL
from agonize.rehearse.documents import STANDARD_INPUT, read_documents, title_of
from agonize.rehearse.fitting import Fit, fitted, images_of
from agonize.rehearse.manifests import Manifests, choose, read_manifests, require_rollout
from agonize.rehearse.rehearsal import SAMPLE_SIZE, Rehearsal, Release
from agonize.rehearse.typed_options import TypedOptions
from agonize.report.progress import TerminalProgress
from agonize.run.configuration import load_settings
from agonize.run.owner import planned_settings
from agonize.settings import OPTIONS, Settings
from agonize.shipped import FIXTURES

_AS_RELEASED = str(FIXTURES / "values/as-released.yaml")


@dataclass(frozen=True)
class Job:
    work: Callable[[Rehearsal], object]
    settings: Settings


def plan_rollout(given: Mapping[str, Any]) -> Job:
    typed, sources = TypedOptions(given), [given["old"], given["new"]]
    options = _present(
        allocated=typed.percentage("allocated"),
        match_length=typed.duration("match_length"),
        then=typed.choice("then", "shutdown", "ready"),
        timeout=typed.duration("timeout"),
    )
    _require_one_reader([*sources, *(given["beside"] or ())])
    beside = read_documents(given["beside"] or ())
    old, new = (choose([*beside, *read_documents([each])], title_of(each), given["fleet"]) for each in sources)
    require_rollout(old, new)
    return _plan(typed, given, partial(Rehearsal.rollout, old=old, new=new, **options), [old, new], ("empty_buffer",))


def plan_load(given: Mapping[str, Any]) -> Job:
    typed = TypedOptions(given)
    match_length = typed.duration("match_length") or 0
    arrivals = _arrivals(typed, match_length)
    options = _present(
        then=typed.choice("then", "shutdown", "ready"), route=typed.choice("route", "kubernetes", "grpc", "rest")
    )
    _require_one_reader(given["files"])
    files = read_manifests(given["files"], given["fleet"])
    job = partial(Rehearsal.load, files=files, arrivals=arrivals, match_length=match_length, **options)
    return _plan(
        typed, given, job, [files], ("empty_buffer",), demand=arrivals.peak_rate * min(match_length, arrivals.seconds)
    )


def plan_upgrade(given: Mapping[str, Any]) -> Job:
    typed = TypedOptions(given)
    options = _present(rate=typed.rate("rate"), match_length=typed.duration("match_length"))
    _require_one_reader(given["files"] or [])
    files = read_manifests(given["files"], given["fleet"]) if given["files"] else None
    start, to = _side(given, given["start"], "from"), _side(given, given["to"], "to")
    target = _as_released(_settings(to))
    if target.cluster == "existing":
        raise BadInput(
            "An upgrade is rehearsed only on a cluster that agonize makes. Give it your values with --values."
        )
    resolve_build(target.replace(images=()), TerminalProgress(), gathering=None)
    release = Release(target.agones, target.values, target.set, ",".join(target.gates))
    job = partial(Rehearsal.upgrade, files=files, to=release, rollback=given["rollback"], **options)
    plan = _plan(typed, start, job, [files] if files else [], ("create_outage", "allocate_outage"))
    return Job(plan.work, _as_released(plan.settings))


def _plan(
    typed: TypedOptions,
    given: Mapping[str, Any],
    job: Callable[..., object],
    versions: list[Manifests],
    outages: tuple[str, ...],
    demand: float = 0,
) -> Job:
    game, replicas = typed.choice("game", "own", "builtin"), given["replicas"]
    options = _present(game=game, replicas=replicas, ready_timeout=typed.duration("ready_timeout"))
    settings = _settings({**given, "budget": [*typed.budgets(outages), *(given["budget"] or ())]})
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
        images = (image for each in versions for image in images_of(each, builtin=game == "builtin"))
        settings = settings.replace(game_image=tuple(dict.fromkeys(images)))
    if own_cluster and any(map(_needs_cpu_requests, versions)):
        settings = _as_released(settings)
    return Job(partial(job, **options), settings)


def _settings(given: Mapping[str, Any]) -> Settings:
    """Of those in pyproject.toml, a rehearsal takes only what its own options could give."""
    names = [name for name, each in OPTIONS.items() if each.field in given]
    loaded = load_settings(**{name: given[OPTIONS[name].field] for name in names})
    budgets = tuple(given["budget"] or ())
    return planned_settings(loaded.only(*names).replace(budget=budgets))


def _side(given: Mapping[str, Any], agones: str, side: str) -> dict[str, Any]:
    layered = {name: [*(given[name] or ()), *(given[f"{side}_{name}"] or ())] for name in ("values", "set", "gates")}
    return {**given, "agones": agones, **layered}


def _as_released(settings: Settings) -> Settings:
    return settings.replace(values=tuple(dict.fromkeys((_AS_RELEASED, *settings.values))))


def _needs_cpu_requests(manifests: Manifests) -> bool:
    """Such a quota refuses a sidecar that asks for no CPU, as the harness's own values have it."""
    limited = {name for quota in manifests.of_kind(RESOURCE_QUOTAS) for name in quota.body["spec"].get("hard", ())}
    return not limited.isdisjoint({"cpu", "requests.cpu"})


def _arrivals(typed: TypedOptions, match_length: float) -> Arrivals:
    rate, duration, profile = typed.rate("rate"), typed.duration("duration"), typed.given["load_profile"]
    if rate and not profile:
        return Arrivals.poisson(rate, duration or max(60, 3 * match_length))
    if rate or duration or not profile:
        raise BadInput("Give either --rate, perhaps with --duration, or --load-profile.")
    try:
        return Arrivals.from_file(profile)
    except ValueError as error:
        raise BadInput(str(error)) from None


def _require_one_reader(sources: list[str]) -> None:
    if sources.count(STANDARD_INPUT) > 1:
        raise BadInput("Standard input can be read only once. For the other, give a file, or <(COMMAND) in bash.")


def _present(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
